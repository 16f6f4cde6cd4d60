// Components of one location, each kind of interpolation, and the fragment stage's built-ins.
// RUN: ./compare.sh %t %s --depth-test --vertex '0=[[-1,-1,0.2,1],[2,-1.6,1.6,2],[0,1,0.5,1],[-1,0.7,0.9,1],[1.5,1.2,0.1,1.5],[0.2,-1,0.4,1]]'
#version 450
layout(location = 0, component = 0) in vec2 uv;
layout(location = 0, component = 3) in float height;
layout(location = 1) noperspective in float screen;
layout(location = 2) flat in uint triangle;
layout(location = 0) out vec4 color;

void main() {
    gl_FragDepth = gl_FragCoord.z + (gl_FrontFacing ? 0.0 : 0.1);
    color = vec4(gl_FrontFacing ? uv : uv.yx, screen * height + float(triangle) * 0.25, 1);
}
