// OpenGL finds each member where the source has it, and a draw reads the bound values, in every version. 330 and 300es
// hold the storage buffers in uniform blocks.
// RUN: kiln %s --emit glsl | sed '/^layout(location/,$d'
// RUN: cd %t && for version in 330 430 450 300es 310es; do kiln "$OLDPWD"/%s --emit glsl --glsl-version $version -o $version --reflect $version.json; done && gl-check 330 430 450 300es 310es
// RUN: for device in cpu 'opengl --glsl-version '{330,450,300es,310es}; do krun %s --device $device --draw 1x1 --texture color=rgba32float --show color --bind 'gaps={"a":1,"b":2,"m":[[3,4],[5,6]],"inner":[{"x":7,"y":8},{"x":9,"y":10}],"z":11}' --bind 'list={"first":2,"items":[[1,2,3],[4,5,6],[7,8,9]]}' --bind 'weights=[0.5,1.5,2.5]'; done
// RUN: kiln %s --emit glsl --glsl-version 300es --uniform-block-bytes 64 --reflect /dev/fd/3 3>&1 >/dev/null | grep -A4 '"name": "\(List_block\|list_length\)"' | grep -v space
// RUN: krun %s --device opengl --glsl-version 300es --uniform-block-bytes 32 --draw 1x1 --show color --bind gaps=zeros:1 --bind list=zeros:3 --bind weights=zeros:1
struct Inner { x: f32, @size(28) y: f32 }
struct Gaps { a: f32, @align(32) b: f32, m: mat2x2f, @align(16) inner: array<Inner, 2>, z: f32 }
struct List { first: u32, items: array<vec3f> }
@group(0) @binding(0) var<uniform> gaps: Gaps;
@group(0) @binding(1) var<storage> list: List;
@group(0) @binding(2) var<storage> weights: array<f32>;

@fragment fn main() -> @location(0) vec4f {
    let i = list.first;
    let from_gaps = gaps.a + gaps.b * 10.0 + gaps.m[i - 1].x * 100.0 + gaps.z * 1000.0;
    return vec4f(from_gaps, gaps.inner[i - 1].y, list.items[i].y + weights[i], f32(arrayLength(&list.items)));
}
