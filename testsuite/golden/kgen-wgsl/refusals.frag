// RUN: kparse %s | ksplit-samplers | kgen-wgsl 2>&1 | grep -A1 '^error'
// RUN: kparse %s | ksplit-samplers | kgen-wgsl --dialect wgpu 2>&1 | grep -o '^error.......'
#version 460
#extension GL_ARB_gpu_shader_int64 : require
#extension GL_EXT_multiview : require
layout(early_fragment_tests) in;
layout(binding = 0) uniform sampler2DMSArray layered;
layout(binding = 1) uniform sampler2D many[2000];
layout(binding = 2) uniform sampler2DShadow shadow;
layout(binding = 3) buffer Wide { double total; int64_t count; };
layout(binding = 4) buffer Unused { dvec2 never; };
layout(location = 0) flat in double given;
layout(location = 0) out vec4 color;
float huge[70000];

void main() {
    total += given;
    count += gl_ViewIndex;
    huge[gl_SampleID] = gl_PointCoord.x;
    color = texelFetch(layered, ivec3(0), 0) + texture(many[7], vec2(huge[gl_PrimitiveID]));
    color += textureLod(shadow, color.xyz, 2.0);
}
