// WebGL 1 has no `#version`, and may define what later versions have built in.
// RUN: bash draw.sh 'cpu webgpu opengl' webgl1.vert %s --draw 1x1 --vertex 'position=[[-1,-1],[3,-1],[-1,3]]' --bind 'texture=[[2.0]]' --bind scale=3
// RUN: kiln %s -D MANY --emit json | python3 -B interface.py
// RUN: kiln %s -D BROKEN --emit json --message-format short
#extension GL_OES_standard_derivatives : enable
#extension GL_EXT_draw_buffers : require
#if defined(GL_ES) && defined(GL_OES_standard_derivatives)
precision mediump float;
uniform float scale;
#endif
uniform sampler2D texture;
varying vec2 uv;
float doubled = 2.0 * scale;

float round(float x) { return 7.0; }
int max(int a, int b) { return a + b; }

void main() {
    float smooth = texture2D(texture, uv).x * doubled;
    vec4 color = vec4(smooth, round(uv.x) + dFdx(uv.x), float(max(1, 2)) + max(0.25, 0.5), __VERSION__);
#if defined(MANY)
    gl_FragData[1] = color;
#elif defined(BROKEN)
    gl_FragColor = colour;
#else
    gl_FragColor = color;
#endif
}
