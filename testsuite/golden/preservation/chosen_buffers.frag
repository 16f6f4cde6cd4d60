// Loads, stores and atomics keep the mark of a buffer that invocations choose, and a subpass input keeps its index.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(location = 0) flat in uint which;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform Tint { vec4 factor; } tints[4];
layout(binding = 1) buffer Mark { uint last; } marks[4];
layout(binding = 2) buffer Count { uint total; } counts[4];
layout(binding = 3, input_attachment_index = 1) uniform subpassInput below;
layout(binding = 4, input_attachment_index = 2) uniform subpassInput unused;
void main() {
    color = tints[nonuniformEXT(which)].factor * subpassLoad(below);
    marks[nonuniformEXT(which)].last = which;
    atomicAdd(counts[nonuniformEXT(which)].total, 1);
}
