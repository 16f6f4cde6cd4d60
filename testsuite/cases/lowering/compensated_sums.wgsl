// Nothing here asks for precision. 2^24 + 1 rounds to 2^24, and each form must recover the 1 that was lost.
// src: 1266679808 1065353216 1076887552
// dst: 1065353216 1065353216 1065353216 1266679812 1077936128 1065353216 1266679808 1065353216

@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;

fn two_sum(a: f32, b: f32) -> vec2f {
    let sum = a + b;
    let from_b = sum - a;
    return vec2(sum, (a - (sum - from_b)) + (b - from_b));
}

struct Pair { high: f32, low: f32 }

fn quick_two_sum(terms: Pair) -> Pair {
    var result: Pair;
    result.high = terms.high + terms.low;
    result.low = terms.low - (result.high - terms.high);
    return result;
}

@compute @workgroup_size(1)
fn main() {
    dst[0] = two_sum(src[1], src[0]).y;
    dst[1] = quick_two_sum(Pair(src[0], src[1])).low;
    dst[2] = (vec3(src[1]) + (-(vec3(src[0]) + vec3(src[1])) + vec3(src[0]))).y;

    var sum = src[0];
    var lost = 0.0;
    for (var i = 0; i < 8; i++) {
        let term = src[1] - lost;
        let next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    dst[3] = sum;

    // Adding and taking off 1.5 * 2^23 rounds to a whole number.
    dst[4] = (src[2] + 12582912.0) - 12582912.0;

    dst[6] = src[0] + src[1];
    dst[5] = src[1] - (dst[6] - src[0]);
    let pair = vec2(src[0] + src[1], 0.0);
    dst[7] = src[1] - (pair.x - src[0]);
}
