// Which neighbouring accesses are widened, and why the others are not.
// RUN: kiln %s --no-merge-invocations --remarks --message-format short -o %t/out.ptx 2>&1 | grep R004
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> pitch: u32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    let aligned = x[4u * i] + x[4u * i + 1u];
    let pitched = x[i * pitch] + x[i * pitch + 1u] + x[i * pitch + 2u] + x[i * pitch + 3u];
    let odd = x[3u * i] + x[3u * i + 1u];
    let first = y[2u * i];
    y[id.y] = aligned + pitched + odd;
    y[id.z] = first + y[2u * i + 1u];
}
