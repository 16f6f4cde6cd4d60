// An array's layers never blend, and a volume's planes do. Integer textures keep every bit.
// args: --bind layers=[[[1,2]],[[3,4]],[[5,6]]] --bind volume=[[[0,1],[2,3]],[[4,5],[6,7]]]
// args: --bind whole=[[[4294967295,7],[16777217,0]]] --bind small=[[-128,127]] --texture small=r8sint
// args: --bind seen=zeros:2 --bind exact=zeros:3
// show: seen [[3.5,6.0,2.0,4.0],[3.5,5.0,6.0,2.0]]
// show: exact [[2,1,3,2],[-1,7,0,1],[16777217,-128,127,1]]
// tolerance: 0.01

@group(0) @binding(0) var layers: texture_2d_array<f32>;
@group(0) @binding(1) var volume: texture_3d<f32>;
@group(0) @binding(2) var whole: texture_2d<u32>;
@group(0) @binding(3) var small: texture_2d<i32>;
@group(0) @binding(4) var blended: sampler;
@group(0) @binding(5) var<storage, read_write> seen: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> exact: array<vec4i>;

@compute @workgroup_size(1)
fn main() {
    seen[0] = vec4(
        textureSampleLevel(layers, blended, vec2(0.5), 1, 0).x,
        textureSampleLevel(layers, blended, vec2(1.0), 2, 0).x,
        textureLoad(layers, vec2(1, 0), 0, 0).x,
        textureGather(0, layers, blended, vec2(0.5), 1).y,
    );
    seen[1] = vec4(
        textureSampleLevel(volume, blended, vec3(0.5), 0).x,
        textureSampleLevel(volume, blended, vec3(0.75, 0.25, 0.75), 0).x,
        textureLoad(volume, vec3(0, 1, 1), 0).x,
        textureSampleLevel(volume, blended, vec3(0.25, 0.25, 0.5), 0).x,
    );
    exact[0] = vec4i(vec4(textureDimensions(layers), textureNumLayers(layers), textureDimensions(volume).z));
    exact[1] = vec4i(textureLoad(whole, vec2(0, 0), 0));
    let ends = vec2(textureLoad(small, vec2(0, 0), 0).x, textureLoad(small, vec2(1, 0), 0).x);
    exact[2] = vec4(i32(textureLoad(whole, vec2(1, 0), 0).x), ends, textureLoad(small, vec2(0, 0), 0).w);
}
