// What an instruction asks for reaches the output, and no other instruction. On OpenCL a whole kernel is precise.
// RUN: kiln %s --emit spirv --validate --asm | grep -oE 'NoContraction|[FN]M(in|ax)' | sort | uniq -c
// RUN: kiln %s -O0 --emit spirv --env opencl --validate --asm | grep -oE 'ContractionOff|fm(in|ax)' | sort
// RUN: sed 's/precise //' %s | kiln --lang glsl --stage comp --emit spirv --env opencl --asm | grep -c ContractionOff
// RUN: for device in cpu vulkan opencl; do krun %s --device $device --bind 'v=[1.1,"nan",0,0,0,0]' --show v; done
#version 450
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b);
spirv_instruction(set = "GLSL.std.450", id = 81) float nclamp(float x, float low, float high);
layout(local_size_x = 1) in;
layout(binding = 0) buffer B { float v[6]; };

float square(float x) {
    precise float product = x * x;
    return product;
}

void main() {
    v[2] = nmax(v[0], v[1]);
    v[3] = nclamp(v[1], 2.0, 3.0);
    v[4] = min(v[0], 1.0) * 2.0;
    v[5] = square(v[0]);
}
