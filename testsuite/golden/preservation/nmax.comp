// The rule for NaN.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
layout(local_size_x = 1) in;
layout(binding = 0) buffer B { float v[]; };
void main() { v[2] = nmax(v[0], v[1]); }
