// GLSL's buffer references, from a pointer, an integer and two words.
// args: --buffer points=vec2[f32] --bind points=[[1,2],[3,4],[5,6]] --buffer links=address --bind links=["&points[1]"]
// args: --bind root={"link":"&links","number":"&points","words":"&points[2]"}
// show: points [[1.0,2.0],[9.0,12.0],[2.0,1.0]]
// devices: cpu vulkan cuda opencl
// skip: hlsl HLSL has no addresses
// refused: wgsl E0753 WGSL has no addresses
// refused: glsl E0766 addresses
#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(buffer_reference, buffer_reference_align = 8) buffer Point { vec2 at; };
layout(buffer_reference) buffer Link { Point target; };
layout(push_constant) uniform Root { Link link; uint64_t number; uvec2 words; } root;

void main() {
    Point middle = root.link.target;
    middle.at += Point(root.number).at + (middle + 1).at;
    Point(root.words).at = middle[-1].at.yx;
}
