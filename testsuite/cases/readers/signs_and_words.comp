// Instructions whose sign is not their operands', that give two results, or that the IR has for vectors only.
// src: 0xfffffff9 3 0x80000000
// dst: 102 98 -19 3 536870910 -3996 0xfffff039 23130 -8 8 79 -2571 22 193 1411 654
#version 450
layout(local_size_x_id = 2) in;
layout(binding = 0) readonly buffer Source { uint src[]; };
layout(binding = 1) buffer Target { uint dst[]; };

layout(constant_id = 0) const int Base = -5;
layout(constant_id = 1) const bool Doubles = true;
const int Size = (Doubles ? -2 : -1) * Base / 3 + 1;
const ivec3 Mixed = ivec3(Base, Size, 7).zxy;

shared uint tile[Size];

void main() {
    uint big = src[0], three = src[1];
    int negative = int(big);
    uint low, high;
    dst[0] = uaddCarry(big, 9u, high) + high * 100;
    dst[1] = usubBorrow(three, 5u, high) + high * 100;
    umulExtended(big, three, high, low);
    dst[2] = high + low;
    int signedHigh, signedLow;
    imulExtended(negative, int(src[2]), signedHigh, signedLow);
    dst[3] = signedHigh;
    dst[4] = (negative >> three) + int(big >> int(three));
    dst[5] = bitfieldExtract(negative, 1, int(three)) * 1000 + int(bitfieldExtract(big, 1, int(three)));
    dst[6] = bitfieldInsert(big, three, 4, 8);
    dst[7] = findMSB(negative) * 10000 + findMSB(big) * 100 + bitCount(big);
    dst[8] = min(negative, 2) + int(min(big, 2u)) + negative / 2;

    float x = float(three), whole;
    int exponent;
    dst[9] = uint(modf(x + 0.5, whole) * 10.0 + whole);
    dst[10] = uint(frexp(x * 4.0, exponent) * 100.0) + exponent;
    dst[11] = int(round(normalize(-x) + length(-x) * 10.0 + distance(x, 7.0) * 100.0 + reflect(x, 1.0) * 1000.0));
    dst[12] = uint(outerProduct(vec2(x, 2), vec3(5, 6, 7))[2][0] + mod(-x, 2.0));
    uvec3 lanes = uvec3(1, 2, 3);
    lanes[three - 2] = 9;
    dst[13] = lanes.x * 100 + lanes.y * 10 + lanes.z;

    tile[Size - 1] = 4;
    atomicCompSwap(tile[three], 4u, 11u);
    dst[14] = tile[three] + uint(tile.length()) * 100 + gl_WorkGroupSize.x * 1000;
    dst[15] = Mixed.x * 100 + Mixed.y * 10 + Mixed.z;
}
