// A specialisation constant that sizes a varying is fixed; one that sizes only memory stays an override.
// RUN: kparse %s -o %t/a.ron && grep -o 'name: "[A-Z][a-z]*", type: I32' %t/a.ron
// RUN: kparse %s -D Passed=3 2> /dev/null | grep -o -m1 'Array(F32, [0-9]*'
#version 450
layout(constant_id = 0) const int Passed = 2;
layout(constant_id = 1) const int Kept = 4;
layout(binding = 0) uniform Lights { vec4 lights[Kept]; };
layout(location = 0) out float weights[Passed + 1];

void main() {
    weights[Passed] = lights[Kept - 1].w;
    precise vec4 position = lights[0] * 2 + Passed;
    gl_Position = position;
}
