// A member's @align raises its struct's, and so the stride of an array of those. Word i holds i.
// src: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
// dst: 8 11 16 24 8

struct Cell { @align(32) @size(12) head: u32, tail: u32 }
struct Grid { tag: u32, cells: array<Cell, 2>, rest: array<u32> }
@group(0) @binding(0) var<storage, read> src: Grid;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let cells = src.cells;
    dst[0] = cells[0].head;
    dst[1] = cells[0].tail;
    dst[2] = src.cells[1 + src.tag].head;
    dst[3] = src.rest[0];
    dst[4] = arrayLength(&src.rest);
}
