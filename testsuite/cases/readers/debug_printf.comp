// In C the conversion says what the bits mean, and a vector has no parentheses.
// src: 0xfffffffe
// out: -2 4294967294 fffffffe 00042 {100%}
// out: 1.500000, 2.000000 |  0.25| 1, 2, 3
#version 450
#extension GL_EXT_debug_printf : require
layout(binding = 0) readonly buffer Source { uint src[]; };

void main() {
    debugPrintfEXT("%d %u %x %05i {100%%}\n", src[0], int(src[0]), src[0], 42);
    debugPrintfEXT("%v2f |%6.2f| %v3u", vec2(1.5, 2), 0.25, uvec3(1, 2, 3));
}
