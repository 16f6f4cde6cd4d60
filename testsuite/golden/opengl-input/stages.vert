#version 300 es
uniform vec2 offset;
uniform float gain;
uniform mat2 turn;
uniform sampler2D heights;
layout(std140) uniform Camera { vec4 zoom; } camera;
in vec2 position;
in float weight;
out float spare;
out vec2 uv;
flat out int level;
out float bands[2];

void main() {
    uv = turn * offset;
    level = 3;
    spare = 9.0;
    bands = float[](gain * weight, textureLod(heights, vec2(0.5), 0.0).x);
    gl_Position = vec4(position * camera.zoom.xy, 0.0, 1.0);
}
