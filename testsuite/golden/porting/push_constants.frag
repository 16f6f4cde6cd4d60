// Each stage has its own range of the push constants, and neither starts at zero.
// RUN: ./compare.sh %t %s --vertex '0=[[-1,-1],[1,-1],[0,1]]' --bind 'placement={"shift":[0.1,-0.05],"scale":0.8}' --bind 'paint={"gain":0.7,"tint":[0.2,0.5,0.9]}'
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(push_constant) uniform Paint { layout(offset = 36) float gain; layout(offset = 48) vec3 tint; } paint;

void main() {
    color = vec4(mix(paint.tint, vec3(uv, 0), paint.gain), 1);
}
