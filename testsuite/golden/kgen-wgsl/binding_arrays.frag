// GLSL's arrays in the wgpu dialect: an open one that only dead code uses does not end the split, at any level.
// RUN: for level in 0 2; do kiln -O$level %s -DOPEN=false --emit wgsl --dialect wgpu --validate | grep '^enable\|^@group'; done
// RUN: for level in 0 2; do kiln -O$level %s -DOPEN=true --emit wgsl --dialect wgpu --validate | grep '^enable\|^@group'; done
#version 450
#extension GL_EXT_nonuniform_qualifier : require

layout(set = 0, binding = 0) uniform sampler1DArray rows[2];
layout(set = 1, binding = 0) uniform sampler2D open[];
layout(set = 2, binding = 0, rg16f) uniform image2D images[2];
layout(location = 0) flat in int which;
layout(location = 0) out vec4 color;

vec4 more(bool is_wanted) {
    return is_wanted ? texture(open[nonuniformEXT(which)], vec2(0)) : vec4(0);
}

void main() {
    color = texture(rows[nonuniformEXT(which)], vec2(0)) + more(OPEN);
    imageStore(images[nonuniformEXT(which)], ivec2(0), color);
}
