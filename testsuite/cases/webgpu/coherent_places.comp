// What is read and written of a coherent buffer becomes atomic in WGSL, whatever its type, and keeps its offsets.
// src: 3
// dst: 3 1 7 6 9 4 0 1
// args: --bind box={"flag":0,"ready":0,"pair":[1,2,3],"turn":[[1,2],[3,4]],"cells":[{"a":5,"b":6}]}
#version 450
layout(local_size_x = 1) in;
struct Cell { int a; float b; };
layout(binding = 0) readonly volatile buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };
layout(binding = 2) coherent buffer Box { uint flag; bool ready; vec3 pair; mat2 turn; Cell cells[]; } box;

void main() {
    box.flag = src[0];
    box.ready = !box.ready;
    box.pair = box.pair.zyx + 4;
    box.turn[1][0] *= 3;
    Cell cell = box.cells[0];
    box.cells[0] = Cell(cell.a - 1, cell.b);
    while (box.flag == 0) {}
    dst[0] = box.flag;
    dst[1] = uint(box.ready);
    dst[2] = uint(box.pair.x);
    dst[3] = uint(box.cells[0].b);
    dst[4] = uint(box.turn[1][0]);
    dst[5] = box.cells[0].a;
    dst[7] = box.cells.length();
}
