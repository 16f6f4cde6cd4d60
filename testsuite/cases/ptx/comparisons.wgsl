// Each of the eight comparisons is the host's, in samples and in gathers.
// args: --bind depths=[[0.25,0.5],[0.75,0.75]] --bind shares=zeros:1 --bind gathers=zeros:1
// args: --sampler s0=never --sampler s1=less --sampler s2=equal --sampler s3=less-equal
// args: --sampler s4=greater --sampler s5=not-equal --sampler s6=greater-equal --sampler s7=always
// show: shares [0.0,0.5,0.25,0.75,0.25,0.75,0.5,1.0]
// show: gathers [[0,0,0,0],[1,1,0,0],[0,0,1,0],[1,1,1,0],[0,0,0,1],[1,1,0,1],[0,0,1,1],[1,1,1,1]]
// tolerance: 0.01
// skip: opencl it has no depth comparison

@group(0) @binding(0) var s0: sampler_comparison;
@group(0) @binding(1) var s1: sampler_comparison;
@group(0) @binding(2) var s2: sampler_comparison;
@group(0) @binding(3) var s3: sampler_comparison;
@group(0) @binding(4) var s4: sampler_comparison;
@group(0) @binding(5) var s5: sampler_comparison;
@group(0) @binding(6) var s6: sampler_comparison;
@group(0) @binding(7) var s7: sampler_comparison;
@group(0) @binding(8) var depths: texture_depth_2d;
@group(0) @binding(9) var<storage, read_write> shares: array<f32, 8>;
@group(0) @binding(10) var<storage, read_write> gathers: array<vec4u, 8>;

fn compare(index: u32, s: sampler_comparison) {
    shares[index] = textureSampleCompareLevel(depths, s, vec2(0.5), 0.5);
    gathers[index] = vec4u(textureGatherCompare(depths, s, vec2(0.5), 0.5));
}

@compute @workgroup_size(1)
fn main() {
    compare(0, s0);
    compare(1, s1);
    compare(2, s2);
    compare(3, s3);
    compare(4, s4);
    compare(5, s5);
    compare(6, s6);
    compare(7, s7);
}
