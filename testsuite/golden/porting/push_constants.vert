#version 450
layout(location = 0) in vec2 position;
layout(location = 0) out vec2 uv;
layout(push_constant) uniform Placement { layout(offset = 8) vec2 shift; float scale; } placement;

void main() {
    uv = position * 0.5 + 0.5;
    gl_Position = vec4(position * placement.scale + placement.shift, 0, 1);
}
