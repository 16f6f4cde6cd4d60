// Under Vulkan's memory model, each access says that the image is coherent.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
layout(local_size_x = 2) in;
layout(binding = 0, r32ui) coherent uniform uimage2D img;
layout(binding = 1) buffer O { uint r[]; } o;
void main() {
    int i = int(gl_LocalInvocationIndex);
    imageStore(img, ivec2(i, 0), uvec4(i));
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsImage, gl_SemanticsAcquireRelease);
    o.r[i] = imageLoad(img, ivec2(1 - i, 0)).x;
}
