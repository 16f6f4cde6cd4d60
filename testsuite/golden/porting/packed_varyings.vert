#version 450
layout(location = 0) in vec4 position;
layout(location = 0, component = 0) out vec2 uv;
layout(location = 0, component = 3) out float height;
layout(location = 1) noperspective out float screen;
layout(location = 2) out uint triangle;
invariant gl_Position;

void main() {
    uv = position.xy * 0.3 + 0.5;
    height = position.z;
    screen = position.w * 0.4;
    triangle = gl_VertexIndex / 3;
    gl_PointSize = 1.0;
    gl_Position = position;
}
