// Combined samplers in both stages, on neighbouring bindings, and as a parameter.
// RUN: ./compare.sh %t %s --vertex '0=[[-1,-1],[1,-0.8],[-0.2,0.8]]' --bind heights=pattern.png --bind base=pattern.png --bind detail=faces.png --texture detail=mipmaps --sampler base=repeat --sampler detail=nearest,mirror
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2D base;
layout(binding = 2) uniform sampler2D detail;

vec3 layer(sampler2D map, float level) {
    return textureLodOffset(map, uv * vec2(textureSize(map, 0)) / 16.0, level, ivec2(1, -2)).rgb;
}

void main() {
    color = vec4(texture(base, uv).rgb * 0.4 + layer(base, 0) * 0.3 + layer(detail, 1) * 0.3, 1);
}
