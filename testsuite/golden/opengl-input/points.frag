// `gl_PointCoord` has its origin at the top of the window, which --flip-y puts in the last row.
// RUN: bash draw.sh 'cpu vulkan opengl' points.vert %s -D SIZE=size --draw 2x2 --topology points --vertex-count 1 --bind size=2
// RUN: bash draw.sh 'cpu vulkan opengl' points.vert %s -D SIZE=size --draw 2x2 --topology points --vertex-count 1 --bind size=2 --flip-y
// WebGPU has only points of one pixel.
// RUN: kiln points.vert -D SIZE=1.0 -o %t/a.wgsl
// RUN: kiln points.vert %s -D SIZE=size -o %t/a.wgsl --message-format short
// RUN: bash draw.sh webgpu points.vert %s -D SIZE=size --draw 1x1 --topology points --vertex-count 1 --bind size=2 --unit-points
#version 300 es
precision highp float;
out vec4 color;

void main() {
    color = vec4(gl_PointCoord, gl_FrontFacing, 1);
}
