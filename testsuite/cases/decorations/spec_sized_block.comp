// A specialisation constant raises the length of the last array of a uniform block. Word i holds i.
// src: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
// dst: 4 16
// args: -D Count=4
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(constant_id = 1) const int Count = 1;
layout(std140, binding = 0) uniform Src { uvec4 head; uvec4 items[Count]; } src;
void main() { dst[0] = Count; dst[1] = src.items[Count - 1].x; }
