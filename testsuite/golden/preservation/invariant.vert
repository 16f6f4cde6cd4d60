// An invariant output with a location.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
layout(location = 0) in vec4 p;
layout(location = 0) invariant out vec4 world;
void main() { world = p * p + p; gl_Position = world; }
