#version 450
struct Light { vec3 color; float reach; };
layout(location = 0) in vec2 position;
layout(location = 0) out Between { vec2 uv; flat int corner; layout(location = 5) Light light; } between;
layout(location = 2) out vec2 taps[3];
layout(row_major, binding = 0) uniform Camera { mat3x4 project; };

void spread() {
    for (int i = 0; i < 3; i++) taps[i] = position * float(i + 1) * 0.2 + 0.3;
}

void main() {
    between.uv = position * 0.5 + 0.5;
    between.corner = gl_VertexIndex + 1;
    between.light = Light(vec3(between.uv.yx, 0.5), position.x + 2.0);
    spread();
    gl_Position = project * vec3(position, 1);
}
