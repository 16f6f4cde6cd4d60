// A block, a struct and an array as varyings, one of them written by a helper; a row-major camera.
// RUN: ./compare.sh %t %s --vertex '0=[[-1,-1],[1,-1],[0,1]]' --bind 'project=[[0.9,0.1,0],[-0.1,0.9,0.05],[0,0,0.5],[0.1,0.2,1.1]]'
#version 450
struct Light { vec3 color; float reach; };
layout(location = 0) in Between { vec2 uv; flat int corner; layout(location = 5) Light light; } between;
layout(location = 2) in vec2 taps[3];
layout(location = 0) out vec4 color;

vec3 lit() {
    return between.light.color / between.light.reach;
}

void main() {
    color = vec4(lit() * 0.5 + vec3(taps[int(gl_FragCoord.y) % 3], between.uv.x * float(between.corner)) * 0.5, 1);
}
