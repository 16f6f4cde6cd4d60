// Constants decide each number of trips, but only if the counter wraps as its type does.
// src: 1
// dst: 4 3 4 3
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    // An index into a variable is what makes a loop worth unrolling.
    var trips = array<u32, 4>();
    for (var i = 0xfffffffeu; i != 2; i++) { trips[i & 3] += src[0]; }
    dst[0] = trips[0] + trips[1] + trips[2] + trips[3];

    trips = array<u32, 4>();
    for (var i = 2u; i < 3; i--) { trips[i & 3] += src[0]; }
    dst[1] = trips[0] + trips[1] + trips[2] + trips[3];

    trips = array<u32, 4>();
    for (var i = 0x10000000u; i > 0; i <<= 1) { trips[i & 3] += src[0]; }
    dst[2] = trips[0] + trips[1] + trips[2] + trips[3];

    // The first step passes the bound, and the end of the type too.
    trips = array<u32, 4>();
    for (var i = 0xa0000000u; i < 0xf0000000; i += 0x70000000) { trips[i & 3] += src[0]; }
    dst[3] = trips[0] + trips[1] + trips[2] + trips[3];
}
