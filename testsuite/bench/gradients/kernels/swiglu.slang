#include "common.slang"

StructuredBuffer<float> gate;
StructuredBuffer<float> up;
StructuredBuffer<float> y_grad;
RWStructuredBuffer<float> gate_grad;
RWStructuredBuffer<float> up_grad;
uniform uint count;

[Differentiable, POLICY]
float swiGlu(float x, float factor) { return x / (1 + exp(-x)) * factor; }

[shader("compute"), numthreads(256, 1, 1)]
void backward(uint3 id : SV_DispatchThreadID)
{
    if (id.x >= count)
        return;
    var x = diffPair(gate[id.x]);
    var factor = diffPair(up[id.x]);
    bwd_diff(swiGlu)(x, factor, y_grad[id.x]);
    gate_grad[id.x] += x.d;
    up_grad[id.x] += factor.d;
}
