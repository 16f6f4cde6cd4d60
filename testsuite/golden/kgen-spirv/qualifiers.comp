// GLSL's memory model has qualifiers on variables. Vulkan's, which matrices bring, and OpenCL have them on accesses.
// RUN: kiln %s --emit spirv --validate --asm | grep -oE '%\w+ (Coherent|Volatile|NonWritable)|OpLoad.* Volatile' | sed 's/ %[0-9]* / /'
// RUN: sed 's/^    \/\/ MATRIX//' %s > %t/m.comp; kiln %t/m.comp --emit spirv --coop-shape 8x8x8:f32:f32 --validate --asm | grep -oE 'Coherent|Volatile$|(Volatile\|)?Make[A-Za-z|]*' | sort | uniq -c
// RUN: kiln %s --env opencl -o %t/out.spv 2>&1 | grep '^error'
// RUN: sed '/image[SL]/d' %s > %t/b.comp; kiln %t/b.comp --emit spirv --env opencl --validate --asm | grep -oE 'Op(Load|Store).*Volatile|NoAlias|NoWrite' | sed 's/ .* / /' | sort | uniq -c
// RUN: for device in vulkan opencl; do krun %t/b.comp --device $device --bind go=1 --bind seen=0 --bind done=0 --bind sums=zeros:64 --show seen; done
#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
layout(local_size_x = 32) in;
layout(binding = 0) volatile readonly buffer Go { uint go; };
layout(binding = 1) coherent buffer Seen { uint seen; };
layout(binding = 2) volatile buffer Done { uint done; };
layout(binding = 3) buffer Sums { float sums[64]; };
layout(binding = 4, r32ui) coherent uniform uimage2D marks;
layout(binding = 5, r32ui) volatile uniform uimage2D signal;

void main() {
    // MATRIX coopMatStore(coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(1.0), sums, 0, 8, 0);
    if (gl_LocalInvocationIndex != 0u) return;
    while (go == 0u) {}
    seen += 7u;
    imageStore(marks, ivec2(0), imageLoad(signal, ivec2(0)));
    atomicAdd(done, 1u);
}
