// A constant index that strays, in a term of a sum that takes something off.
// args: --bounds safe
// src: 1073741824
// dst: 1
#version 450
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Src { float two; } src;
layout(std430, binding = 1) buffer Dst { uint dst[]; };

float first_of(int column) {
    vec2 both = vec2(src.two), columns[2] = vec2[](both, both.yx);
    mat2 whole = mat2(both, both);
    vec2 swapped = both.yx;
    return (whole[column].x + columns[column].y + swapped[column]) - 1.0;
}

void main() {
    // A stray read gives zero or an element.
    float sum = first_of(3);
    dst[0] = uint(sum >= -1.0 && sum <= 5.0);
}
