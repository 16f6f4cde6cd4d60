// What is stored as an integer in an output of floats has no gradient to take or to clear.
// RUN: kiln %s --wrt x -D 'STORE=bits[4] = floatBitsToUint(x[0])' --emit spirv --message-format short
// RUN: kiln %s --wrt x -D 'STORE=bits[uint(x.length()) - 1u] = 0u' --emit spirv --message-format short
// RUN: kiln %s --wrt x -D 'STORE=y[4] = float(floatBitsToInt(x[0])) * 8.262958e-8' --emit spirv --message-format short
#version 450

layout(local_size_x = 1) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 1) buffer Bits { uint bits[]; };

void main() {
    for (uint i = 0; i < x.length(); i++)
        y[i] = x[i] * x[i];
    STORE;
}
