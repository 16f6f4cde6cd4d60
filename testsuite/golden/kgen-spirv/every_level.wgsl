// Each level takes the same programs: OpenCL has no cube textures, but this one is never used.
// RUN: for level in 0 1 2; do kiln %s -O$level --env opencl --validate -o %t/out.spv && echo taken; done

@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@group(0) @binding(1) var sky: texture_cube<f32>;
fn pick(wanted: bool) -> u32 { if wanted { return textureDimensions(sky).x; } return 1u; }
@compute @workgroup_size(1) fn main() { dst[0] = pick(false); }
