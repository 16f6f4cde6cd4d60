// Buffers of no type, viewed as structs, matrices and arrays, also through parameters. Word i of `src` holds i.
// src: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
// dst: 64 16 5 6 3 18 9 10 1065353216 1073741824 22 4

struct Record { id: u32, pair: vec2u, rest: array<u32> }

@group(0) @binding(0) var<storage, read> src: buffer<64>;
@group(0) @binding(1) var<storage, read_write> dst: buffer;
var<workgroup> scratch: buffer<32>;

fn size(p: ptr<storage, buffer>) -> u32 { return bufferLength(p); }
fn size_of_start(p: ptr<storage, buffer<16>>) -> u32 { return size(p); }

fn sum(p: ptr<storage, array<u32>>) -> u32 {
    var total = 0u;
    for (var i = 0u; i < arrayLength(p); i++) { total += p[i]; }
    return total;
}

@compute @workgroup_size(1)
fn main() {
    let out = bufferView<array<u32>>(&dst, 0);
    let one = *bufferView<u32>(&src, 4);
    out[0] = size(&src);
    out[1] = size_of_start(&src);
    // An offset that is known only at run time is rounded down to its alignment, and a size to whole elements.
    out[2] = *bufferView<u32>(&src, 22 * one);
    let record = bufferArrayView<Record>(&src, 16, 30 * one);
    out[3] = record.pair.x;
    out[4] = arrayLength(&record.rest);
    out[5] = sum(bufferArrayView<array<u32>>(&src, 20, 12));
    *bufferView<array<u32, 2>>(&dst, 24) = *bufferView<array<u32, 2>>(&src, 36);
    *bufferView<mat2x2f>(&scratch, 16) = mat2x2(0, 0, 2, 1);
    bufferView<vec2f>(&dst, 32).yx = bufferView<vec4f>(&scratch, 16).zw;
    out[10] = 20;
    out[10] += 2;
    out[11] = arrayLength(bufferView<array<vec2u>>(&scratch, 0));
}
