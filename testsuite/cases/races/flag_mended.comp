// A flag of atomics.
// devices: cpu
// launch: main:2
// dst: 1 2

#version 450
layout(local_size_x = 1) in;
layout(binding = 0) coherent volatile buffer Dst { uint dst[]; };

void main() {
    if (gl_WorkGroupID.x == 0) {
        atomicExchange(dst[0], 1);
    } else {
        while (atomicOr(dst[0], 0) == 0) {}
        dst[1] = 2;
    }
}
