// A volatile buffer that is read-only stays both.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) volatile coherent readonly buffer Flag { uint go; } flag;
layout(binding = 1) buffer O { uint spins; } o;
void main() {
    uint n = 0;
    while (flag.go == 0u) n++;
    o.spins = n;
}
