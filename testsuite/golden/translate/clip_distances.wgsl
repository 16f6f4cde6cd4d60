// HLSL takes clip distances in two scalars or vectors, after the position. MSL keeps the array.
// RUN: kiln %s -o %t/a.hlsl && sed -n '/^#define/p; /^struct VertexOutput/,/}/p' %t/a.hlsl
// RUN: cd %t && for entry in two six; do glslang -D -V -S vert -e $entry a.hlsl; done && slangc a.hlsl -target spirv -O0 -stage vertex -entry two -o a.spv
// RUN: kiln %s --emit msl | grep clip_distance
enable clip_distances;

struct Two { @builtin(clip_distances) clip: array<f32, 2>, @builtin(position) at: vec4f }
struct Six { @builtin(clip_distances) clip: array<f32, 6>, @builtin(position) at: vec4f, @location(0) shade: f32 }

@vertex
fn two(@location(0) at: vec4f) -> Two {
    return Two(array(at.x, at.y), at);
}

@vertex
fn six(@location(0) at: vec4f) -> Six {
    var out: Six;
    out.clip[5] = at.x;
    return out;
}
