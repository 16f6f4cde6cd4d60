// A wide store takes its values straight from a wide load, and the alignment of both is tested.
// src: 4 2 30 40 50 60 70 80
// dst: 0 0 50 60 70 80 0 0
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let source = src[0];
    let place = src[1];
    let a = src[source];
    let b = src[source + 1u];
    let c = src[source + 2u];
    let d = src[source + 3u];
    dst[place] = a;
    dst[place + 1u] = b;
    dst[place + 2u] = c;
    dst[place + 3u] = d;
}
