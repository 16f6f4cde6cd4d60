// No test can run MSL, so this shows its padding and its guards.
// RUN: kiln %s --emit msl
struct Data {
    a: f32,
    @align(16) b: i32,
    packed: vec3u,
    shift: u32,
    wide: vec3<u64>,
    after: u64,
    list: array<i32>,
}

@group(0) @binding(0) var<storage, read_write> data: Data;
@group(0) @binding(1) var image: texture_2d<i32>;
var<workgroup> tile: array<i32, 4>;

@compute @workgroup_size(4)
fn main() {
    tile[data.b] = i32(data.a) / data.b;
    data.list[data.packed.z] = (tile[data.shift] << data.shift) + textureLoad(image, data.packed.xy, 0).x;
}
