// A comparison is filtered as the host's sampler says: on flat textures, layers and cubes, and past their edges.
// args: --bind plane=[[0,1,0],[1,1,0]] --bind layers=[[[0,1]],[[1,0]]] --bind seen=zeros:6
// args: --bind cube=[[[0,0],[1,1]],[[0,0],[1,1]],[[0,0],[1,1]],[[1,0],[0,0]],[[1,0],[0,0]],[[0,1],[0,1]]]
// args: --sampler point=nearest,repeat --sampler smoothed=linear,greater,u:mirror,v:repeat
// show: seen [[0.0,1.0,1.0,1.0],[0.0,0.0,1.0,0.0],[0.0,1.0,0.0,0.0],[0.5625,0.375,0.25,0.25],[0.75,0.84375,0.15625,0.46875],[1.0,0.0,1.0,1.0]]
// tolerance: 1e-4
// devices: cpu cuda

@group(0) @binding(0) var plane: texture_depth_2d;
@group(0) @binding(1) var layers: texture_depth_2d_array;
@group(0) @binding(2) var cube: texture_depth_cube;
@group(0) @binding(3) var point: sampler_comparison;
@group(0) @binding(4) var smoothed: sampler_comparison;
@group(0) @binding(5) var<storage, read_write> seen: array<vec4f>;

fn look(first: u32, s: sampler_comparison) {
    seen[first] = vec4(
        textureSampleCompareLevel(plane, s, vec2(0.25, 0.375), 0.5),
        textureSampleCompareLevel(plane, s, vec2(-0.625, 1.125), 0.5),
        textureSampleCompareLevel(plane, s, vec2(0.25, 0.375), 0.5, vec2(1, -1)),
        textureSampleCompareLevel(layers, s, vec2(0.375, 0.5), 1, 0.5),
    );
    seen[first + 1] = vec4(
        textureSampleCompareLevel(cube, s, vec3(1, 0.25, -0.125), 0.5),
        textureSampleCompareLevel(cube, s, vec3(0.25, -1, 0.875), 0.5),
        textureSampleCompareLevel(cube, s, vec3(-0.75, 0.125, -1), 0.5),
        textureSampleCompareLevel(cube, s, vec3(-2, 1.5, 1.75), 0.5),
    );
    seen[first + 2] = textureGatherCompare(cube, s, vec3(0.875, 0.25, 1), 0.5);
}

@compute @workgroup_size(1)
fn main() {
    look(0, point);
    look(3, smoothed);
}
