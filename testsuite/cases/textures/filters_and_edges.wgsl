// Both filters and the three address modes, with fetch, gather, offsets and sizes, on one 4x2 texture.
// args: --bind plane=[[0,1,2,3],[4,5,6,7]] --bind line=[10,20,30,40] --bind seen=zeros:5
// args: --sampler coarse=nearest --sampler tiled=repeat --sampler mirrored=nearest,mirror
// show: seen [[2.5,1.0,6.0,7.0],[1.5,2.0,3.0,4.0],[4.0,5.0,1.0,0.0],[6.0,30.0,7.0,1.0],[4.0,2.0,1.0,4.0]]
// tolerance: 0.01

@group(0) @binding(0) var plane: texture_2d<f32>;
@group(0) @binding(1) var line: texture_1d<f32>;
@group(0) @binding(2) var blended: sampler;
@group(0) @binding(3) var coarse: sampler;
@group(0) @binding(4) var tiled: sampler;
@group(0) @binding(5) var mirrored: sampler;
@group(0) @binding(6) var<storage, read_write> seen: array<vec4f>;

fn at(how: sampler, u: f32, v: f32) -> f32 {
    return textureSampleLevel(plane, how, vec2(u, v), 0).x;
}

@compute @workgroup_size(1)
fn main() {
    seen[0] = vec4(at(blended, 0.25, 0.5), at(blended, 0.375, 0.25), at(coarse, 0.6, 0.6), at(blended, 3, 3));
    seen[1] = vec4(at(tiled, 0, 0.25), at(tiled, -0.375, 1.25), at(mirrored, 1.1, 0.1), at(mirrored, -0.1, 1.1));
    seen[2] = textureGather(0, plane, blended, vec2(0.25, 0.5));
    seen[3] = vec4(
        textureLoad(plane, vec2(2, 1), 0).x,
        textureLoad(line, 2, 0).x,
        textureSampleLevel(plane, coarse, vec2(0.3, 0.3), 0, vec2(2, 1)).x,
        textureLoad(plane, vec2(0, 0), 0).w,
    );
    seen[4] = vec4f(vec4(textureDimensions(plane), textureNumLevels(plane), textureDimensions(line)));
}
