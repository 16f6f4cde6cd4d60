// An f16 that is only stored and loaded still rounds. 2049.25 is nearest to 2050.
// src: 1157633024
// dst: 2050 2050
// args: --bind halves=zeros:2
// refused: glsl E0766 f16
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float single; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };
layout(std430, binding = 2) buffer Halves { float16_t halves[]; };

void main() {
    halves[0] = float16_t(src.single);
    dst[0] = uint(float(halves[0]));
    for (int i = 1; i < 2; i++) halves[i] = float16_t(src.single + 0.25);
    for (int j = 1; j < 2; j++) dst[j] = uint(float(halves[j]));
}
