// A shadow sampler: filtered, projected and gathered.
// RUN: ./compare.sh %t %s --bind 'shadow=[[0.1,0.9,0.3,0.5],[0.6,0.2,0.8,0.4],[0.35,0.7,0.15,0.95],[0.55,0.25,0.65,0.45]]' --sampler shadow=less
#version 450
layout(location = 0) in vec4 fromLight;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2DShadow shadow;

void main() {
    vec3 at = fromLight.xyz / fromLight.w;
    color = vec4(textureProj(shadow, fromLight), textureLod(shadow, at.yxz, 0), dot(textureGather(shadow, at.xy, at.z), vec4(0.1, 0.2, 0.3, 0.4)), 1);
}
