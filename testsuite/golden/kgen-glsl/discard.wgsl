// A discarded invocation still serves its neighbour's derivative, and writes nothing.
// RUN: kiln %s --emit glsl | sed -n '/^void main/,$p'
// RUN: for device in cpu opengl; do krun %s --device $device --draw 2x2 --texture color=r32float --bind count=0 --show color --show count; done
// RUN: sed 's/dpdx(at.x . at.x)/at.x/' %s | kiln --lang wgsl --emit glsl | grep -B1 discard
@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;

@fragment fn main(@builtin(position) at: vec4f) -> @location(0) f32 {
    if at.x < 1.0 { discard; }
    atomicAdd(&count, 1u);
    return dpdx(at.x * at.x);
}
