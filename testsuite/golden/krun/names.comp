// The members of a block without a name are bound by their own names, and a later binding changes part of an earlier one.
// RUN: for d in cpu vulkan webgpu opencl opengl; do krun %s --device $d --bind 'values=[1,2]' --bind 'offset=[5,0]' --bind 'offset[1]=7' --bind on=1 --bind named=zeros:1 --launch main:2 --show values --show named | paste -sd ' '; done
// RUN: krun %s --bind 'values=[1]' --bind on=0
// RUN: krun %s --bind value=1

#version 450

layout(local_size_x = 1) in;
layout(binding = 0) buffer Values { int values[]; };
layout(binding = 1) buffer Named { bool seen[2]; } named;
layout(push_constant) uniform Settings { layout(offset = 16) ivec2 offset; bool on; };

void main()
{
    uint i = gl_GlobalInvocationID.x;
    values[i] += offset[i];
    named.seen[i] = on && i == 1;
}
