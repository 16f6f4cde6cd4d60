// A block stages its tile's Gaussians in shared memory. It blends them to find each pixel's last one, and then walks
// back, undoing the transmittance by division. A warp sums its gradients before the atomics, and skips what it misses.
#include "common.cuh"

constexpr int TILE = 16, THREADS = TILE * TILE;
constexpr float FAINT = 1.0f / 255, MOST_ALPHA = 0.99f, OPAQUE = 0.001f;

struct Batch {
    float4 shapes[THREADS], colors[THREADS];
    float2 centres[THREADS];
    unsigned ids[THREADS];
};

__device__ inline float2 transform(float4 shape, float2 d) {
    return {shape.x * d.x + shape.z * d.y, shape.y * d.x + shape.w * d.y};
}

extern "C" __global__ void __launch_bounds__(THREADS) backward(
    const float2* __restrict__ centres, const float4* __restrict__ shapes, const float4* __restrict__ colors,
    const unsigned* __restrict__ lists, const unsigned* __restrict__ starts, const float4* __restrict__ picture_grad,
    float* centres_grad, float* shapes_grad, float* colors_grad, unsigned width, unsigned height) {
    __shared__ Batch batch;
    const unsigned x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    const int thread = threadIdx.y * TILE + threadIdx.x, tile = blockIdx.y * gridDim.x + blockIdx.x;
    const int start = starts[tile], end = starts[tile + 1];
    const bool is_inside = x < width && y < height;
    const float2 pixel = {x + 0.5f, y + 0.5f};

    auto stage = [&](int base) {
        if (base + thread < end) {
            const unsigned i = lists[base + thread];
            batch.ids[thread] = i;
            batch.centres[thread] = centres[i];
            batch.shapes[thread] = shapes[i];
            batch.colors[thread] = colors[i];
        }
        __syncthreads();
    };

    float transmittance = 1;
    int last = -1, staged = start - THREADS;
    bool is_done = !is_inside;
    while (staged + THREADS < end && !__syncthreads_and(is_done)) {
        staged += THREADS;
        stage(staged);
        const int count = min(THREADS, end - staged);
        for (int j = 0; j < count && !is_done; j++) {
            const float2 offset = transform(batch.shapes[j], pixel - batch.centres[j]);
            const float alpha = fminf(batch.colors[j].w * expf(-0.5f * dot(offset, offset)), MOST_ALPHA);
            if (alpha < FAINT) continue;
            transmittance *= 1 - alpha;
            last = staged + j;
            is_done = transmittance < OPAQUE;
        }
    }

    int warp_last = last;
    for (int gap = WARP / 2; gap > 0; gap /= 2) warp_last = max(warp_last, __shfl_xor_sync(ALL_LANES, warp_last, gap));
    const float4 grad = is_inside ? picture_grad[y * width + x] : float4{};
    // What the Gaussians behind the current one add to the loss.
    float behind = -grad.w * transmittance;
    for (int base = staged; base >= start; base -= THREADS) {
        if (base != staged) {
            __syncthreads();
            stage(base);
        }
        for (int j = min(THREADS - 1, warp_last - base); j >= 0; j--) {
            const float4 shape = batch.shapes[j], color = batch.colors[j];
            const float2 d = pixel - batch.centres[j], offset = transform(shape, d);
            const float falloff = expf(-0.5f * dot(offset, offset)), alpha = fminf(color.w * falloff, MOST_ALPHA);
            const bool is_blended = base + j <= last && alpha >= FAINT;
            if (!__any_sync(ALL_LANES, is_blended)) continue;

            float weight = 0, d_opacity = 0;
            if (is_blended) {
                const float undo = 1 / (1 - alpha), d_weight = dot(xyz(grad), xyz(color));
                transmittance *= undo;
                weight = alpha * transmittance;
                if (alpha < MOST_ALPHA) d_opacity = (d_weight * transmittance - behind * undo) * falloff;
                behind += d_weight * weight;
            }
            const float2 d_offset = offset * (-d_opacity * color.w);
            float sums[] = {d_offset.x,      d_offset.y,       d_offset.x * d.x, d_offset.y * d.x, d_offset.x * d.y,
                            d_offset.y * d.y, grad.x * weight, grad.y * weight,  grad.z * weight,  d_opacity};
            for (float& value : sums) value = warp_sum(value);
            if (thread % WARP == 0) {
                const unsigned i = batch.ids[j];
                atomicAdd(&centres_grad[2 * i], -(shape.x * sums[0] + shape.y * sums[1]));
                atomicAdd(&centres_grad[2 * i + 1], -(shape.z * sums[0] + shape.w * sums[1]));
                for (int k = 0; k < 4; k++) atomicAdd(&shapes_grad[4 * i + k], sums[2 + k]);
                for (int k = 0; k < 4; k++) atomicAdd(&colors_grad[4 * i + k], sums[6 + k]);
            }
        }
    }
}
