// RUN: kiln %s --emit wgsl --message-format short
// RUN: kiln %s --emit wgsl --dialect wgpu --validate --reflect %t/r.json | kparse --lang wgsl > /dev/null; grep -o '"subgroup[a-z-]*"' %t/r.json
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require

void main() {
    gl_Position = vec4(subgroupAdd(gl_VertexIndex));
}
