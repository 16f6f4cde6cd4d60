// In std140 the columns of a mat2, and the floats of an array, are 16 bytes apart. WGSL's own are not.
// RUN: ./compare.sh %t %s --vertex '0=[[-1,-1],[1,-1],[0,1]]' --instance-count 2 --bind 'motion={"scale":0.6,"turn":[[0.8,0.6],[-0.6,0.8]],"affine":[[[1,0],[0.2,1],[-0.4,0]],[[0,1],[1,0],[0.4,0.2]]]}' --bind 'look={"mixer":[[0.4,0.1],[-0.2,0.3]],"steps":[0.1,0.5,0.9],"bias":0.5}'
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(std140, binding = 1) uniform Look { mat2 mixer; float steps[3]; float bias; } look;

void main() {
    color = vec4(look.mixer * uv + look.bias, look.steps[int(gl_FragCoord.x) % 3], 1);
}
