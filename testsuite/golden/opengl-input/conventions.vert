#version 330 core
uniform float z;
flat out int instance;

void main() {
    instance = gl_InstanceID;
    // Counter-clockwise, over the upper half of the window.
    vec2 corners[3] = vec2[](vec2(-1, 0), vec2(7, 0), vec2(-1, 8));
    gl_Position = vec4(corners[gl_VertexID], z, 1) * 2.0;
}
