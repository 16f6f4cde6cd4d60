// An invocation reads back its own texels, and a write outside the texture lands on none.
// args: --bind marks=[[1,2],[3,4]]
// show: marks [[11,2],[3,4]]
// dst: 1 10 11
@group(0) @binding(0) var<storage, read_write> dst: array<u32, 3>;
@group(0) @binding(1) var marks: texture_storage_2d<r32uint, read_write>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let here = vec2i(id.xy);
    dst[0] = textureLoad(marks, here).x;
    textureStore(marks, here, vec4u(10));
    dst[1] = textureLoad(marks, here).x;
    textureStore(marks, here, vec4u(dst[1] + 1));
    dst[2] = textureLoad(marks, here).x;
    textureStore(marks, here + vec2i(2, 0), vec4u(99));
    textureStore(marks, here + vec2i(-1, 1), vec4u(99));
}
