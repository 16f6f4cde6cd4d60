// An override without a default needs a value only if an entry point that runs uses it, however indirectly.
// RUN: for d in cpu vulkan webgpu; do krun %s --device $d --launch plain --bind values=zeros:1 --bind other=3 --show values; done
// RUN: krun %s --launch scaled -D gain=3 --bind values=zeros:1 --show values
// RUN: for e in scaled tiled wide seeded; do krun %s --launch $e --bind values=zeros:1 --message-format short; done

override gain: u32;
override tile: u32;
override width: u32;
override seed: u32;
override twice = gain * 2;

@group(0) @binding(0) var<storage, read_write> values: array<u32>;
@group(0) @binding(1) var<uniform> other: u32;
var<workgroup> shared_values: array<u32, tile>;
var<private> state = seed + 1;

fn factor() -> u32 { return twice; }

@compute @workgroup_size(1) fn plain() { values[0] = 7; }
@compute @workgroup_size(1) fn scaled() { values[0] = factor(); }
@compute @workgroup_size(1) fn tiled() { values[0] = shared_values[0] + other; }
@compute @workgroup_size(width) fn wide() {}
@compute @workgroup_size(1) fn seeded() { values[0] = state; }
