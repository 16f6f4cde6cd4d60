// A depth between two levels: blended, or the nearest level's, or refused where the device cannot blend them.
// RUN: for d in cpu vulkan webgpu; do for mip in linear nearest; do krun %s --device $d --bind 'depths=[[0,0],[1,1]]' --texture depths=mipmaps --sampler plain=nearest,mip:$mip --bind level=0.25 --bind seen=0 --show seen --message-format short; done; done
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) uniform texture2D depths;
layout(binding = 1) uniform sampler plain;
layout(binding = 2) uniform samplerShadow comparing;
layout(binding = 3) readonly buffer Level { float level; };
layout(binding = 4) buffer Seen { float seen; };

void main() {
    float lit = textureLod(sampler2DShadow(depths, comparing), vec3(0.75, 0.75, 0.5), 0.0);
    seen = lit * textureLod(sampler2D(depths, plain), vec2(0.25), level).x;
}
