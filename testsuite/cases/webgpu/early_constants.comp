// Each of these is an error if WGSL sees its constants, and has a value at run time.
// src: 7 1
// dst: 7 0 14 1 1 1 2 0 7 0
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const uint Zero = 0;
layout(binding = 0) readonly buffer Source { uint src[]; };
layout(binding = 1) buffer Destination { uint dst[]; };

const float infinity = 1.0 / 0.0;
float bounds[2] = float[](0.0, infinity);

void main() {
    uint x = src[0], none = 0, far = 33, past = 5;
    dst[0] = x / none;
    dst[1] = x % Zero;
    dst[2] = x << far;
    dst[3] = uint(isinf(bounds[src[1]]));
    dst[4] = uint(float(x) < infinity);
    dst[5] = uint(isnan(uintBitsToFloat(0x7fc00000u + x - 7)));
    float low = 9, high = 2;
    dst[6] = uint(clamp(float(x), low, high));
    dst[7] = bitfieldExtract(x, int(far) - 3, int(past));
    uint cells[2] = uint[](x, src[1]);
    dst[8] = x > 100 ? cells[past] : cells[0];
    dst[9] = Zero << far;
}
