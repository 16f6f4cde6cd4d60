// One pass over the lights, as their terms are independent. A light's gradient is summed over the warp, and then
// over the block, before its atomics.
#include "common.cuh"

constexpr int THREADS = 256, MOST_LIGHTS = 32, LIGHT_FLOATS = 8;
constexpr float INVERSE_PI = 0.318309886f;

// The gradient of a vector, from that of its direction.
__device__ inline float3 through_normalize(float3 grad, float3 unit, float inverse_length) {
    return (grad - unit * dot(unit, grad)) * inverse_length;
}

extern "C" __global__ void __launch_bounds__(THREADS) backward(
    const float4* __restrict__ positions, const float4* __restrict__ normals, const float4* __restrict__ albedos,
    const float4* __restrict__ lights, const float4* __restrict__ picture_grad, float4* __restrict__ normals_grad,
    float4* __restrict__ albedos_grad, float* lights_grad, unsigned pixels, unsigned light_count) {
    __shared__ float4 warp_sums[THREADS / WARP][MOST_LIGHTS * 2];
    const bool is_inside = blockIdx.x * THREADS + threadIdx.x < pixels;
    const unsigned id = min(blockIdx.x * THREADS + threadIdx.x, pixels - 1);
    const float4 normal = normals[id], surface = albedos[id];
    const float3 position = xyz(positions[id]), albedo = xyz(surface), grad = xyz(picture_grad[id]);
    const float roughness = normal.w, metallic = surface.w;

    const float n_scale = rsqrtf(dot(xyz(normal), xyz(normal)));
    const float3 n = xyz(normal) * n_scale, v = position * -rsqrtf(dot(position, position));
    const float nv = fmaxf(dot(n, v), 0.0001f), a = roughness * roughness, a2 = a * a;
    const float k = (roughness + 1) * (roughness + 1) / 8, view_term = 1 / (nv * (1 - k) + k);
    const float3 f0 = 0.04f - (0.04f - albedo) * metallic, diffuse = albedo * ((1 - metallic) * INVERSE_PI);

    float3 d_n = {}, d_f0 = {}, d_diffuse = {};
    // The last is the gradient of the logarithm of the specular term.
    float d_a2 = 0, d_k = 0, d_log_total = 0;
    for (unsigned i = 0; i < light_count; i++) {
        const float3 to_light = xyz(lights[2 * i]) - position, color = xyz(lights[2 * i + 1]);
        const float l_scale = rsqrtf(dot(to_light, to_light));
        const float3 l = to_light * l_scale;
        const float nl = dot(n, l);
        float3 d_position = {}, d_color = {};
        if (is_inside && nl > 0) {
            const float h_scale = rsqrtf(dot(l + v, l + v));
            const float3 h = (l + v) * h_scale;
            const float nh = fmaxf(dot(n, h), 0), over_t = 1 / (nh * nh * (a2 - 1) + 1);
            const float light_term = 1 / (nl * (1 - k) + k);
            const float specular = a2 * (0.25f * INVERSE_PI) * view_term * over_t * over_t * light_term;
            const float m = __saturatef(1 - dot(v, h)), m4 = m * m * m * m;
            const float3 fresnel = f0 + (1 - f0) * (m4 * m), brdf = (1 - fresnel) * diffuse + fresnel * specular;
            const float falloff = l_scale * l_scale, strength = nl * falloff;

            d_color = grad * brdf * strength;
            const float3 d_brdf = grad * color * strength, d_fresnel = d_brdf * (specular - diffuse);
            const float d_strength = dot(grad * color, brdf), d_log = dot(d_brdf, fresnel) * specular;
            d_diffuse += d_brdf * (1 - fresnel);
            d_f0 += d_fresnel * (1 - m4 * m);
            d_log_total += d_log;
            d_a2 -= 2 * d_log * nh * nh * over_t;
            d_k -= d_log * light_term * (1 - nl);
            const float d_vh = -5 * m4 * dot(d_fresnel, 1 - f0), d_nh = -4 * d_log * nh * (a2 - 1) * over_t;
            const float d_nl = d_strength * falloff - d_log * light_term * (1 - k);
            d_n += l * d_nl + h * d_nh;
            const float3 d_l = through_normalize(n * d_nh + v * d_vh, h, h_scale) + n * d_nl;
            d_position = through_normalize(d_l, l, l_scale) - to_light * (2 * d_strength * strength * falloff);
        }
        const float4 position_sum = {warp_sum(d_position.x), warp_sum(d_position.y), warp_sum(d_position.z), 0};
        const float4 color_sum = {warp_sum(d_color.x), warp_sum(d_color.y), warp_sum(d_color.z), 0};
        if (threadIdx.x % WARP == 0) {
            warp_sums[threadIdx.x / WARP][2 * i] = position_sum;
            warp_sums[threadIdx.x / WARP][2 * i + 1] = color_sum;
        }
    }

    if (is_inside) {
        d_a2 += d_log_total / a2;
        d_k -= d_log_total * view_term * (1 - nv);
        if (nv > 0.0001f) d_n += v * (-d_log_total * view_term * (1 - k));
        const float3 d_normal = through_normalize(d_n, n, n_scale);
        const float3 d_albedo = d_f0 * metallic + d_diffuse * ((1 - metallic) * INVERSE_PI);
        const float d_roughness = d_a2 * 4 * a * roughness + d_k * (roughness + 1) / 4;
        const float d_metallic = -dot(d_f0, 0.04f - albedo) - dot(d_diffuse, albedo) * INVERSE_PI;
        normals_grad[id] = normals_grad[id] + float4{d_normal.x, d_normal.y, d_normal.z, d_roughness};
        albedos_grad[id] = albedos_grad[id] + float4{d_albedo.x, d_albedo.y, d_albedo.z, d_metallic};
    }

    __syncthreads();
    if (threadIdx.x < light_count * LIGHT_FLOATS) {
        float total = 0;
        for (const auto& sums : warp_sums) total += reinterpret_cast<const float*>(sums)[threadIdx.x];
        atomicAdd(&lights_grad[threadIdx.x], total);
    }
}
