// Whole structs, matrices, long arrays and varyings of halves are copied without `Float16` too.
// RUN: for entry in copy paint; do echo $(kiln %s --entry $entry --emit spirv --validate --asm | grep -oP 'OpCapability \K.*'); done
// RUN: for device in cpu vulkan; do krun %s --launch copy:1 --device $device --bind blocks=zeros:2 --bind 'seen=[1.5,0,0,0]' --show seen; done
enable f16;

struct Block { scale: f16, turn: mat2x2h, list: array<f16, 80> }
@group(0) @binding(0) var<storage, read_write> blocks: array<Block>;
@group(0) @binding(1) var<storage, read_write> seen: vec4f;

@compute @workgroup_size(1)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    var block = Block(f16(seen.x), mat2x2h(1, 2, 3, 4), array<f16, 80>());
    block.list[id.x + 79] = 0.5;
    blocks[id.x] = block;
    blocks[1] = blocks[id.y];
    seen = vec4f(0, f32(blocks[id.z + 1].scale), f32(blocks[id.z + 1].turn[1].x), f32(blocks[id.z + 1].list[79]));
}

@fragment
fn paint(@location(0) tint: vec2h, @location(1) @interpolate(flat) is_lit: u32) -> @location(0) vec4h {
    return select(vec4h(), vec4h(tint, tint.y, 1), is_lit != 0);
}
