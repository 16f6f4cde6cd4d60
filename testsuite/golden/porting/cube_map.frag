// All six faces of a cube map, through a matrix varying.
// RUN: ./compare.sh %t %s --bind sky=faces.png
#version 450
layout(location = 0) in vec2 angles;
layout(location = 1) in mat3 frame;
layout(location = 0) out vec4 color;
layout(set = 1, binding = 3) uniform samplerCube sky;

void main() {
    color = texture(sky, frame * vec3(cos(angles.x) * sin(angles.y), cos(angles.y), sin(angles.x) * sin(angles.y)));
}
