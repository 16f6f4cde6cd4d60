// A stray write is dropped in workgroup memory, a variable, a buffer and a cube. A stray fetch gives zero.
// args: --bounds safe --bind picture={"levels":[[[1,2],[3,4]],[[5]]]} --bind cubes=zeros:1x1x12
// src: 3 4294967295 6 1
// dst: 1 2 3 1 2 3 0 0 0 5 0 0 0
// show: cubes [[[0]],[[0]],[[0]],[[0]],[[0]],[[0]],[[0]],[[7]],[[0]],[[0]],[[0]],[[0]]]
// devices: cpu cuda
#version 450
#extension GL_EXT_samplerless_texture_functions : require
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { int src[]; };
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(binding = 2) uniform texture2D picture;
layout(binding = 3, r32ui) uniform uimageCubeArray cubes;
shared uint tile[3];

void main() {
    uint own[3] = uint[](1, 2, 3);
    tile = own;
    for (int i = 0; i < 2; i++) {
        tile[src[i]] = 9;
        atomicAdd(tile[src[i]], 9);
        own[src[i]] = 9;
        dst[src[i] * 13] = 9;
    }
    for (int i = 0; i < 3; i++) {
        dst[i] = tile[i];
        dst[3 + i] = own[i];
    }
    dst[6] = uint(texelFetch(picture, ivec2(src[0], 0), 0).x);
    dst[7] = uint(texelFetch(picture, ivec2(0, src[1]), 0).x);
    dst[8] = uint(texelFetch(picture, ivec2(1, 0), src[3]).x);
    dst[9] = uint(texelFetch(picture, ivec2(0), src[3]).x);
    dst[10] = uint(texelFetch(picture, ivec2(0), src[0]).x);
    dst[11] = uint(texelFetch(picture, ivec2(0), src[1]).x);
    // The alpha of a texel that is there would be 1.
    dst[12] = imageLoad(cubes, ivec3(src[0], 0, 0)).w;
    imageStore(cubes, ivec3(0, 0, 6 + src[3]), uvec4(7));
    imageStore(cubes, ivec3(0, 0, src[1]), uvec4(9));
    imageStore(cubes, ivec3(0, 0, 2 * src[2]), uvec4(9));
}
