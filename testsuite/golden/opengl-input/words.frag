
  // Words that only Vulkan, a later version or an extension takes are the shader's own, and keep their names.
// RUN: bash draw.sh cpu %s --draw 1x1 --bind buffer=1 --bind sampler=2 --bind sample=3 --bind 'texture2D=[[4.0]]' --bind 'tint=[0,0,0,5]'
// RUN: kiln %s --emit json | python3 -B interface.py
// RUN: kiln %s -D BROKEN --emit json
#version 300 es
#if !defined(GL_ES) || defined(VULKAN) || defined(GL_SPIRV) || !defined(GL_FRAGMENT_PRECISION_HIGH)
#error wrong macros
#endif
precision mediump float;
uniform float buffer, sampler, sample;
uniform sampler2D texture2D;
layout(shared) uniform Shared { vec4 tint; };
layout(packed) uniform Packed { vec4 idle; };
out vec4 shared;

float average(vec2 v) { return 0.5 * (v.x + v.y); }
float fma(float a, float b, float c) { return a + b + c; }

// glslang cannot fold these.
#define BACK(m) transpose(m)
const mat2 turn = mat2(1, 2, 3, 4), back = BACK(turn);
const float entries[1] = float[](back[0].y);

void main() {
    const float entry = entries[0];
#line 1000
#ifdef BROKEN
    buffer = 1.0;
#endif
    float sum = fma(buffer, sampler, sample) + texture(texture2D, vec2(0.0)).x;
    shared = vec4(sum, average(tint.zw), __VERSION__, gl_DepthRange.diff + entry);
}
