// An integer texture gives the nearest texel of the nearest level, with the sampler's address modes.
// args: --bind clamped={"levels":[[[1,2,3,4],[5,6,7,8]],[[20,21]],[[30]]]} --sampler clamped=nearest,clamp
// args: --bind repeated={"levels":[[[1,2,3,4],[5,6,7,8]],[[20,21]],[[30]]]} --sampler repeated=nearest,repeat
// args: --bind mirrored={"levels":[[[1,2,3,4],[5,6,7,8]],[[20,21]],[[30]]]} --sampler mirrored=nearest,mirror
// src: 1
// dst: 6 6 20 30 30 21 20 21 20 21 21 20
// skip: opencl it has no mipmaps
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };
layout(binding = 2) uniform usampler2D clamped;
layout(binding = 3) uniform usampler2D repeated;
layout(binding = 4) uniform usampler2D mirrored;

void main() {
    float one = src[0];
    vec2 at = vec2(0.3, 0.6);
    dst[0] = textureLod(clamped, at, 0.0).x;
    dst[1] = textureLod(clamped, at, 0.4 * one).x;
    dst[2] = textureLod(clamped, at, 0.6 * one).x;
    dst[3] = textureLod(clamped, at, 2 * one).x;
    dst[4] = textureLod(clamped, at, 9 * one).x;
    dst[5] = textureLod(clamped, at + 1, one).x;
    dst[6] = textureLod(repeated, at + 1, one).x;
    dst[7] = textureLod(mirrored, at + 1, one).x;
    dst[8] = textureLod(mirrored, at + 2, one).x;
    dst[9] = textureLodOffset(repeated, at, one, ivec2(-1, 0)).x;
    dst[10] = textureLodOffset(clamped, at, one, ivec2(3, 0)).x;
    dst[11] = textureGrad(clamped, at, vec2(0.5 * one, 0), vec2(0)).x;
}
