#ifndef SHIFTED
#define SHIFTED
#include "twice.glsl"
uint shifted(uint x) { return x + Offset; }
#endif
