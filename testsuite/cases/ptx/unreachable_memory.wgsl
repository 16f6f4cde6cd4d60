// More workgroup memory than any card has, in code that never runs. Every level takes it.
// dst: 1
// devices: cpu cuda

@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
var<workgroup> big: array<u32, 60000>;

fn pick(wanted: bool) -> u32 {
    if wanted {
        return big[dst[1]];
    }
    return 1;
}

@compute @workgroup_size(1)
fn main() {
    dst[0] = pick(false);
}
