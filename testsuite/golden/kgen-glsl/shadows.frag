// Comparisons with an array at a level, with a bias and with an offset, which GLSL has no functions for.
// RUN: for device in cpu opengl 'opengl --glsl-version 300es'; do krun %s --device $device --draw 2x1 --texture color=rgba32float --show color --sampler depths=nearest --bind 'depths={"levels":[[[[0.25,0.75],[0.25,0.75]]],[[[0.875]]]]}'; done
#version 450
#extension GL_EXT_texture_shadow_lod : require
layout(binding = 0) uniform sampler2DArrayShadow depths;
layout(location = 0) out vec4 color;

void main() {
    vec4 at = vec4(gl_FragCoord.xy / 2.0, 0, 0.5);
    color = vec4(textureLod(depths, at, 0.0), textureLod(depths, at, 1.0), texture(depths, at, 1.0), textureOffset(depths, at, ivec2(1, 0)));
}
