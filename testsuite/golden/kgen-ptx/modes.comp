// What the modes and the offsets of a kernel cannot have is refused by name.
// RUN: kiln %s -D PART=1 --emit ptx --message-format short
// RUN: kiln %s -D PART=2 --emit ir -t | sed "s,(7. 7)i32,(7\, 8)i32," | kgen-ptx --message-format short
#version 450
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4465], 4460, 16);
layout(local_size_x = 32) in;
layout(std430, binding = 0) buffer B { float16_t values[]; };
layout(binding = 1) uniform sampler2D picture;

void main() {
#if PART == 1
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> sum;
    coopMatLoad(sum, values, 0, 16, 0);
    coopMatStore(sum + sum, values, 0, 16, 0);
#else
    values[0] = float16_t(textureLodOffset(picture, vec2(0.5), 0.0, ivec2(7, 7)).x);
#endif
}
