// A struct and one that only wraps it take the same JSON, and can be swapped. A sampler's settings are not swapped.
// RUN: for d in cpu vulkan; do krun %s --device $d --bind 'pair={"a":1,"b":2}' --bind 'wrapped={"a":3,"b":4}' --bind 'blocky=[[0,8]]' --bind 'soft=[[0,16]]' --sampler blocky=nearest --launch main --swap pair,wrapped --swap blocky,soft --launch main --show pair.b --show wrapped; done
#version 450

struct Two { float a; float b; };

layout(local_size_x = 1) in;
layout(binding = 0) buffer Pair { float a; float b; } pair;
layout(binding = 1) buffer Wrapped { Two two; } wrapped;
layout(binding = 2) uniform sampler2D blocky;
layout(binding = 3) uniform sampler2D soft;

void main() {
    wrapped.two.a = textureLod(blocky, vec2(0.625, 0.5), 0).r;
    pair.a = pair.b;
    wrapped.two.b += textureLod(soft, vec2(0.625, 0.5), 0).r;
}
