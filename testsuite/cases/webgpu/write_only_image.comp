// WebGPU cannot both read and write this format, which is GLSL's default access.
// args: --bind from=[[[1,2]]] --bind to=[[[0,0]]]
// show: to [[[2, 1]]]
// devices: cpu webgpu
#version 450
layout(local_size_x = 1) in;
layout(binding = 0, rg32f) uniform image2D from;
layout(binding = 1, rg32f) uniform image2D to;

void main() {
    imageStore(to, ivec2(0), imageLoad(from, ivec2(0)).yxzw);
}
