// Float controls and reconvergence.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_maximal_reconvergence : require
#extension GL_KHR_shader_subgroup_arithmetic : require
spirv_execution_mode(capabilities = [4466], 4461, 32);  // SignedZeroInfNanPreserve 32
spirv_execution_mode(capabilities = [4467], 4462, 16);  // RoundingModeRTE 16
layout(local_size_x = 1) in;
layout(binding = 0) buffer B { float v[]; };
void main() [[maximally_reconverges]] {
    v[1] = v[0] * 0.0;
    v[3] = float(float16_t(v[2]));
    v[4] = subgroupAdd(v[4]);
}
