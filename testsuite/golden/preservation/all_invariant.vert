// Every built-in output is invariant, and so is a location that two outputs share.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
#pragma STDGL invariant(all)
layout(location = 0) in vec4 p;
layout(location = 0, component = 0) out vec2 near;
layout(location = 0, component = 2) out vec2 far;
void main() {
    near = p.xy;
    far = p.zw;
    gl_Position = p * p;
    gl_PointSize = p.x * p.y;
    gl_ClipDistance[0] = p.z * p.w;
}
