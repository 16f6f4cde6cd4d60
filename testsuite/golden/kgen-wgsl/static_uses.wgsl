// Each entry point names the resources that the source does, so that WebGPU's automatic layout is the same.
// RUN: for level in 0 2; do kiln -O$level %s -o %t/$level.wgsl --reflect %t/$level.json; grep '^fn \(main\|other\)\|_ =' %t/$level.wgsl; done
// RUN: cd %t && tint-check --pipelines 0.wgsl 2.wgsl
@group(0) @binding(0) var<storage, read_write> total: u32;
@group(0) @binding(1) var<storage> phony: u32;
@group(0) @binding(2) var<uniform> dead: vec4u;
@group(0) @binding(3) var in_callee: texture_2d<f32>;
@group(0) @binding(4) var filtering: sampler;
@group(0) @binding(5) var<storage> after_return: u32;
@group(0) @binding(6) var<storage> skipped: u32;
@group(0) @binding(7) var<storage> never: u32;
@group(0) @binding(8) var sized: texture_storage_2d<rgba8unorm, read_write>;

fn idle() {
    let texel = textureSampleLevel(in_callee, filtering, vec2f(), 0.0);
}

@compute @workgroup_size(1)
fn main() {
    _ = phony;
    if false {
        total = dead.x;
        idle();
    }
    total = 1 + u32(false && skipped > 0);
    return;
    total = after_return;
}

@compute @workgroup_size(1)
fn other() {
    _ = textureDimensions(sized);
}
