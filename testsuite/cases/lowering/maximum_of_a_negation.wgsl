// NVIDIA's compiler fuses two integer maxima, and drops a negation in the inner one.
// src: 4294967293 4294967291 2147483648
// dst: 3 3 3 3 3 5 2147483648 3 3 3 3 3 5 2147483648

@group(0) @binding(0) var<storage, read> src: array<i32>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) index: u32) {
    let small = i32(index);
    let a = src[0];
    let b = src[1];
    let at = index * 7u;
    dst[at] = max(abs(a), small);
    dst[at + 1u] = max(max(b, -a), small);
    dst[at + 2u] = max(max(b, 0 - a), small);
    dst[at + 3u] = max(max(b, a * -1), small);
    dst[at + 4u] = max(small, max(a, ~a + 1));
    let distance = abs(vec2(a, b));
    dst[at + 5u] = max(distance.x, distance.y);
    dst[at + 6u] = max(abs(src[2]), src[2]);
}
