#version 450
#extension GL_GOOGLE_include_directive : require
#include "factor.glsl"
layout(constant_id = 0) const uint Start = 1;
layout(binding = 0) buffer Data { uint value; } data;

void main() { data.value = Start * Factor; }
