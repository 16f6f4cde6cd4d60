// A spin on a volatile flag lets the other subgroups run, and sees their write.
// devices: cpu
// args: --ignore-races
// dst: 1 2

#version 450
layout(local_size_x = 64) in;
layout(binding = 0) volatile buffer Dst { uint dst[]; };

void main() {
    if (gl_LocalInvocationIndex == 63) {
        dst[0] = 1;
    } else if (gl_LocalInvocationIndex == 0) {
        while (dst[0] == 0) {}
        dst[1] = 2;
    }
}
