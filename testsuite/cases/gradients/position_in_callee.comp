// Only a function that is too large to inline looks at the workgroup, and both workgroups read the same weights.
// args: --wrt weights --bind weights=[1,2] --bind pixels=zeros:12 --bind weights_grad=zeros:2
// args: --bind pixels_grad=[1,1,1,1,1,1,10,10,10,10,10,10]
// launch: main_backward:2
// show: weights_grad [66.0, 88.0]
#version 450

layout(local_size_x = 2) in;

layout(binding = 0) readonly buffer Weights { float weights[]; };
layout(binding = 1) buffer Pixels { float pixels[]; };

// The invocation's number, for small ones.
uint pixel(uint rounds) {
    uint i = gl_GlobalInvocationID.x;
    for (uint k = 0; k < rounds; k++) {
        if (i > 1000u) i = i * 3u + k / 3u + (i >> 3) + i % 7u;
        if (i > 2000u) i = i * 5u + k / 7u + (i >> 4) + i % 9u;
        if (i > 3000u) i = i * 7u + k / 11u + (i >> 5) + i % 11u;
        if (i > 4000u) i = i * 9u + k / 13u + (i >> 6) + i % 13u;
        if (i > 5000u) i = i * 19u + k / 23u + (i >> 7) + i % 23u;
    }
    return i;
}

void main() {
    uint count = uint(weights.length());
    float weight = weights[gl_LocalInvocationID.x];
    pixels[pixel(count) * 3u] = weight * weight;
    pixels[pixel(count + 4u) * 3u + 1u] = weight;
    pixels[pixel(count + 8u) * 3u + 2u] = 3.0 * weight;
}
