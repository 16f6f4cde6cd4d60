// A load just after a store that was dropped gives zero or an element, and never what the store held.
// args: --bounds safe --bind open=[1,1]
// src: 2 77
// dst: 1 1 77

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var<storage, read_write> open: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let stray = src[0];
    let value = src[1];
    var local = array(1u, 1u);
    local[stray] = value;
    let from_local = local[stray];
    open[stray] = value;
    let from_buffer = open[stray];
    open[stray - 1u] = value;
    dst[2] = open[stray - 1u];
    dst[0] = u32(from_local <= 1u);
    dst[1] = u32(from_buffer <= 1u);
}
