// The steps of each sum lie in different lanes, functions or trips. 2^24 + 1 rounds to 2^24, and each form must
// recover the 1 that was lost.
// src: 1266679808 1065353216 1076887552 1
// dst: 1 1 1 3 1 1 1 1 1
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float big; float one; float half_way; int trips; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };

struct Pair { float high; float low; };
float total;

float lost(float sum, float a, float b) { return b - (sum - a); }
float lost_from_total(float a, float b) { return b - (total - a); }
float add(float a, float b) { return a + b; }

void main() {
    float a = src.big, b = src.one;
    vec4 left = vec4(a, b, a, a), right = vec4(b, a, b, b), sums = left + right;
    dst[0] = uint(right.x - (sums.x - left.x));
    dst[1] = uint((right.zw - (sums.zw - left.zw)).y);
    dst[2] = uint(b - ((vec2(a, src.half_way) + b).yx - vec2(0.0, a)).y);
    dst[3] = uint(((vec2(src.half_way, b) + 12582912.0).x - 12582912.0) + 0.125);

    float c = src.big, d = -src.one;
    dst[4] = uint(-lost(-c + d, -c, d));
    total = 2.0 * a + b;
    dst[5] = uint(lost_from_total(2.0 * a, b));
    dst[6] = uint(b - (add(4.0 * a, b) - 4.0 * a));

    Pair made = Pair(8.0 * a + b, 8.0 * a);
    Pair copy = made;
    dst[7] = uint(b - (copy.high - copy.low));

    float sum = 16.0 * a, before = sum, error = 0.0;
    for (int trip = 0; trip < 2; trip++) {
        error += (trip == 0 ? 0.0 : b) - (sum - before);
        before = sum;
        sum += b;
    }
    dst[8] = uint(error);
}
