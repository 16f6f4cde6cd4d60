// A write through a view that does not fit, or past the end of one that does, lands nowhere.
// src: 1
// dst: 0 5 0 0
// args: --bounds safe
// skip: webgpu WGSL that goes to WGSL keeps the browser's own guards

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: buffer;

@compute @workgroup_size(1)
fn main() {
    let second = bufferArrayView<array<u32>>(&dst, 4, 4);
    second[0] = 5;
    second[src[0]] = 6;
    second[src[0] << 30] = 7;
    bufferView<array<u32, 2>>(&dst, 12 * src[0])[0] = 8;
}
