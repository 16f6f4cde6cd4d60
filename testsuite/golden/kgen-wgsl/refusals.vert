// RUN: kparse %s | kgen-wgsl 2>&1 | grep -A1 '^error'
// RUN: kparse %s -D PLAIN | kgen-wgsl | grep builtin
#version 450
layout(binding = 0) buffer Log { float last; };

void main() {
    gl_Position = vec4(last);
#ifdef PLAIN
    gl_PointSize = 1.0;
#else
    gl_PointSize = last;
    gl_CullDistance[0] = last;
    last = 0.0;
#endif
}
