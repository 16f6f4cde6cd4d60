// A specialisation constant sizes an array in a shared struct, and one of two dimensions.
// src: 5
// dst: 8 9 6
// args: -D N=4
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { uint src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(constant_id = 0) const uint N = 2;
struct Stack { uint items[N]; uint top; };
shared Stack s;
shared uint grid[N][N + 1];
void main() { s.top = 9; for (uint i = 0; i < N; i++) { s.items[i] = src[0] + i; grid[i][N] = i * 2; } dst[0] = s.items[N - 1]; dst[1] = s.top; dst[2] = grid[N - 1][N]; }
