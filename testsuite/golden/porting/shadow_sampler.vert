#version 450
layout(location = 0) out vec4 fromLight;

void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    fromLight = vec4(corner, 0.2 + corner.y * 0.4, 1) * (1.0 + corner.x);
    gl_Position = vec4(corner * 2.0 - 1.0, 0, 1);
}
