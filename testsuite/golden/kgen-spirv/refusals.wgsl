// What OpenCL lacks is refused by name, once each; what only another stage uses is no error.
// RUN: kparse %s | kgen-spirv --env opencl 2>&1 | grep -A1 '^error'
// RUN: kparse %s | kopt -O0 --entry draw | kgen-spirv --env opencl 2>&1 | grep '^error'
// RUN: kparse %s | PATH=$(dirname $(which kgen-spirv)) kgen-spirv --validate -o %t/out.spv
// RUN: echo 'fn unused() {}' | kparse --lang wgsl | kgen-spirv --validate -o %t/out.spv
// RUN: echo 'fn slope(x: f32) -> f32 { return dpdx(x); }' | kparse --lang wgsl | kgen-spirv --env opencl 2>&1 | grep '^error'
// RUN: kgen-spirv --coop-shape 16x16:f16 2>&1 | head -1

@group(0) @binding(0) var sky: texture_cube<f32>;
@group(0) @binding(1) var depth: texture_depth_2d;
@group(0) @binding(2) var nearest: sampler;
@group(0) @binding(3) var comparer: sampler_comparison;
@group(0) @binding(4) var<storage, read_write> out: vec4f;

@compute @workgroup_size(1)
fn main() {
    out = textureSampleLevel(sky, nearest, out.xyz, 0.0);
    out = textureSampleLevel(sky, nearest, out.zyx, 1.0);
    out.x = textureSampleCompareLevel(depth, comparer, out.xy, 0.5);
}

@fragment
fn draw() -> @location(0) vec4f {
    return textureSample(sky, nearest, vec3f());
}
