#version 450
struct Corner { vec3 place; uint tint; };
layout(binding = 0) buffer Mesh { uint first; Corner corners[]; };
layout(location = 0) out vec4 tint;
layout(location = 1) out vec3 place;

void main() {
    Corner corner = corners[(first + gl_VertexIndex) % corners.length()];
    tint = unpackUnorm4x8(corner.tint);
    place = corner.place * 0.5 + 0.5;
    gl_Position = vec4(corner.place.xy, 0, 1);
}
