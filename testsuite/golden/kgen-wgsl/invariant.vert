// `@invariant` is only for the position. Any other invariant output is computed precisely.
// RUN: kiln %s --validate -o %t/a.wgsl && cat %t/a.wgsl && cd %t && tint-check a.wgsl
#version 450
layout(location = 0) in vec4 p;
layout(location = 0) invariant out vec4 world;
invariant gl_Position;

void main() {
    world = p * p + p;
    gl_Position = world;
}
