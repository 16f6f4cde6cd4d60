// Each class counts from 0 over both stages, in binding order. A second use of a texture takes a unit after the others.
// RUN: for stage in vert frag; do kiln %s --emit glsl --stage $stage -o %t/$stage --reflect %t/$stage.json && python3 -c 'import json, sys; [print(*slot.items()) for slot in json.load(sys.stdin)["entry_points"][0]["slots"]]' < %t/$stage.json; done
// RUN: cd %t && gl-check vert+frag
// RUN: for device in cpu opengl 'opengl --glsl-version 300es'; do krun %s --device $device --draw 1x1 --texture color=rgba32float --show color --bind 'depths=[[0.25,0.75]]' --bind 'picture=[[0.0,1.0]]' --bind scale=4 --bind at=0.375 --sampler sharp=nearest --sampler shadow=nearest,greater; done
@group(1) @binding(0) var<uniform> scale: f32;
@group(0) @binding(9) var<uniform> at: f32;
@group(0) @binding(4) var depths: texture_depth_2d;
@group(0) @binding(2) var picture: texture_2d<f32>;
@group(0) @binding(5) var soft: sampler;
@group(0) @binding(6) var sharp: sampler;
@group(0) @binding(7) var shadow: sampler_comparison;

@vertex fn place(@builtin(vertex_index) i: u32, @builtin(instance_index) instance: u32) -> @builtin(position) vec4f {
    return vec4f(vec2f(f32(i & 1u), f32(i >> 1u)) * scale - 1.0, f32(instance), 1);
}

@fragment fn shade() -> @location(0) vec4f {
    let uv = vec2f(at, 0.5);
    let filtered = vec2f(textureSample(picture, soft, uv).x, textureSample(picture, sharp, uv).x);
    return vec4f(filtered, textureSampleCompare(depths, shadow, uv, 0.5), textureLoad(depths, vec2i(1, 0), 0));
}
