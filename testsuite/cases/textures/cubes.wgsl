// The order and the orientation of a cube's faces, the seam between two, and an array of cubes.
// args: --bind sky=[[[0,1],[2,3]],[[10,11],[12,13]],[[20,21],[22,23]],[[30,31],[32,33]],[[40,41],[42,43]],[[50,51],[52,53]]]
// args: --bind skies=[[[0]],[[1]],[[2]],[[3]],[[4]],[[5]],[[6]],[[7]],[[8]],[[9]],[[10]],[[11]]]
// args: --sampler coarse=nearest --bind seen=zeros:3
// show: seen [[0.0,11.0,23.0,31.0],[41.0,50.0,21.5,2.0],[2.0,11.0,2.0,1.0]]
// tolerance: 0.01
// skip: opencl it has no cube images

@group(0) @binding(0) var sky: texture_cube<f32>;
@group(0) @binding(1) var skies: texture_cube_array<f32>;
@group(0) @binding(2) var coarse: sampler;
@group(0) @binding(3) var blended: sampler;
@group(0) @binding(4) var<storage, read_write> seen: array<vec4f>;

fn towards(x: f32, y: f32, z: f32) -> f32 {
    return textureSampleLevel(sky, coarse, vec3(x, y, z), 0).x;
}

@compute @workgroup_size(1)
fn main() {
    seen[0] = vec4(towards(2, 1, 1), towards(-2, 1, 1), towards(1, 2, 1), towards(1, -2, 1));
    let seam = textureSampleLevel(sky, blended, vec3(1.0, 0.0, 1.0), 0).x;
    seen[1] = vec4(towards(1, 1, 2), towards(1, 1, -2), seam, f32(textureDimensions(sky).x));
    seen[2] = vec4(
        textureSampleLevel(skies, coarse, vec3(0.0, 1.0, 0.0), 0, 0).x,
        textureSampleLevel(skies, coarse, vec3(0.0, 0.0, -1.0), 1, 0).x,
        vec2f(vec2(textureNumLayers(skies), textureDimensions(skies).y)),
    );
}
