// OpenGL clips z to -1..1, and counts rows from the bottom. In a window of four rows, the upper two are at 3.5 and 2.5.
// RUN: bash draw.sh 'cpu vulkan webgpu opengl' conventions.vert %s --draw 1x4 --bind z=-0.5 --instance-count 3
// With --flip-y the same values come in OpenGL's order in memory, and the host need not give the height.
// RUN: bash draw.sh 'cpu vulkan webgpu opengl' conventions.vert %s --draw 1x4 --bind z=-0.5 --instance-count 3 --flip-y
// RUN: bash draw.sh cpu conventions.vert %s --draw 1x1 --bind z=-1.25
// RUN: bash draw.sh cpu conventions.vert %s --draw 1x4 --bind z=0 -D 'ORIGIN=layout(origin_upper_left, pixel_center_integer)'
// RUN: kiln %s --emit json | python3 -B interface.py
// RUN: kparse %s --flip-y | kreflect | python3 -B interface.py
#version 330 core
#ifdef ORIGIN
ORIGIN in vec4 gl_FragCoord;
#endif
flat in int instance;
out vec4 color;

void main() {
    color = vec4(gl_FragCoord.y, dFdy(gl_FragCoord.y), gl_FragCoord.z, gl_FrontFacing ? instance + 1 : -1);
}
