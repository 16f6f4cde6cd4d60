// WGSL has no arrays of 1D textures, so there the host binds 2D ones of height 1.
// skip: hlsl its textures are 2D as in WGSL, and `krun` binds 1D ones on Vulkan
// dst: 2 4
// args: --bind sampled=[[1],[2]] --bind stored=[[3],[4]]
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Dst { uint dst[]; };
layout(binding = 1) uniform sampler1DArray sampled;
layout(binding = 2, r32f) readonly uniform image1DArray stored;

void main() {
    dst[0] = uint(texelFetch(sampled, ivec2(0, 1), 0).x);
    dst[1] = uint(imageLoad(stored, ivec2(0, 1)).x);
}
