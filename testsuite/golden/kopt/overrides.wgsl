// PTX has no overrides, so each takes its value: in code, in an array's length and in the workgroup's size.
// RUN: kparse %s | kresolve -D width=8 | kgen-ptx | grep -o 'reqntid.*\|\[[0-9]*\];'
// RUN: kparse %s | kgen-ptx
// RUN: sed 's/width: u32;/width = 0u;/' %s | kparse --lang wgsl | kgen-ptx --message-format short
override width: u32;
override cells = 2 * width;

@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<u32, cells>;

@compute @workgroup_size(width)
fn main(@builtin(local_invocation_index) lane: u32) {
    tile[lane] = cells;
    workgroupBarrier();
    dst[lane] = tile[dst[lane]];
}
