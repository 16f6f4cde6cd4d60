// Among many stores to a buffer, each load is still checked against the one that overwrites it.
// RUN: kiln %s --wrt x --emit spirv --message-format short
#version 450

layout(local_size_x = 1) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };

#define FOUR(at) y[at] = x[2]; y[at + 1] = x[2]; y[at + 2] = x[2]; y[at + 3] = x[2];
#define TWELVE(at) FOUR(at) FOUR(at + 4) FOUR(at + 8)

void main() {
    float overwritten = y[0] * x[0];
    float kept = y[40] * x[1];
    y[0] = overwritten;
    y[1] = kept;
    TWELVE(2) TWELVE(14) TWELVE(26)
}
