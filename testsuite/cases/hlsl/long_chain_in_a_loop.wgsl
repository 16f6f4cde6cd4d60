// A `break` and a `continue` inside an `else if` chain that is long enough to become a row of `if`s.
// src: 20 5
// dst: 276 9 21 4
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

fn count(limit: u32, at: u32) {
    var sum = 0u;
    for (var n = 0u; n < limit; n++) {
        if n == 0 {
            sum += 0;
        } else if n == 1 {
            sum += 1;
        } else if n == 2 {
            sum += 4;
        } else if n == 3 {
            continue;
        } else if n == 4 {
            sum += 16;
        } else if n == 5 {
            sum += 25;
        } else if n == 6 {
            sum += 36;
        } else if n == 7 {
            sum += 49;
        } else if n == 8 {
            sum += 64;
        } else if n == 9 {
            sum += 81;
        } else if n == 10 {
            break;
        } else if n == 11 {
            sum += 121;
        } else {
            sum += 1000;
        }
        dst[at + 1] += 1;
    }
    dst[at] = sum;
}

@compute @workgroup_size(1)
fn main() {
    for (var k = 0u; k < 2; k++) {
        count(src[k], 2 * k);
    }
}
