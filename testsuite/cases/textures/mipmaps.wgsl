// Levels that are given and levels that krun makes; a level chosen by number, between two, and by gradients.
// args: --bind given={"levels":[[[1,1,1,1],[1,1,1,1],[1,1,1,1],[1,1,1,1]],[[2,2],[2,2]],[[4]]]}
// args: --bind made=[[0,2,8,8],[4,6,8,8]] --texture made=mipmaps,r16float --bind seen=zeros:4
// args: --sampler stepped=mip:nearest
// show: seen [[1.0,2.0,3.0,4.0],[2.0,4.0,2.0,4.0],[3.0,8.0,5.5,3.0],[2.0,1.0,1.0,1.0]]
// tolerance: 0.03
// skip: opencl its images have one level

@group(0) @binding(0) var given: texture_2d<f32>;
@group(0) @binding(1) var made: texture_2d<f32>;
@group(0) @binding(2) var blended: sampler;
@group(0) @binding(3) var stepped: sampler;
@group(0) @binding(4) var<storage, read_write> seen: array<vec4f>;

fn at(how: sampler, level: f32) -> f32 {
    return textureSampleLevel(given, how, vec2(0.5), level).x;
}

fn across(step: f32) -> f32 {
    return textureSampleGrad(given, blended, vec2(0.5), vec2(step, 0), vec2(0, step)).x;
}

@compute @workgroup_size(1)
fn main() {
    seen[0] = vec4(at(blended, 0), at(blended, 1), at(blended, 1.5), at(blended, 9));
    seen[1] = vec4(at(stepped, 1.25), at(stepped, 1.75), across(0.5), across(1));
    let coarse = vec2(textureLoad(made, vec2(0, 0), 1).x, textureLoad(made, vec2(1, 0), 1).x);
    seen[2] = vec4(coarse, textureLoad(made, vec2(0, 0), 2).x, f32(textureNumLevels(made)));
    seen[3] = vec4f(vec4(textureDimensions(made, 1), textureDimensions(made, 2)));
}
