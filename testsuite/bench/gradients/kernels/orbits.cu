// The adjoint method with checkpoints: every eighth state is kept in local memory, and those between are computed
// again into registers. There are at most 1,024 steps.
#include "common.cuh"

constexpr int SEGMENT = 8, MOST_STEPS = 1024;

struct alignas(16) State {
    float2 position, velocity;
};

extern "C" __global__ void __launch_bounds__(256) backward(
    const State* __restrict__ first, const State* __restrict__ last_grad, State* __restrict__ first_grad,
    float* mass_grad, float* drag_grad, unsigned count, int steps, float dt, float mass, float drag) {
    const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
    const float pull = mass * dt, brake = drag * dt;
    float d_pull = 0, d_brake = 0;

    auto advance = [&](State state) {
        const auto [p, v] = state;
        const float nearness = rsqrtf(dot(p, p) + 0.1f);
        const float2 next = v * (1 - brake * sqrtf(dot(v, v))) - p * (pull * nearness * nearness * nearness);
        return State{p + next * dt, next};
    };
    // From the gradient after a step to that before it.
    auto retreat = [&](State state, State grad) {
        const auto [p, v] = state;
        const float nearness = rsqrtf(dot(p, p) + 0.1f), cube = nearness * nearness * nearness;
        const float slowness = rsqrtf(fmaxf(dot(v, v), 1e-30f)), speed = dot(v, v) * slowness;
        const float2 d_next = grad.velocity + grad.position * dt;
        const float along_p = dot(d_next, p), along_v = dot(d_next, v);
        d_pull -= along_p * cube;
        d_brake -= along_v * speed;
        return State{grad.position + (p * (3 * along_p * nearness * nearness) - d_next) * (pull * cube),
                     d_next * (1 - brake * speed) - v * (brake * along_v * slowness)};
    };

    if (id < count && steps > 0) {
        State checkpoints[MOST_STEPS / SEGMENT], state = first[id], grad = last_grad[id];
        const int last_segment = (steps - 1) / SEGMENT;
        for (int segment = 0; segment < last_segment; segment++) {
            checkpoints[segment] = state;
#pragma unroll
            for (int i = 0; i < SEGMENT; i++) state = advance(state);
        }
        auto reverse_segment = [&](State start, int length) {
            State states[SEGMENT] = {start};
#pragma unroll
            for (int i = 1; i < SEGMENT; i++) states[i] = advance(states[i - 1]);
#pragma unroll
            for (int i = SEGMENT - 1; i >= 0; i--)
                if (i < length) grad = retreat(states[i], grad);
        };
        reverse_segment(state, steps - last_segment * SEGMENT);
        for (int segment = last_segment - 1; segment >= 0; segment--) reverse_segment(checkpoints[segment], SEGMENT);
        const State old = first_grad[id];
        first_grad[id] = {old.position + grad.position, old.velocity + grad.velocity};
    }
    d_pull = warp_sum(d_pull);
    d_brake = warp_sum(d_brake);
    if (threadIdx.x % WARP == 0) {
        atomicAdd(mass_grad, d_pull * dt);
        atomicAdd(drag_grad, d_brake * dt);
    }
}
