// A stray read gives zero or a value of its own array, and a stray write harms nothing beside that array.
// args: --bounds safe --bind fenced={"before":5,"cells":[7,7,7],"after":6,"rest":[[8,8],[8,8]]}
// src: 3 4294967295 1073741824 2
// dst: 1 1 1 1 1 1 1 1 1 1 1 1 5 6 8

struct Fenced { before: u32, cells: array<u32, 3>, after: u32, rest: array<array<u32, 2>> }
struct Local { before: u32, cells: array<u32, 3>, lanes: vec3u, after: u32 }

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var<storage, read_write> fenced: Fenced;
var<workgroup> tile: Local;

fn is_own(value: u32, own: u32) -> bool {
    return value == 0u || value == own;
}

fn poke(place: ptr<storage, array<u32, 2>, read_write>, at: u32) {
    (*place)[at] = 8u;
}

@compute @workgroup_size(1)
fn main() {
    for (var round = 0u; round < 3u; round++) {
        let stray = src[round];
        var local = Local(5u, array(7u, 7u, 7u), vec3u(9u), 6u);
        tile = local;
        local.cells[stray] = 7u;
        local.lanes[i32(stray)] = 9u;
        tile.cells[i32(stray)] = 7u;
        fenced.cells[stray] = 7u;
        fenced.rest[stray][1] = 8u;
        poke(&fenced.rest[stray], stray);

        let columns = mat2x2f(4.0, 4.0, 4.0, 4.0) * f32(src[3]);
        let copy = local.cells;
        dst[round * 4u] = u32(local.before == 5u && local.after == 6u && tile.after == 6u && tile.lanes.x == 9u);
        dst[round * 4u + 1u] = u32(is_own(local.cells[stray], 7u) && is_own(tile.lanes[stray], 9u));
        dst[round * 4u + 2u] = u32(is_own(copy[stray], 7u) && is_own(u32(columns[stray][stray]), 8u));
        dst[round * 4u + 3u] = u32(is_own(fenced.cells[stray], 7u) && is_own(fenced.rest[stray][stray], 8u));
    }
    dst[12] = fenced.before;
    dst[13] = fenced.after;
    dst[14] = fenced.rest[1][1];
}
