// The members of an array of blocks give it their interpolation, and a flat `sample` input still shades samples.
// A depth that is declared and never written is no output.
// RUN: compare-spirv -O0 %s && compare-spirv %s
// RUN: kiln %s --emit spirv | spirv-dis | (! grep FragDepth)
// RUN: kparse %s -D MIXED
#version 450
layout(location = 0) in Corner {
    noperspective vec2 place;
#ifdef MIXED
    flat float shade;
#endif
} corners[2];
layout(location = 4) flat sample in float level;
layout(location = 0) out vec4 color;
layout(depth_greater) out float gl_FragDepth;
void main() { color = vec4(corners[0].place, corners[1].place) * level; }
