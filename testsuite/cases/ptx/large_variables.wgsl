// Inlining copies a variable, and all the copies together are more than a thread may have. Those that are never
// live together share memory, and each still starts at zero.
// A device reserves what is live for every thread that it can hold, so each is small and the copies are many.
// src: 7 5
// dst: 1 0 3 4 78
// devices: cpu cuda

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn remember(written: u32, read: u32, value: u32) -> u32 {
    var table: array<u32, 9000>;
    table[written] = value;
    return table[read];
}

@compute @workgroup_size(1)
fn main() {
    var kept: array<u32, 9000>;
    kept[src[0]] = 4;
    dst[0] = remember(src[0], src[1] + 2, 1);
    dst[1] = remember(src[1], src[0], 2);
    if src[0] > 0 {
        dst[2] = remember(src[1], src[0] - 2, 3);
    }
    dst[4] += remember(src[0], src[1] + 2, 1) + remember(src[1], src[0] - 2, 2);
    dst[4] += remember(src[0], src[1] + 2, 3) + remember(src[1], src[0] - 2, 4);
    dst[4] += remember(src[0], src[1] + 2, 5) + remember(src[1], src[0] - 2, 6);
    dst[4] += remember(src[0], src[1] + 2, 7) + remember(src[1], src[0] - 2, 8);
    dst[4] += remember(src[0], src[1] + 2, 9) + remember(src[1], src[0] - 2, 10);
    dst[4] += remember(src[0], src[1] + 2, 11) + remember(src[1], src[0] - 2, 12);
    dst[3] = kept[src[1] + 2];
}
