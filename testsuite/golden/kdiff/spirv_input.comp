// SPIR-V from another compiler, with its variables turned to phis. The slopes of x, x^2 and x^3 at 3 are 1, 6 and 27.
// RUN: glslang --quiet -V %s -o %t/plain.spv && spirv-opt -O %t/plain.spv -o %t/powers.spv
// RUN: for device in cpu vulkan; do kparse %t/powers.spv | kresolve | kdiff --wrt bases | krun --device $device --launch main_backward --bind bases=[3,3,3] --bind powers=zeros:3 --bind powers_grad=[1,1,1] --bind bases_grad=zeros:3 --show bases_grad; done
// RUN: krun %t/powers.spv --wrt bases --mode forward --launch main_forward --bind bases=[3,3,3] --bind powers=zeros:3 --bind powers_grad=zeros:3 --bind bases_grad=[1,1,1] --show powers --show powers_grad
#version 450

layout(local_size_x = 3) in;

layout(binding = 0) readonly buffer Bases { float bases[]; };
layout(binding = 1) writeonly buffer Powers { float powers[]; };

void main() {
    uint me = gl_GlobalInvocationID.x;
    float power = 1;
    for (uint i = 0; i <= me; i++)
        power *= bases[me];
    powers[me] = power;
}
