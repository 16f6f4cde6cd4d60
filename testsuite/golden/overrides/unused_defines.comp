// A `-D` that can change nothing gets a warning, not an error: builds give one set of flags to many shaders.
// RUN: krun %s -D n=5 -D SCAEL=2 --bind dst=0 --show dst
// RUN: kparse %s -D Elsewhere -o %t/a.ron
// Not so one that another input, a macro's value or `##` has a use for.
// RUN: kiln %s fixed.vert -D Passed=3 -D SCALE=Other -D Other=2 -D GAIN_low=3 -o %t/a.spv
// RUN: kiln %s -D constant_4=1 -o %t/a.spv
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const int N = 2;
layout(binding = 0) buffer Dst { int dst; };
#ifndef SCALE
#define SCALE 10
#endif
#define GAIN(level) GAIN_ ## level

void main() { dst = N * SCALE; }
