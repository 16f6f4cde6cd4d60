// Sample shading outlives the dead code that asked for it.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
void main() {
    int each = gl_SampleID;   // a static use turns sample shading on
    color = vec4(step(0.5, fract(gl_FragCoord.x + uv.x)));
}
