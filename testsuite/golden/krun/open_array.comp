// An array of textures that declares no length ends with the last element that is bound.
// RUN: for d in cpu vulkan; do krun %s --device $d --bind 'maps=[[1]]' --bind 'maps[2]=[[3]]' --bind reds=zeros:3 --launch main:3 --show reds; done
// RUN: krun %s --bind 'maps[1]=[[1]]' --bind reds=zeros:1 --message-format short
// RUN: krun %s --bind 'maps=[[1]]' --bind reds=zeros:1 --show 'maps[4]' --message-format short
// RUN: krun %s --bind 'maps[4000000000]=[[1]]' --message-format short
#version 450
#extension GL_EXT_nonuniform_qualifier : enable

layout(local_size_x = 1) in;
layout(binding = 0) uniform sampler2D maps[];
layout(binding = 1) buffer Result { float reds[]; };

void main() {
    uint i = gl_WorkGroupID.x;
    reds[i] = texelFetch(maps[nonuniformEXT(i)], ivec2(0), 0).r;
}
