// Spans lead back to the source from both kinds of debug information, and from GLSL.
// RUN: for flags in -g '-g --target-env vulkan1.3' -gVS; do glslang -V $flags --quiet %s -o %t/a.spv; krun %t/a.spv --bind dst=zeros:2 2>&1 | grep -A2 -m1 -e '-->'; done
// RUN: krun %s --bind dst=zeros:2 2>&1 | grep -A2 -m1 -e '-->'
#version 450
layout(binding = 0) buffer Target { uint dst[]; };

void main() {
    dst[0] = 5;
    dst[dst[0]] = 1;
}
