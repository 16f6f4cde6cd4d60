// In floats `1 / 41 * 41` is below 1. An offset must still move a whole texel, and a gather must not filter.
// args: --bind line=[[0,1001,2,1003,4,1005,6,1007,8,1009,10,1011,12,1013,14,1015,16,1017,18,1019,20,1021,22,1023,24,1025,26,1027,28,1029,30,1031,32,1033,34,1035,36,1037,38,1039,40]] --sampler near=nearest --sampler soft=linear
// dst: 1001 0
@group(0) @binding(0) var<storage, read_write> dst: array<atomic<u32>, 2>;
@group(0) @binding(1) var line: texture_2d<f32>;
@group(0) @binding(2) var near: sampler;
@group(0) @binding(3) var soft: sampler;

@compute @workgroup_size(40)
fn main(@builtin(local_invocation_index) x: u32) {
    atomicMax(&dst[0], u32(textureSampleLevel(line, near, vec2f(), 0, vec2i(1, 0)).x));
    let pair = textureGather(0, line, soft, vec2f(f32(x + 1) / 41, 0.75)).wz;
    let expected = vec2f(textureLoad(line, vec2u(x, 0), 0).x, textureLoad(line, vec2u(x + 1, 0), 0).x);
    atomicAdd(&dst[1], u32(any(pair != expected)));
}
