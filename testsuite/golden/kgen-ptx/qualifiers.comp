// Volatile and coherent accesses are neither merged, moved nor read through the read-only cache, and a load does
// not pass a store to a buffer that may alias it. Without a qualifier, each part shows what is held back.
// RUN: for qualifier in '' volatile coherent; do kiln %s -D QUALIFIER=$qualifier -D PART=1 --bounds unchecked --emit ptx | inputs/accesses.sh; done
// RUN: for qualifier in '' volatile; do kiln %s -D QUALIFIER=$qualifier -D PART=2 --bounds unchecked --emit ptx | inputs/accesses.sh; done
// RUN: for part in 1 2 3; do kiln %s -D QUALIFIER= -D PART=$part --emit ir -t | sed -E 's/(binding: \(set[^)]*\))/\1, aliased: true/' | kgen-ptx --bounds unchecked | inputs/accesses.sh; done
// RUN: kiln %s -D QUALIFIER= -D PART=3 --bounds unchecked --emit ptx | inputs/accesses.sh
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) QUALIFIER buffer A { uint a[]; };
layout(std430, binding = 1) QUALIFIER buffer B { uint b[]; };
layout(push_constant) uniform Count { uint n; };

void main() {
#if PART == 1
    b[0] = a[0];
    b[1] = a[1];
#elif PART == 2
    for (uint i = 0; i < n; i++)
        b[i * 5] = a[i * 5];
#else
    for (uint i = 0; i < n; i++) {
        uint early = a[i];
        barrier();
        b[i] = early;
    }
#endif
}
