// Comparisons at a level or a gradient use the host's three filters, and each element of an array has its own.
// args: --bind maps={"levels":[[[0,1,0,1],[1,1,0,0],[0,0,1,1],[1,0,1,0]],[[0,1],[1,1]],[[1]]]} --bind line=[0,1]
// args: --sampler maps[0]=linear --sampler maps[1]=nearest,greater --sampler maps[2]=mip:nearest,less
// args: --bind seen=zeros:3
// show: seen [[0.75,0.527344,0.726563,1.0,0.453125,0.0],[0.0,1.0,1.0,0.0,1.0,0.25],[0.75,0.453125,0.453125,1.0,0.453125,0.5]]
// tolerance: 1e-4
// launch: main:3
// devices: cpu cuda
// refused: wgsl E0740 it compares at a chosen level
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) uniform sampler2DShadow maps[3];
layout(binding = 1) uniform sampler1DShadow line;
layout(std430, binding = 2) buffer Seen { float seen[][6]; };

void main() {
    uint i = gl_WorkGroupID.x;
    vec3 at = vec3(0.3125, 0.4375, 0.5);
    seen[i][0] = textureLod(maps[i], at, -1.0);
    seen[i][1] = textureLod(maps[i], at, 0.75);
    seen[i][2] = textureLod(maps[i], at, 1.5);
    seen[i][3] = textureLod(maps[i], at, 9.0);
    seen[i][4] = textureGrad(maps[i], at, vec2(0.5, 0.0), vec2(0.0, 0.125));
    seen[i][5] = textureLod(line, vec3(0.25 + 0.125 * float(i), 0.0, 0.5), 0.0);
}
