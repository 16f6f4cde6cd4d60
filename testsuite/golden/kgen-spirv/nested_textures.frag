// spirv-val refuses a binding that holds an array of arrays.
// RUN: kiln %s -o %t/a.spv --validate --message-format short 2>&1 | grep -v W0433
#version 450
layout(binding = 0) uniform sampler2D maps[2][2];
layout(location = 0) out vec4 color;

void main() {
    color = texture(maps[1][1], vec2(0));
}
