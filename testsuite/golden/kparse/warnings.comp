// A specialisation constant that sizes a value is fixed; one that sizes only memory stays an override.
// RUN: kparse %s | grep -o 'name: "[A-Z][a-z]*", type: I32'
// RUN: kparse %s -D Copied=3 2> /dev/null | krun --bind dst=zeros:2 --show dst
#version 450
layout(constant_id = 0) const int Copied = 2;
layout(constant_id = 1) const int Tiled = 4;
layout(binding = 0) buffer Target { float dst[]; };
shared float tile[Tiled];

void main() {
    float first[Copied], second[Copied];
    first[Copied - 1] = 5;
    second = first;
    tile[Tiled - 1] = second[Copied - 1];
    precise float sum = tile[Tiled - 1] * 2 + Copied;
    dst[0] = sum;
}
