// A write through a swizzle with a stray index is dropped.
// args: --bounds safe
// src: 2 1
// dst: 1 9 3 4 5 9 7 8
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { int stray; int fine; } src;
layout(std430, binding = 1) buffer Dst { uvec4 dst[2]; };

void main() {
    uvec4 own = uvec4(1, 2, 3, 4);
    own.zy[src.fine] = 9;
    own.zy[src.stray] = 0;
    dst[0] = own;
    dst[1] = uvec4(5, 6, 7, 8);
    dst[1].zy[src.fine] = 9;
    dst[1].zy[-src.stray] = 0;
}
