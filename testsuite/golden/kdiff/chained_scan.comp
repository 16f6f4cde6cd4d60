// A gradient cannot go back from one workgroup to another that has handed it data.
// RUN: kiln %s --wrt x --emit spirv --message-format short
#version 450

layout(local_size_x = 1) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) coherent buffer Sums { float sums[]; };
layout(binding = 2) coherent buffer Flags { uint is_ready[]; };

void main() {
    uint group = gl_WorkGroupID.x;
    float sum = x[group];
    if (group > 0u) {
        while (atomicAdd(is_ready[group - 1u], 0u) == 0u) {}
        memoryBarrierBuffer();
        sum += sums[group - 1u];
    }
    sums[group] = sum;
    memoryBarrierBuffer();
    atomicExchange(is_ready[group], 1u);
}
