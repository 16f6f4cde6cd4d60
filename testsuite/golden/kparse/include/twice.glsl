#ifndef TWICE
#define TWICE
#include "shifted.glsl"
uint twice(uint x) { return 2 * x; }
#endif
