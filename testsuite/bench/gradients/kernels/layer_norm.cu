// The closed formula, with the row in registers. A block takes several rows, and sums the gradients of the weight and
// the bias over them before its atomics. The width is a multiple of 4, and at most 4,096.
#include "common.cuh"

constexpr int THREADS = 512, ITEMS = 2, ROWS = 8;

// Sums two values over the block. Calls that follow each other need different scratch.
__device__ inline float2 block_sum(float2 value, float2* scratch) {
    value = {warp_sum(value.x), warp_sum(value.y)};
    if (threadIdx.x % WARP == 0) scratch[threadIdx.x / WARP] = value;
    __syncthreads();
    value = threadIdx.x % WARP < THREADS / WARP ? scratch[threadIdx.x % WARP] : float2{};
    return {warp_sum(value.x), warp_sum(value.y)};
}

__device__ inline void atomic_add(float4* place, float4 value) {
#if __CUDA_ARCH__ >= 900
    atomicAdd(place, value);
#else
    atomicAdd(&place->x, value.x), atomicAdd(&place->y, value.y);
    atomicAdd(&place->z, value.z), atomicAdd(&place->w, value.w);
#endif
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) backward(
    const float4* __restrict__ x, const float4* __restrict__ weight, const float4* __restrict__ bias,
    const float4* __restrict__ y_grad, float4* __restrict__ x_grad, float4* weight_grad, float4* bias_grad,
    unsigned width) {
    __shared__ float2 scratch[2][THREADS / WARP];
    const unsigned vectors = width / 4;
    const float share = 1.0f / width;
    float4 d_weight[ITEMS] = {}, d_bias[ITEMS] = {};
    auto each_item = [&](auto work) {
#pragma unroll
        for (int j = 0; j < ITEMS; j++)
            if (const unsigned i = threadIdx.x + j * THREADS; i < vectors) work(j, i);
    };

    for (unsigned row = blockIdx.x * ROWS; row < (blockIdx.x + 1) * ROWS; row++) {
        float4 value[ITEMS], grad[ITEMS], old[ITEMS];
        float2 sums = {};
        each_item([&](int j, unsigned i) {
            value[j] = x[row * vectors + i];
            grad[j] = y_grad[row * vectors + i];
            old[j] = x_grad[row * vectors + i];
            sums = sums + float2{sum(value[j]), sum(grad[j] * weight[i])};
        });
        const float2 means = block_sum(sums, scratch[0]) * share;

        sums = {};
        each_item([&](int j, unsigned i) {
            value[j] = value[j] - means.x;
            sums = sums + float2{sum(value[j] * value[j]), sum(grad[j] * weight[i] * value[j])};
        });
        const float2 moments = block_sum(sums, scratch[1]) * share;
        const float scale = rsqrtf(moments.x + 1e-5f), slope = -moments.y * scale * scale;

        each_item([&](int j, unsigned i) {
            x_grad[row * vectors + i] = old[j] + (grad[j] * weight[i] - means.y + value[j] * slope) * scale;
            d_weight[j] = d_weight[j] + grad[j] * value[j] * scale;
            d_bias[j] = d_bias[j] + grad[j];
        });
    }
    each_item([&](int j, unsigned i) {
        atomic_add(&weight_grad[i], d_weight[j]);
        atomic_add(&bias_grad[i], d_bias[j]);
    });
}
