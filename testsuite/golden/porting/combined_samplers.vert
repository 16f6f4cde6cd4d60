#version 450
layout(location = 0) in vec2 position;
layout(location = 0) out vec2 uv;
layout(binding = 1) uniform sampler2D heights;

void main() {
    uv = position * 0.9 + 0.4;
    gl_Position = vec4(position + 0.2 * texelFetch(heights, ivec2(gl_VertexIndex * 5, 3), 0).xy, 0, 1);
}
