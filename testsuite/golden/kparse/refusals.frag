// What the IR cannot express is refused by name and place, even if no code uses it.
// RUN: for feature in RAYS UNUSED RATE BARYCENTRICS INTERLOCK STENCIL SPARSE; do kparse %s -D $feature; done
// Without line information, the place is the instruction's.
// RUN: cd %t; glslang -V --quiet $OLDPWD/%s -DSPARSE -o sparse.spv; kparse sparse.spv 2>&1 | sed 's/0x[0-9a-f]*/N/'
// RUN: cd %t; printf '#version 450\nlayout(points) in; layout(points, max_vertices = 1) out;\nvoid main() {}' > a.geom; glslang -V -g --quiet a.geom -o a.spv; kparse a.spv; kparse a.geom
#version 460
#extension GL_EXT_ray_query : enable
#extension GL_EXT_fragment_shading_rate : enable
#extension GL_EXT_fragment_shader_barycentric : enable
#extension GL_ARB_fragment_shader_interlock : enable
#extension GL_ARB_shader_stencil_export : enable
#extension GL_ARB_sparse_texture2 : enable
layout(location = 0) out vec4 color;
#if defined(RAYS) || defined(UNUSED)
layout(binding = 0) uniform accelerationStructureEXT scene;
#elif defined(SPARSE)
layout(binding = 0) uniform sampler2D map;
#endif

void main() {
#if defined(RAYS)
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0, vec3(1), 1);
#elif defined(RATE)
    color.x = gl_ShadingRateEXT;
#elif defined(BARYCENTRICS)
    color.xyz = gl_BaryCoordEXT;
#elif defined(INTERLOCK)
    beginInvocationInterlockARB();
    endInvocationInterlockARB();
#elif defined(STENCIL)
    gl_FragStencilRefARB = 1;
#elif defined(SPARSE)
    sparseTextureARB(map, gl_FragCoord.xy, color);
#endif
}
