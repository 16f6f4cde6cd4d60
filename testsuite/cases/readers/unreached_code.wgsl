// Code that nothing reaches is checked, but neither runs nor leaves its loop. A `let` is no constant expression,
// so it may be a zero divisor or a shift count past the width.
// src: 7
// dst: 5 3 7 14
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn early(n: u32) -> u32 {
    var result = 5u;
    if n > 9u {
        return 0u;
        result = 6u;
    }
    loop {
        return result;
        break;
        continuing { result++; }
    }
}

@compute @workgroup_size(1)
fn main() {
    dst[0] = early(src[0]);
    for (var i = 0u; i < 3u; i++) {
        switch i {
            default {
                break;
                if i > 0u { break; }
                continue;
            }
        }
        dst[1]++;
    }
    let zero = 0u;
    let wide = 33u;
    dst[2] = (vec2(src[0]) / zero).x;
    dst[3] = src[0] << wide;
}
