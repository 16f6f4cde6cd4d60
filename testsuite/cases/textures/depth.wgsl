// A comparison gives the share of the texels that pass; depths can also be fetched, sampled and gathered.
// args: --bind shadow=[[0.25,0.75],[0.5,1]] --bind cascades=[[[0.125]],[[0.875]]] --bind seen=zeros:4
// args: --sampler coarse=nearest
// show: seen [[0.5,1.0,0.0,1.0],[0.0,1.0,1.0,0.0],[0.75,0.5,0.0,1.0],[0.5,1.0,0.75,0.25]]
// tolerance: 0.01
// skip: opencl it has no depth comparison

@group(0) @binding(0) var shadow: texture_depth_2d;
@group(0) @binding(1) var cascades: texture_depth_2d_array;
@group(0) @binding(2) var lit: sampler_comparison;
@group(0) @binding(3) var coarse: sampler;
@group(0) @binding(4) var<storage, read_write> seen: array<vec4f>;

fn share(at: f32, depth: f32) -> f32 {
    return textureSampleCompareLevel(shadow, lit, vec2(at), depth);
}

@compute @workgroup_size(1)
fn main() {
    seen[0] = vec4(share(0.5, 0.6), share(0.25, 0.25), share(0.25, 0.3), share(0.75, 0.9));
    seen[1] = textureGatherCompare(shadow, lit, vec2(0.5), 0.6);
    seen[2] = vec4(
        textureLoad(shadow, vec2(1, 0), 0),
        textureSampleLevel(shadow, coarse, vec2(0.25, 0.75), 0),
        textureSampleCompareLevel(cascades, lit, vec2(0.5), 0, 0.5),
        textureSampleCompareLevel(cascades, lit, vec2(0.5), 1, 0.5),
    );
    seen[3] = textureGather(shadow, coarse, vec2(0.5));
}
