// Arrays of two dimensions in function and private memory, whose inner length is derived. The lengths are raised.
// src: 2
// dst: 13 112 9
// args: -D Tile=27 -D Part=3
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(constant_id = 0) const int Tile = 8;
layout(constant_id = 1) const int Part = 2;
const int N = Tile / Part;
uint kept[Part][N];

uint pick(inout uint grid[2][N], uint column) {
    grid[0][0] = N;
    return grid[1][column];
}

void main() {
    uint grid[2][N];
    for (uint i = 0; i < 2; i++) {
        for (uint j = 0; j < N; j++) {
            grid[i][j] = i * 10 + j;
            kept[i][j] = grid[i][j] + 100;
        }
    }
    dst[0] = pick(grid, src[0] + 1);
    dst[1] = kept[1][src[0]];
    dst[2] = grid[0][0];
}
