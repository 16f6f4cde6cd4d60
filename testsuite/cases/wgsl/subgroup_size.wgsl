// A kernel that sets the size of its subgroups gets that size, whatever the device prefers.
// dst: 32 496
// devices: cpu cuda
// subgroup-sizes: 8 64
// refused: spirv E0706 the host sets it there

enable subgroup_size_control;

@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(64) @subgroup_size(32)
fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_size) size: u32) {
    let sum = subgroupAdd(i);
    if i == 0 {
        dst[0] = size;
        dst[1] = sum;
    }
}
