// What the IR cannot express is refused by name and place, even if no code uses it.
// RUN: for feature in RAYS ADDRESSES SUBPASS UNUSED BUFFERS SHORTS RATE LOD; do kparse %s -D $feature; done
// Without line information, the place is the instruction's.
// RUN: cd %t; glslang -V --quiet $OLDPWD/%s -DLOD -o lod.spv; kparse lod.spv 2>&1 | sed 's/0x[0-9a-f]*/N/'
// RUN: cd %t; printf '#version 450\nlayout(points) in; layout(points, max_vertices = 1) out;\nvoid main() {}' > a.geom; glslang -V -g --quiet a.geom -o a.spv; kparse a.spv
#version 460
#extension GL_EXT_ray_query : enable
#extension GL_EXT_buffer_reference : enable
#extension GL_EXT_fragment_shading_rate : enable
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : enable
layout(location = 0) out vec4 color;
#if defined(RAYS)
layout(binding = 0) uniform accelerationStructureEXT scene;
#elif defined(ADDRESSES)
layout(buffer_reference) buffer Node { vec4 tint; };
layout(push_constant) uniform Root { Node node; } root;
#elif defined(SUBPASS) || defined(UNUSED)
layout(binding = 0, input_attachment_index = 0) uniform subpassInput earlier;
#elif defined(BUFFERS)
layout(binding = 0) uniform Frame { vec4 tint; } frames[2];
#elif defined(LOD)
layout(binding = 0) uniform sampler2D map;
#endif

void main() {
#if defined(RAYS)
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0, vec3(1), 1);
#elif defined(ADDRESSES)
    color = root.node.tint;
#elif defined(SUBPASS)
    color = subpassLoad(earlier);
#elif defined(BUFFERS)
    color = frames[1].tint;
#elif defined(SHORTS)
    color.x = int16_t(gl_FragCoord.x);
#elif defined(RATE)
    color.x = gl_ShadingRateEXT;
#elif defined(LOD)
    color.xy = textureQueryLod(map, gl_FragCoord.xy);
#endif
}
