// A result that wraps has the sign of its bits. NVIDIA's compilers have taken `abs` for never negative.
// src: 2147483648 2147483647 4294967289 1073741824
// dst: 777557 777557 3579139414 577575 577575 715827882 557777 557777 2 575577 575577 357913941
// launch: main:4
@group(0) @binding(0) var<storage> src: array<i32>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32>;

fn digit(x: i32) -> i32 {
    return select(5, 7, x < 0);
}

fn signs(x: i32) -> i32 {
    let upper = digit(abs(x)) * 100 + digit(-x) * 10 + digit(x + 1);
    return upper * 1000 + digit(x - 1) * 100 + digit(x * 2) * 10 + digit(x * 3);
}

// A driver keeps what the whole workgroup shares in other registers, with other instructions.
@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    if thread == 0 {
        dst[group.x * 3] = signs(src[group.x]);
    }
    if group.x == 0 {
        dst[thread * 3 + 1] = signs(src[thread]);
        dst[thread * 3 + 2] = abs(src[thread]) / 3;
    }
}
