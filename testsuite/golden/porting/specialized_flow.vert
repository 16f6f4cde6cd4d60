#version 450
layout(constant_id = 7) const float Zoom = 1.5;
layout(location = 0) out vec2 point;

void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    point = (corner - 0.5) * Zoom;
    gl_Position = vec4(corner * 2.0 - 1.0, 0, 1);
}
