@group(0) @binding(0) var depths: texture_depth_2d;
@group(0) @binding(1) var lit: sampler_comparison;
@group(0) @binding(2) var<storage, read_write> first: array<f32, 2>;
@group(0) @binding(3) var<storage, read_write> second: array<f32, 2>;

@compute @workgroup_size(1)
fn main() {
    first[0] = textureSampleCompareLevel(depths, lit, vec2(0.375, 0.5), 0.5);
    first[1] = second[0] * 2.0;
}
