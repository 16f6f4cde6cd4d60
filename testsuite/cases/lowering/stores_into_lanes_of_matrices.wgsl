// NVIDIA's OpenGL has lost a store into one lane of a variable's matrix, where the matrix then goes to a buffer.
// args: --bind small=zeros:3 --bind large=zeros:1
// src: 1 7
// show: small [[[1,2],[7,4]],[[0,0],[7,0]],[[1,2],[3,7]]]
// show: large [[[0,0,0],[7,0,0],[0,7,0]]]
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> small: array<mat2x2f>;
@group(0) @binding(2) var<storage, read_write> large: array<mat3x3f>;
var<private> kept: mat2x2f;
var<workgroup> tile: mat2x2f;

@compute @workgroup_size(1)
fn main() {
    let i = src[0];
    let x = f32(src[1]);
    // A run-time index keeps each in memory.
    var local = mat2x2f(1, 2, 3, 4);
    local[1].x = x;
    if local[i].y != x { small[0] = local; }

    kept[1].x = x;
    if kept[i].y != x { small[1] = kept; }

    tile = mat2x2f(1, 2, 3, 4);
    tile[1].y = x;
    if tile[i].x != x { small[2] = tile; }

    var wide: mat3x3f;
    wide[1].x = x;
    wide[2].y = x;
    if wide[i].z != x { large[0] = wide; }
}
