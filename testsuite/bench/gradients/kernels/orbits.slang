#include "common.slang"

StructuredBuffer<float4> first;
StructuredBuffer<float4> last_grad;
RWStructuredBuffer<float4> first_grad;
SharedGradient mass_grad;
SharedGradient drag_grad;
uniform uint count;
uniform uint steps;
uniform float dt;
uniform float mass;
uniform float drag;

[Differentiable, POLICY]
float4 advance(float4 state, float mass, float drag)
{
    let nearness = rsqrt(dot(state.xy, state.xy) + 0.1);
    let gravity = state.xy * (mass * nearness * nearness * nearness);
    let friction = state.zw * (drag * length(state.zw));
    let velocity = state.zw - (gravity + friction) * dt;
    return float4(state.xy + velocity * dt, velocity);
}

[Differentiable]
float4 simulate(float4 state, float mass, float drag)
{
    [MaxIters(256)]
    for (uint i = 0; i < steps; i++)
        state = advance(state, mass, drag);
    return state;
}

[shader("compute"), numthreads(256, 1, 1)]
void backward(uint3 id : SV_DispatchThreadID)
{
    if (id.x >= count)
        return;
    var state = diffPair(first[id.x]);
    var massPair = diffPair(mass);
    var dragPair = diffPair(drag);
    bwd_diff(simulate)(state, massPair, dragPair, last_grad[id.x]);
    first_grad[id.x] += state.d;
    addShared(mass_grad, 0, vector<float, 1>(massPair.d));
    addShared(drag_grad, 0, vector<float, 1>(dragPair.d));
}
