// `volatile` makes no access atomic, and the message says so.
// launch: main:2
// dst: 0 0
// fails: E0884 dst[0] volatile

#version 450
layout(local_size_x = 1) in;
layout(binding = 0) coherent volatile buffer Dst { uint dst[]; };

void main() {
    if (gl_WorkGroupID.x == 0) {
        dst[0] = 1;
    } else {
        while (dst[0] == 0) {}
        dst[1] = 2;
    }
}
