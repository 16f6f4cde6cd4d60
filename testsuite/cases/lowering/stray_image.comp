// A write to a texture past the end of its array is dropped, in a callee too.
// src: 5 1
// dst: 0 9
// args: --bounds safe --bind images=zeros:1x1
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { int stray; int last; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(binding = 2, r32f) uniform image2D images[2];

void put(int index, float value) { imageStore(images[index], ivec2(0), vec4(value)); }

void main() {
    put(src.last, 9.0);
    imageStore(images[src.stray], ivec2(0), vec4(7.0));
    put(-src.last, 8.0);
    memoryBarrierImage();
    barrier();
    dst[0] = uint(imageLoad(images[0], ivec2(0)).x);
    dst[1] = uint(imageLoad(images[1], ivec2(0)).x);
}
