// Four elements for each thread. The count is a multiple of 4.
#include "common.cuh"

__device__ inline void add_gradients(float gate, float up, float grad, float& d_gate, float& d_up) {
    const float sigmoid = 1 / (1 + expf(-gate));
    d_gate += grad * up * sigmoid * (1 + gate * (1 - sigmoid));
    d_up += grad * gate * sigmoid;
}

extern "C" __global__ void backward(
    const float4* __restrict__ gate, const float4* __restrict__ up, const float4* __restrict__ y_grad,
    float4* __restrict__ gate_grad, float4* __restrict__ up_grad, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count / 4) return;
    const float4 g = gate[i], u = up[i], grad = y_grad[i];
    float4 d_gate = gate_grad[i], d_up = up_grad[i];
    add_gradients(g.x, u.x, grad.x, d_gate.x, d_up.x);
    add_gradients(g.y, u.y, grad.y, d_gate.y, d_up.y);
    add_gradients(g.z, u.z, grad.z, d_gate.z, d_up.z);
    add_gradients(g.w, u.w, grad.w, d_gate.w, d_up.w);
    gate_grad[i] = d_gate;
    up_grad[i] = d_up;
}
