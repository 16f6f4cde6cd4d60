#include "common.slang"

StructuredBuffer<float4> positions;
StructuredBuffer<float4> normals;
StructuredBuffer<float4> albedos;
// A position and a colour for each.
StructuredBuffer<float4> lights;
StructuredBuffer<float4> picture_grad;
RWStructuredBuffer<float4> normals_grad;
RWStructuredBuffer<float4> albedos_grad;
SharedGradient lights_grad;
uniform uint pixels;
uniform uint lightCount;

static const float Pi = 3.14159265;

[BackwardDerivative(addToLight), PreferRecompute]
float3 loadLight(uint i) { return lights[i].xyz; }

void addToLight(uint i, float3 grad) { addShared(lights_grad, 4 * i, grad); }

[Differentiable, POLICY]
float3 brdf(float3 n, no_diff float3 v, float3 l, float3 albedo, float metallic, float roughness)
{
    let h = normalize(l + v);
    let nh = max(dot(n, h), 0.0);
    let nv = max(dot(n, v), 0.0001);
    let a = roughness * roughness;
    let t = nh * nh * (a * a - 1) + 1;
    let distribution = a * a / (Pi * t * t);
    let k = (roughness + 1) * (roughness + 1) / 8;
    let visibility = 0.25 / ((dot(n, l) * (1 - k) + k) * (nv * (1 - k) + k));
    let f0 = lerp(float3(0.04), albedo, float3(metallic));
    let fresnel = f0 + (1 - f0) * pow(saturate(1 - dot(v, h)), 5.0);
    return (1 - fresnel) * albedo * ((1 - metallic) / Pi) + fresnel * (distribution * visibility);
}

[Differentiable, POLICY]
float3 illuminate(uint i, no_diff float3 position, float3 n, no_diff float3 v, float4 albedo, float roughness)
{
    let toLight = loadLight(2 * i) - position;
    let lightColor = loadLight(2 * i + 1);
    let l = normalize(toLight);
    if (dot(n, l) <= 0)
        return 0;
    return brdf(n, v, l, albedo.rgb, albedo.w, roughness) * lightColor * (dot(n, l) / dot(toLight, toLight));
}

[Differentiable]
float3 shade(no_diff float3 position, float4 normal, float4 albedo)
{
    let n = normalize(normal.xyz);
    let v = normalize(-position);
    float3 color = 0;
    [MaxIters(8)]
    for (uint i = 0; i < lightCount; i++)
        color += illuminate(i, position, n, v, albedo, normal.w);
    return color;
}

[shader("compute"), numthreads(256, 1, 1)]
void backward(uint3 id : SV_DispatchThreadID)
{
    if (id.x >= pixels)
        return;
    var normal = diffPair(normals[id.x]);
    var albedo = diffPair(albedos[id.x]);
    bwd_diff(shade)(positions[id.x].xyz, normal, albedo, picture_grad[id.x].rgb);
    normals_grad[id.x] += normal.d;
    albedos_grad[id.x] += albedo.d;
}
