// A texture and a sampler share a binding, as in what is compiled from HLSL.
// args: --bind map=[[[1,0,0,0],[3,0,0,0]]] --sampler filtering=nearest,repeat --bind result=zeros:2
// show: result {"values":[3.0,1.0]}
// skip: hlsl it has the two in registers of their own
#version 450
layout(binding = 0) uniform texture2D map;
layout(binding = 0) uniform sampler filtering;
layout(binding = 1) buffer Result { float values[]; } result;

void main() {
    result.values[0] = textureLod(sampler2D(map, filtering), vec2(0.6, 0.5), 0).x;
    result.values[1] = textureLod(sampler2D(map, filtering), vec2(1.4, 0.5), 0).x;
}
