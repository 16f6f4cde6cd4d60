// Execution modes are kept, and the reflection says what they need. OpenCL honours or refuses each.
// RUN: kiln %s --emit spirv --env vulkan1.1 --validate --asm | grep -oE 'OpExtension.*|%main [A-Z][A-Za-z]*( [0-9]+)?$'
// RUN: kiln %s -o %t/out.spv --reflect %t/r.json && grep -o 'shader[A-Za-z0-9]*' %t/r.json
// RUN: for device in vulkan opencl; do krun %s --device $device --bind 'v=["inf",5,1.0009,0,1]' --show v; done
// RUN: sed 's/4466\], 4461/4464], 4459/' %s > %t/keep.comp; for device in vulkan opencl; do krun %t/keep.comp --device $device --bind 'v=[1,5,1e-40,0,1]' 2>&1; echo $device: $?; done
// RUN: kiln %t/keep.comp --env opencl -o %t/out.spv --reflect %t/r.json && grep -o 'CL_[A-Z_.]*' %t/r.json
// RUN: sed 's/4466\], 4461/4465], 4460/' %s > %t/flush.comp; kiln %t/flush.comp --emit spirv --validate --asm | grep -o 'DenormFlushToZero.*'
// RUN: kiln %t/flush.comp --env opencl -o %t/out.spv 2>&1 | grep '^error'
// RUN: sed 's/\[\[maximally_reconverges/[[subgroup_uniform_control_flow/' %s > %t/uniform.comp; kiln %t/uniform.comp --emit spirv --validate --asm | grep -oi '[a-z_]*uniform_*control[a-z_]*'
#version 450
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_maximal_reconvergence : require
#extension GL_EXT_subgroup_uniform_control_flow : require
#extension GL_KHR_shader_subgroup_arithmetic : require
spirv_execution_mode(capabilities = [4466], 4461, 32); // SignedZeroInfNanPreserve
spirv_execution_mode(capabilities = [4467], 4462, 16); // RoundingModeRTE
layout(local_size_x = 1) in;
layout(binding = 0) buffer B { float v[]; };

void main() [[maximally_reconverges]] {
    v[1] = v[0] * 0.0;
    v[3] = float(float16_t(v[2]));
    v[4] = subgroupAdd(v[4]);
}
