// Includes beside the file and from -I, twice and in a cycle, saved with a BOM and CRLF; macros and constants by -D.
// RUN: krun %s -I include -D Offset=3 -D Scale=10 --bind dst=zeros:2 --show dst
// RUN: kiln %s -I include -D Offset=3 -o %t/out.spv --depfile %t/out.d && cat %t/out.d
// RUN: mkdir %t/é; for f in include/*; do sed '1s/^/\xef\xbb\xbf/; s/$/\r/' $f > %t/é/${f#*/}; done; krun %s -I %t/é -D Offset=3 --bind dst=zeros:2 --show dst
// Errors name the file and the line that they are in.
// RUN: kparse %s -D Offset=3
// RUN: kparse %s -I include
// RUN: kparse %s -I include -D Offset=3 -D Misspelt
// RUN: kparse %s -I include -D Offset=3 -D Scale=0.5
#version 450
#include <twice.glsl>
#ifdef Never
#include "absent.glsl"
#include <twice.glsl>
#endif
/*
#include "absent.glsl"
*/
layout(constant_id = 0) const uint Scale = 1;
layout(binding = 0) buffer Target { uint dst[]; };

void main() {
    dst[0] = twice(Scale);
#ifdef Misspelt
    dst[1] = shiftd(1);
#else
    dst[1] = shifted(1);
#endif
}
