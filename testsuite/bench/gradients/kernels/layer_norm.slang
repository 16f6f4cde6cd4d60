#include "common.slang"

StructuredBuffer<float> x;
StructuredBuffer<float> weight;
StructuredBuffer<float> bias;
StructuredBuffer<float> y_grad;
RWStructuredBuffer<float> x_grad;
SharedGradient weight_grad;
SharedGradient bias_grad;
uniform uint width;

static const uint Threads = 256;

groupshared float scratch[Threads / 32];

// One thread owns each element, so it needs no atomic.
[BackwardDerivative(addToX), PreferRecompute]
float loadX(uint i) { return x[i]; }

void addToX(uint i, float grad) { x_grad[i] += grad; }

// No two lanes share a column, so a sum over the wave would gain nothing.
[BackwardDerivative(addToColumn), PreferRecompute]
float2 loadColumn(uint i) { return float2(weight[i], bias[i]); }

void addToColumn(uint i, float2 grad)
{
    weight_grad[i].add(grad.x);
    bias_grad[i].add(grad.y);
}

// Slang does not differentiate through group-shared memory. The transpose of a sum that all get is the same sum.
[BackwardDerivative(groupSumBackward), PreferCheckpoint]
float groupSum(uint thread, float value)
{
    let waveTotal = WaveMaskSum(0xffffffff, value);
    if (thread % 32 == 0)
        scratch[thread / 32] = waveTotal;
    GroupMemoryBarrierWithGroupSync();
    float total = 0;
    [ForceUnroll] for (uint i = 0; i < Threads / 32; i++)
        total += scratch[i];
    GroupMemoryBarrierWithGroupSync();
    return total;
}

void groupSumBackward(uint thread, inout DifferentialPair<float> value, float grad)
{
    value = diffPair(value.p, groupSum(thread, grad));
}

[Differentiable, POLICY]
float deviation(uint i, float mean) { return loadX(i) - mean; }

// Gives this thread's outputs, weighted by their gradients, so that none has to be stored.
[Differentiable]
float layerNorm(uint row, uint thread)
{
    float sum = 0;
    [MaxIters(16)]
    for (uint i = thread; i < width; i += Threads)
        sum += loadX(row + i);
    let mean = groupSum(thread, sum) / width;

    float squares = 0;
    [MaxIters(16)]
    for (uint i = thread; i < width; i += Threads)
    {
        let d = deviation(row + i, mean);
        squares += d * d;
    }
    let scale = rsqrt(groupSum(thread, squares) / width + 1e-5);

    float loss = 0;
    [MaxIters(16)]
    for (uint i = thread; i < width; i += Threads)
    {
        let column = loadColumn(i);
        loss += (deviation(row + i, mean) * scale * column.x + column.y) * y_grad[row + i];
    }
    return loss;
}

[shader("compute"), numthreads(Threads, 1, 1)]
void backward(uint3 group : SV_GroupID, uint thread : SV_GroupIndex)
{
    bwd_diff(layerNorm)(group.x * width, thread, 1.0);
}
