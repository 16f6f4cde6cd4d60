// A specialisation constant gives a sample's offset, which must be a constant.
// args: -D Step=2 --bind image=[[0.0,0.25,1.0,0.5]] --sampler image=nearest
// dst: 100
#version 450
layout(local_size_x = 1) in;
layout(constant_id = 0) const int Step = 1;
layout(binding = 0) uniform sampler2D image;
layout(std430, binding = 1) buffer Dst { uint dst[]; };
void main() { dst[0] = uint(100 * textureLodOffset(image, vec2(0.125, 0.5), 0, ivec2(Step, 0)).x); }
