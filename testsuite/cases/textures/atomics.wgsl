// Each atomic on a texture, from invocations of two workgroups at once. Copies of a merged kernel each do theirs.
// launch: main:2
// args: --bind counts=[[100,100,100],[255,256,1]] --bind signs=[[0,0],[0,0]]
// show: counts [[3,107,136],[0,511,9]]
// show: signs [[-3,4],[-8,0]]
// merge: 2
@group(0) @binding(0) var counts: texture_storage_2d<r32uint, atomic>;
@group(0) @binding(1) var signs: texture_storage_2d<r32sint, atomic>;

fn lower(t: texture_storage_2d<r32sint, atomic>, at: vec2i, by: i32) {
    textureAtomicAdd(t, at, -by);
}

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    textureAtomicMin(counts, vec2u(0, 0), 3 + i);
    textureAtomicMax(counts, vec2u(1, 0), 100 + i);
    textureAtomicAdd(counts, vec2u(2, 0), i);
    textureAtomicAdd(counts, vec2u(2, 0), 1);
    textureAtomicAnd(counts, vec2u(0, 1), ~(1u << i));
    textureAtomicOr(counts, vec2u(1, 1), 1u << i);
    textureAtomicXor(counts, vec2u(2, 1), i + 1);

    textureAtomicMin(signs, vec2i(0, 0), i32(i) - 3);
    textureAtomicMax(signs, vec2i(1, 0), i32(i) - 3);
    lower(signs, vec2i(0, 1), 1);
}
