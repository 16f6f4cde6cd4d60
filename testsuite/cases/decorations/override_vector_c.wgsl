// Overrides that depend on each other size the workgroup and its memory.
// src: 1
// dst: 8 3 1073741824 28 1
// args: -D width=4

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

override width: u32 = 2;
override doubled = width * 2;
override steps = firstLeadingBit(doubled);
override scale = sqrt(f32(width));
override wide = all(vec2(width, doubled) > vec2(3));
var<workgroup> tile: array<u32, doubled + 1>;

@compute @workgroup_size(doubled)
fn main(@builtin(local_invocation_index) i: u32) {
    tile[i] = i * src[0];
    workgroupBarrier();
    if i == 0 {
        var s = 0u;
        for (var k = 0u; k <= doubled; k++) { s += tile[k]; }
        dst[0] = doubled; dst[1] = steps; dst[2] = bitcast<u32>(scale); dst[3] = s; dst[4] = u32(wide);
    }
}
