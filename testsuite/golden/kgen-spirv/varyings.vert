// An output keeps `invariant`, and a varying and its arithmetic keep `mediump`.
// RUN: kiln %s --emit spirv --validate --asm | grep -oE '%[a-zA-Z_]+ (Invariant|RelaxedPrecision)'
// RUN: kiln %s --emit spirv --asm | grep -cE '%[0-9]+ RelaxedPrecision'
#version 450
layout(location = 0) in highp vec4 place;
layout(location = 1) in mediump vec4 tint;
layout(location = 0) invariant out highp vec4 world;
layout(location = 1) out mediump vec4 shade;
invariant gl_PointSize;

void main() {
    world = place * place;
    shade = tint * tint;
    gl_Position = world;
    gl_PointSize = 1.0;
}
