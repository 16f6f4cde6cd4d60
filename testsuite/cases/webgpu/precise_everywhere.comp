// Precise arithmetic in a loop, behind a call, in vectors and matrices, and where it decides a barrier.
// src: 1266679808 1065353216 1065355264 3212840960
// dst: 1065353216 0 0 0 4 1
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };

float difference(float product) {
    precise float result = product + src[3];
    return result;
}

void main() {
    float big = src[0], one = src[1], near_one = src[2], minus_square = src[3];
    precise vec2 sums = vec2(big) + one;
    precise vec2 lost = one - (sums - big);
    dst[0] = floatBitsToUint(lost.y);
    dst[1] = floatBitsToUint(difference(near_one * near_one));
    precise float dotted = dot(vec2(minus_square, near_one), vec2(one, near_one));
    dst[2] = floatBitsToUint(dotted);
    precise mat2 scaled = mat2(near_one) * near_one + mat2(minus_square);
    dst[3] = floatBitsToUint(scaled[1][1]);

    // Each 1 is lost by itself, so only the correction counts them.
    precise float total = big, correction = 0;
    for (float count = 0; count < 4 * one; count++) {
        precise float next = total + one;
        correction += one - (next - total);
        total = next;
    }
    dst[4] = uint(correction);
    if (lost.x == one) {
        barrier();
        dst[5] = 1;
    }
}
