// Sample shading outlives the use that asked for it. Reconvergence is refused only where it would matter.
// RUN: kiln %s -D DIVERGES=0 --validate -o %t/a.wgsl && cat %t/a.wgsl && cd %t && tint-check a.wgsl
// RUN: kiln %s -D DIVERGES=1 --emit wgsl --message-format short
#version 450
#extension GL_EXT_maximal_reconvergence : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(location = 0) in float shade;
layout(location = 1) in vec3 unread;
layout(location = 0) out float color;

void main() [[maximally_reconverges]] {
    int each = gl_SampleID;
    color = subgroupAdd(shade);
#if DIVERGES
    if (shade > 0.5)
        color = subgroupMax(color);
#endif
}
