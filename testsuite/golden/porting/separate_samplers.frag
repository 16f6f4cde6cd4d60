// Separate samplers, layers and an array of textures. Only its use says that `comparing` compares.
// RUN: ./compare.sh %t %s --bind layers=faces.png --bind 'tiles[0]=pattern.png' --bind 'tiles[1]=faces.png' --bind 'depths=[[0.1,0.9],[0.6,0.3]]'
#version 450
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler plain;
layout(binding = 1) uniform samplerShadow comparing;
layout(binding = 2) uniform texture2DArray layers;
layout(binding = 3) uniform texture2D depths;
layout(binding = 4) uniform texture2D tiles[2];

float extent(texture2D map) {
    return float(textureSize(sampler2D(map, plain), 0).x);
}

void main() {
    color.r = texture(sampler2DArray(layers, plain), vec3(uv, uv.x * 7.3 - 1.1)).g;
    color.g = texture(sampler2DShadow(depths, comparing), vec3(uv, 0.5)) * extent(tiles[1]) / extent(tiles[0]) * 1.5;
    color.b = 0.5 * (texture(sampler2D(tiles[0], plain), uv).b + textureGather(sampler2D(tiles[1], plain), uv, 2).w);
    color.a = 1;
}
