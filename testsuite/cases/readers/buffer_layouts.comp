// Row-major matrices, members out of order, and std140 strides. Each word of `src` holds its own index.
// src: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
// dst: 60 13 8 5 28 17 40 32 48 2 801 6402 2 30 0 0 0x3f800000 0x41f00000 0x40a00000 0 0x40000000 0x42200000 0x42700000 0
#version 450
layout(local_size_x = 1) in;

struct Inner { float weight; mat2 turn; };

layout(std140, binding = 0) uniform Source {
    layout(offset = 224) uint late[2];
    layout(offset = 4) uint early;
    layout(offset = 16, row_major) mat2x3 tall;
    layout(offset = 64, row_major) mat2 pair[2];
    layout(offset = 128, row_major) Inner inner;
    layout(offset = 176) mat2 plain;
} src;

layout(std430, binding = 1) buffer Target {
    uint words[14];
    layout(row_major) mat3x2 wide;
} dst;

#define WORD(x) floatBitsToUint(x)

void main() {
    uint one = src.early;
    dst.words[0] = src.late[one];
    dst.words[1] = WORD(src.tall[one][2]);
    vec3 column = src.tall[one - 1];
    dst.words[2] = WORD(column.y);
    mat2x3 whole = src.tall;
    dst.words[3] = WORD(whole[1][0]);
    dst.words[4] = WORD(src.pair[one][0][one]);
    mat2 both[2] = src.pair;
    dst.words[5] = WORD(both[0][1][0]);
    Inner inner = src.inner;
    dst.words[6] = WORD(inner.turn[0][1]);
    dst.words[7] = WORD(inner.weight);
    dst.words[8] = WORD(src.plain[one][0]);
    dst.words[9] = uint(src.late.length());

    dst.wide = mat3x2(1, 2, 3, 4, 5, 6) * float(one);
    dst.wide[one] = vec2(30, 40);
    dst.wide[2][one] = 60;
    vec2 product = dst.wide * vec3(1, 10, 100);
    dst.words[10] = uint(product.x);
    dst.words[11] = uint(product.y);
    dst.words[12] = uint(dst.wide[0][1]);
    dst.words[13] = uint(dst.wide[1][0]);
}
