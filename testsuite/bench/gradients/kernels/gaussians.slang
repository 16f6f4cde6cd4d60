#include "common.slang"

StructuredBuffer<float2> centres;
StructuredBuffer<float4> shapes;
StructuredBuffer<float4> colors;
StructuredBuffer<uint> lists;
StructuredBuffer<uint> starts;
StructuredBuffer<float4> picture_grad;
SharedGradient centres_grad;
SharedGradient shapes_grad;
SharedGradient colors_grad;
uniform uint width;
uniform uint height;

struct Gaussian : IDifferentiable
{
    float2 centre;
    float4 shape;
    float4 color;
}

[BackwardDerivative(addToGaussian), PreferRecompute]
Gaussian loadGaussian(uint i) { return { centres[i], shapes[i], colors[i] }; }

void addToGaussian(uint i, Gaussian.Differential grad)
{
    addShared(centres_grad, 2 * i, grad.centre);
    addShared(shapes_grad, 4 * i, grad.shape);
    addShared(colors_grad, 4 * i, grad.color);
}

// The colour and the alpha at a pixel.
[Differentiable, POLICY]
float4 evaluate(uint place, no_diff float2 pixel)
{
    let gaussian = loadGaussian(lists[place]);
    let d = pixel - gaussian.centre;
    let offset = gaussian.shape.xy * d.x + gaussian.shape.zw * d.y;
    return float4(gaussian.color.rgb, min(gaussian.color.a * exp(-0.5 * dot(offset, offset)), 0.99));
}

[Differentiable]
float4 splat(uint start, uint count, no_diff float2 pixel)
{
    float3 color = 0;
    float transmittance = 1;
    [MaxIters(256)]
    for (uint i = 0; i < count; i++)
    {
        let layer = evaluate(start + i, pixel);
        if (layer.a < 1.0 / 255.0)
            continue;
        color += layer.rgb * (layer.a * transmittance);
        transmittance *= 1 - layer.a;
        if (transmittance < 0.001)
            break;
    }
    return float4(color, 1 - transmittance);
}

[shader("compute"), numthreads(16, 16, 1)]
void backward(uint3 id : SV_DispatchThreadID)
{
    if (id.x >= width || id.y >= height)
        return;
    let tile = id.y / 16 * ((width + 15) / 16) + id.x / 16;
    let start = starts[tile];
    bwd_diff(splat)(start, starts[tile + 1] - start, float2(id.xy) + 0.5, picture_grad[id.y * width + id.x]);
}
