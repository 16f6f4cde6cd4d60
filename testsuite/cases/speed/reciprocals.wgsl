// One reciprocal serves the divisions of a loop, also for the divisors that WGSL treats apart.
// src: 40 1 3 7 65537 2147483648 4294967295 0
// dst: 2277701100 1652291476 55413500 1301012620 476619264 4019713792 2781863880 3607443194 2057744739
// dst: 4270970779 4089488704 2642675820 2277701100 1652291476
// launch: main:7
// merge: 2
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let divisor = src[1u + id.x];
    var natural = 0u;
    var whole = 0;
    for (var k = 0u; k < src[0]; k++) {
        let falling = 0xFFFFFFFFu - k * 0x06666661u;
        natural = natural * 31u + falling / divisor + 3u * (falling % divisor);
        let rising = i32(0x80000000u + k * 0x06666661u);
        whole = whole * 31 + rising / i32(divisor) + 3 * (rising % i32(divisor));
    }
    dst[2u * id.x] = natural;
    dst[2u * id.x + 1u] = u32(whole);
}
