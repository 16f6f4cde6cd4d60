// Code spells `abs` out for the sake of drivers. A declaration does not, so `Offset` can still be set.
// RUN: kparse %s | kgen-wgsl --validate
override Offset = -3;
var<workgroup> tile: array<i32, abs(Offset)>;
@group(0) @binding(0) var<storage, read_write> value: i32;

@compute @workgroup_size(1)
fn main() {
    tile[0] = value;
    value = abs(tile[0]);
}
