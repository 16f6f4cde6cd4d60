// Past WebGPU's default limits; push constants in both forms; overrides that stay.
// RUN: kparse %s | kgen-wgsl 2>&1 >/dev/null | grep '^warning'
// RUN: kparse %s | kgen-wgsl --push-constants immediate --validate 2>/dev/null | tee %t/a.wgsl && cd %t && tint-check a.wgsl
// RUN: kparse %s | kgen-wgsl --aux-binding 4 2>&1 | grep '^error'
// RUN: sed 's/shift: vec4f }/shift: vec4f, more: array<f32, 20000> }/' %s | kparse --lang wgsl | kgen-wgsl --push-constants immediate 2>&1 | grep '^error'
@id(3) override rows = 4u;
override gain: f32;

struct Pushed { turn: mat4x4f, shift: vec4f }

var<immediate> pushed: Pushed;
@group(0) @binding(5) var<storage, read_write> points: array<vec4f>;
@group(4) @binding(1000) var<uniform> tint: vec4f;
var<workgroup> tile: array<vec4f, 2048>;
var<workgroup> margin: array<vec4f, rows * 2u>;

@compute @workgroup_size(rows, 1, 128)
fn main(@builtin(local_invocation_index) i: u32) {
    tile[i] = pushed.turn * points[i] + pushed.shift;
    margin[i % rows] = tint * (gain * 2.0);
    workgroupBarrier();
    points[i] = tile[0] + margin[0];
}
