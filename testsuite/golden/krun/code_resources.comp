// Code that was compiled with its overrides open has a texture and a sampler that the run, with its `-D`, does not use.
// RUN: for code in spv:vulkan wgsl:webgpu; do kiln %s -o %t/code.${code%:*}; for mode in 0 1 2; do krun %s --code %t/code.${code%:*} --device ${code#*:} -D Mode=$mode --bind 'picture=[[1,3]]' --bind seen=7 --show seen; done; done
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const int Mode = 0;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Seen { float seen; };

void main() {
    if (Mode == 1) seen = texelFetch(picture, ivec2(1, 0), 0).x;
    if (Mode == 2) seen = textureLod(picture, vec2(0.5), 0.0).x;
}
