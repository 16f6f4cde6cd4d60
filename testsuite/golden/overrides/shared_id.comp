// Constants with one SpecId are one override. Until it is set, each has its own default, as in the original.
// RUN: ./set-late.sh %t %s 'vulkan webgpu' 3 '' '-D Width=4' '-D constant_0=8' '-D Width=4 -D 0=2'
// RUN: glslang -V --quiet %s -o %t/original.spv; spirv-opt --strip-debug %t/original.spv -o %t/bare.spv; for d in '' -DWidth=4; do krun %s --device vulkan --code %t/bare.spv $d --bind dst=zeros:3 --show dst; done
// RUN: krun %t/bare.spv --device vulkan --code %t/bare.spv -D constant_0=5 --bind resource_0_0=zeros:3 --show resource_0_0
// RUN: kparse %s -b | kopt -t | kresolve -D Width=4 | krun --bind dst=zeros:3 --show dst
// RUN: kparse %s -D Width=4 | krun --bind dst=zeros:3 --show dst
// RUN: kiln %s --emit wgsl | grep -E 'override|workgroup'
// RUN: sed 's/Width = 6/Width = 1/' %s | kiln --stage comp --emit spirv --asm | grep -c SpecId
// RUN: kiln %s --emit json | tr -d ' \n' | grep -o '"overrides":[^]]*]'
#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const int Width = 6;
layout(binding = 0) buffer Dst { uint dst[]; };
shared uint tile[gl_WorkGroupSize.x * 2];

void main() {
    tile[gl_LocalInvocationIndex * 2 + 1] = 10 + gl_LocalInvocationIndex;
    barrier();
    atomicAdd(dst[0], 1);
    if (gl_LocalInvocationIndex == 0) {
        dst[1] = Width;
        dst[2] = tile[tile.length() - 1];
    }
}
