// Sums that show only once a driver has unrolled, inlined or folded. 2^24 + 1 rounds to 2^24, and each form must
// recover the 1 that was lost. Each has its own large number, so that none shares a step with another.
// src: 1266679808 1065353216 1266679810 1065353216 1266679812 1266679814 1266679816 1266679818 1266679820 1266679822 1266679824 1266679826 1266679828 0
// dst: 1 1 1 1 1 5 1 1 1 1 1 1 3 1 1
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float pairs[4]; float big[9]; int zero; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };

float carried;
float stack[4];
int top = 0;

float add(float a, float b) { return a + b; }
float plain(float x) { return x; }
#define FOUR(x) plain(plain(plain(plain(x))))
void advance(float b) { carried += b; }

void push(float x) { stack[top++] = x; }
float pop() { return stack[--top]; }

void main() {
    float b = src.pairs[1];

    float sums[2];
    for (int i = 0; i < 2; i++) sums[i] = src.pairs[2 * i] + src.pairs[2 * i + 1];
    for (int j = 0; j < 2; j++) dst[j] = uint(src.pairs[2 * j + 1] - (sums[j] - src.pairs[2 * j]));

    dst[2] = uint(b - dot(vec2(src.big[0] + b, src.big[0]), vec2(1, -1)));
    dst[3] = uint(b - (mat2(1, 0, -1, 1) * vec2(src.big[1] + b, src.big[1])).x);
    dst[4] = uint(b - fma(src.big[2], -1.0, src.big[2] + b));

    // Each addition loses its 1.
    float long_sum = src.big[3] + b + src.pairs[3] + sqrt(b) + sqrt(src.pairs[3]) + abs(b);
    dst[5] = uint(5.0 - (long_sum - src.big[3]));

    dst[6] = uint(b - (FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(add(src.big[4], b))))))) - src.big[4]));

    float either = src.zero == 0 ? src.big[5] + b : src.big[5] - b;
    dst[7] = uint(b - (either - src.big[5]));
    dst[8] = uint(b - (uintBitsToFloat(floatBitsToUint(src.big[6] + b)) - src.big[6]));

    vec3 lanes = vec3(0.0, src.big[7] + b, 0.0);
    for (int k = 1; k < 2; k++) dst[9] = uint(b - (lanes[k] - src.big[7]));

    carried = src.big[8];
    float before = carried;
    for (int trip = 0; trip < 3; trip++) {
        if (trip > 0) dst[9 + trip] = uint(b - (carried - before));
        before = carried;
        advance(b);
    }

    // Adding and taking off 1.5 * 2^23 rounds 2.75 to a whole number.
    const float magic[2] = float[](0.0, 12582912.0);
    for (int k = 1; k < 2; k++) dst[12] = uint((b * 2.75 + magic[k]) - (src.zero == 0 ? 12582912.0 : 0.0));

    push(2.0 * src.big[0] + b);
    push(b);
    float small = pop();
    dst[13] = uint(small - (pop() - 2.0 * src.big[0]));

    float trail[2];
    for (int i = 0; i < 2; i++) {
        trail[i] = 2.0 * src.big[1] + b;
        if (i > 0) dst[14] = uint(b - (trail[i + -1] - 2.0 * src.big[1]));
    }
}
