// The textures and the ways to sample that WGSL lacks. The first sample needs no lowering and no diagnostic.
// RUN: kparse %s | ksplit-samplers | kgen-wgsl --validate | tee %t/a.wgsl && cd %t && tint-check a.wgsl
#version 450
layout(binding = 0) uniform sampler1D ramp;
layout(binding = 1) uniform sampler1DArray ramps;
layout(binding = 2) uniform sampler2DShadow shadow;
layout(binding = 3) uniform usampler2D ids;
layout(binding = 4, rgba8) uniform readonly imageCube faces;
layout(binding = 5) uniform writeonly image2D unformatted;
layout(location = 0) in vec3 at;
layout(location = 0) out vec4 color;

void main() {
    color = texture(ramp, at.x);
    color += textureLodOffset(ramp, at.x, 2.0, 3);
    color += texture(ramps, at.xy) / textureSize(ramps, 0).x;
    color += textureGrad(shadow, at, vec2(0), vec2(0));
    color += texture(ids, at.xy).x;
    color += imageLoad(faces, ivec3(1, 2, 5));
    imageStore(unformatted, ivec2(0), color);
}
