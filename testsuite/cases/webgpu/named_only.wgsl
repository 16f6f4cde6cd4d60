// WebGPU wants every resource bound that an entry point names. krun asks only for those that code touches.
// dst: 1
// devices: cpu webgpu
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@group(0) @binding(1) var<storage, read_write> spare: array<atomic<u32>>;
@group(1) @binding(0) var<uniform> settings: mat4x4f;

fn mention() {
    let unused = &settings;
}

@compute @workgroup_size(1)
fn main() {
    _ = &spare;
    mention();
    dst[0] = 1;
}
