// Relaxed precision, on varyings and arithmetic.
// RUN: compare-spirv -O0 %s && compare-spirv %s
#version 450
precision mediump float;
layout(location=0) in vec4 a; layout(location=0) out vec4 c;
void main(){ c=a*a+a; }
