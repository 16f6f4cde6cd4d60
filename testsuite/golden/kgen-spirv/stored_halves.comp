// Halves that are only stored need no `Float16`: not for a guard, a copy of a struct, or a uniform buffer of words.
// RUN: for level in 0 2; do echo $(kiln %s -O$level --emit spirv --validate --asm | grep -oP 'OpCapability \K.*'); done
// RUN: sed 's/^    floats\[0\] = .*/    floats[0] = float(halves[0] * halves[1]);/; s/_shader_16bit_storage/_shader_explicit_arithmetic_types_float16/' %s > %t/product.comp; kiln %t/product.comp --emit spirv --validate --asm | grep -o 'OpCapability Float16'
// RUN: for device in cpu vulkan; do krun %s --launch main:1 --device $device --bind 'halves=[1.5,6e-8,0,0,0]' --bind 'floats=[0,1.0009,0,0,0]' --bind 'blocks=[{"scale":2,"pair":[3,4],"list":[5,6]},{"scale":0,"pair":[0,0],"list":[0,0]}]' --bind 'table=[7,8]' --bind gain=0.25 --show halves --show floats --show blocks; done
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 1) in;
struct Block { float16_t scale; f16vec2 pair; float16_t list[2]; };
layout(binding = 0) buffer Halves { float16_t halves[]; };
layout(binding = 1) buffer Floats { float floats[]; };
layout(binding = 2) buffer Blocks { Block blocks[]; };
layout(binding = 3, std430) uniform Table { float16_t table[2]; };
layout(push_constant) uniform Push { float16_t gain; };

void main() {
    uint zero = gl_GlobalInvocationID.x;
    floats[0] = float(halves[0]) * float(gain);
    halves[2] = halves[zero + 1];
    halves[3] = float16_t(floats[1]);
    halves[4] = float16_t(2.5);
    floats[2] = float(table[zero + 1]);
    floats[3] = vec2(blocks[zero].pair).y;
    floats[4] = float(halves[3]);
    blocks[1].scale = blocks[zero].scale;
    blocks[1].pair = blocks[zero].pair;
    blocks[1].list[1] = blocks[zero].list[0];
}
