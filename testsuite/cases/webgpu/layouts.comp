// Layouts that WGSL has no type for. The host places the data by the source's offsets, so a wrong one shows.
// args: --bind wide={"weights":[1,2,3],"spin":[[4,5],[6,7]],"on":1,"pairs":[[8,9],[10,11]]}
// args: --bind tight={"a":1,"v":[2,3,4],"m":[[1,2,3],[4,5,6],[7,8,9]],"points":[[1,2,3],[4,5,6]],"flags":[0,1]}
// args: --bind small={"first":{"x":3},"after":4,"list":[5,6,7],"skewed":[8,9,10]}
// args: --bind large=zeros:1 --bind large.cells[70]=[41,42,43] --bind large.lead=40 --bind copied=zeros:1
// args: --bind pushed={"scale":2,"steps":[30,31,32]}
// src: 1 70
// dst: 2 6 7 1 11 6 10 7 42 40 62
// show: tight {"a":1,"v":[2,30,4],"m":[[1,2,3],[8,10,12],[7,8,9]],"points":[[4,5,6],[4,5,6]],"flags":[1,1]}
// show: copied {"rows":[0,1,2,3,4,5,6,7,8,9],"spin":[[4,5],[6,7]]}
#version 450
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 1) in;

struct Single { float x; };

layout(binding = 0) readonly buffer Source { uint src[]; };
layout(binding = 1) buffer Destination { uint dst[]; };
layout(std140, binding = 2) uniform Wide { float weights[3]; mat2 spin; bool on; vec2 pairs[2]; } wide;
layout(scalar, binding = 3) buffer Tight { float a; vec3 v; mat3 m; vec3 points[2]; bool flags[2]; } tight;
layout(scalar, binding = 4) uniform Small { Single first; float after; float list[3]; vec3 skewed; } small;
layout(scalar, binding = 5) uniform Large { float lead; vec3 cells[80]; } large;
layout(std140, binding = 6) buffer Copied { float rows[10]; mat2 spin; } copied;
layout(push_constant) uniform Pushed { layout(offset = 20) float scale; float steps[3]; } pushed;

void main() {
    uint i = src[0];
    dst[0] = uint(wide.weights[i]);
    dst[1] = uint(wide.spin[i].x);
    dst[2] = uint((wide.spin * vec2(0, 1)).y);
    dst[3] = uint(wide.on);
    dst[4] = uint(wide.pairs[i].y);
    dst[5] = uint(small.list[i]);
    dst[6] = uint(small.skewed[i + 1]);
    dst[7] = uint(small.first.x + small.after);
    dst[8] = uint(large.cells[src[1]][i]);
    dst[9] = uint(large.lead);
    dst[10] = uint(pushed.scale * pushed.steps[i]);

    tight.v[i] *= 10;
    tight.m[i] *= 2;
    tight.points[0] = tight.points[i];
    tight.flags[0] = tight.flags[i];

    float rows[10];
    for (uint row = 0; row < 9 + i; row++) rows[row] = row;
    copied.rows = rows;
    copied.spin = wide.spin;
}
