#version 450
layout(location = 0) in vec2 position;
layout(location = 0) out vec2 uv;
layout(std140, binding = 0) uniform Motion { float scale; mat2 turn; mat3x2 affine[2]; } motion;

void main() {
    uv = position;
    gl_Position = vec4(motion.affine[gl_InstanceIndex] * vec3(motion.turn * position * motion.scale, 1), 0, 1);
}
