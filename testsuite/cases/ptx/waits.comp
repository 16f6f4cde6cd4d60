// Loops that wait on volatile or coherent memory load on each trip: in buffers and in images.
// Each waits for an invocation that first takes a while. The interpreter would call these races.
// args: --bind mark=zeros:1x1 --bind stamp=zeros:1x1 --bind flag=0 --bind note=0 --timeout 10
// src: 100000
// dst: 1 2 3 4
// launch: main:2
// devices: cuda
// refused: wgsl E0748 it has a volatile image
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(std430, binding = 2) volatile buffer Flag { uint flag; };
layout(std430, binding = 3) coherent buffer Note { uint note; };
layout(binding = 4, r32ui) coherent uniform uimage2D mark;
layout(binding = 5, r32ui) volatile uniform uimage2D stamp;

// Gives `value`, late.
uint slowly(uint value) {
    uint hash = value;
    for (uint i = 0; i < src[0]; i++)
        hash = hash * hash + i;
    return hash == 12345 ? 9 : value;
}

void main() {
    uint thread = gl_GlobalInvocationID.x, seen;
    if (thread == 0) {
        do seen = flag; while (seen == 0);
        dst[0] = seen;
        do seen = note; while (seen == 0);
        dst[1] = seen;
        do seen = imageLoad(mark, ivec2(0)).x; while (seen == 0);
        dst[2] = seen;
        do seen = imageLoad(stamp, ivec2(0)).x; while (seen == 0);
        dst[3] = seen;
    } else if (thread == 1) {
        flag = slowly(1);
        note = slowly(2);
        imageStore(mark, ivec2(0), uvec4(slowly(3)));
        imageStore(stamp, ivec2(0), uvec4(slowly(4)));
    }
}
