#version 450
layout(location = 0) out vec2 angles;
layout(location = 1) out mat3 frame;

void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
    angles = corner * vec2(6.28, 3.14);
    frame = mat3(0.8, 0.6, 0, -0.6, 0.8, 0, 0, corner.x * 0.1, 1);
    gl_Position = vec4(corner * 2.0 - 1.0, 0, 1);
}
