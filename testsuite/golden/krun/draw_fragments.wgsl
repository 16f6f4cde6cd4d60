// What a fragment stage decides about its fragment. Each line is one draw on each device.
// RUN: echo 'for d in cpu vulkan webgpu opengl; do krun %s --device $d --draw 4x1 --bind count=0 --bind marks=zeros:4x1 --bind "levels={\"levels\":[[[0,0,0,0]],[[1,1]],[[2]]]}" --texture levels=r16float "$@"; done | sort | uniq -c' > %t/draw
// Depth is clamped, and tested as written. A masked or discarded fragment leaves both targets alone.
// RUN: bash %t/draw --fragment-entry own_depth --depth-test --show color --show depth
// RUN: bash %t/draw --fragment-entry masked --show color --show depth
// Hidden fragments still write buffers, but helpers and what has been discarded do not.
// RUN: bash %t/draw --fragment-entry counted --draw 3x3 --instance-count 2 --depth-test --show count
// RUN: bash %t/draw --fragment-entry marked --show marks
// A pixel crosses 2 texels, which is level 1, also beside a pixel that has taken another branch.
// RUN: bash %t/draw --fragment-entry sampled --texture color=r16float --show color
// RUN: bash %t/draw --fragment-entry signed --clear=-7,0,0,0 --blend --texture 1=rgba16float --show 0 --show 1

@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
@group(0) @binding(1) var marks: texture_storage_2d<r32uint, write>;
@group(0) @binding(2) var levels: texture_2d<f32>;
@group(0) @binding(3) var filtered: sampler;

struct Deep { @location(0) color: u32, @builtin(frag_depth) depth: f32 }
struct Masked { @location(0) color: u32, @builtin(sample_mask) mask: u32 }
struct Two { @location(0) whole: i32, @location(1) blended: vec4f }

@fragment
fn own_depth(@builtin(position) at: vec4f) -> Deep {
    return Deep(7, at.x - 1.25);
}

@fragment
fn masked(@builtin(position) at: vec4f, @builtin(sample_mask) mask: u32) -> Masked {
    if at.x > 3 { discard; }
    return Masked(mask + 4, u32(at.x));
}

@fragment
fn counted(@builtin(position) at: vec4f) -> @location(0) f32 {
    if all(at.xy == vec2(1.5)) { discard; }
    atomicAdd(&count, 1);
    return dpdx(at.x);
}

@fragment
fn marked(@builtin(position) at: vec4f) -> @location(0) f32 {
    if at.x == 1.5 { discard; }
    textureStore(marks, vec2u(at.xy), vec4(u32(dpdx(at.x * at.x))));
    return 0;
}

@fragment @diagnostic(off, derivative_uniformity)
fn sampled(@location(0) uv: vec2f) -> @location(0) f32 {
    let at = vec2(uv.x * 2, 0);
    if uv.x < 0.25 { return textureSample(levels, filtered, at).x; }
    return textureSampleBias(levels, filtered, at, 0.5).x;
}

@fragment
fn signed(@builtin(position) at: vec4f) -> Two {
    if at.x > 2 { discard; }
    return Two(-i32(at.x) - 1, vec4(9, 2, -2, 0.25));
}
