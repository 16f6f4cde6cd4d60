// Linear indices and assignment to a swizzle, which naga lacks.
// launch: main:2,1,2
// src: 1
// dst: 0 1 102 103 4 5 106 107 208 209 310 311 212 213 314 315 7 21 5 1
requires linear_indexing;

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

struct Holder { rg: vec2u, lanes: array<vec3u, 2> }

var<private> calls = 0u;

fn pick() -> u32 {
    calls++;
    return src[0];
}

override Width = 2;

@compute @workgroup_size(Width, 2)
fn main(@builtin(global_invocation_index) index: u32, @builtin(workgroup_index) workgroup: u32,
        @builtin(global_invocation_id) id: vec3u) {
    dst[id.x + id.y * 4u + id.z * 8u] = workgroup * 100u + index;
    if index == 0u {
        var holder: Holder;
        holder.rg = vec2(5, 6);
        holder.lanes[1].zx = holder.rg + 1;
        holder.lanes[1].xy += vec2(0, 21);
        holder.lanes[pick()].zy -= vec2(1u, 0u);
        let same = holder.lanes[1].xy == holder.lanes[1].xy;
        dst[16] = holder.lanes[1].x;
        dst[17] = holder.lanes[1].y;
        dst[18] = holder.lanes[1].z * u32(all(same));
        dst[19] = calls;
    }
}
