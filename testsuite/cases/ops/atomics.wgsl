// Each atomic op on signed and unsigned edge values, in storage and in workgroup memory.
// args: --bind cell=0
// src: 4294967295 2147483648 5
// dst: 4294967295 4 2147483652 5 2147483648 0 5 4294967290 2147483648 0 2147483648 1 5 2147483648 5 2147483643 5

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> signed_cell: atomic<i32>;
var<workgroup> settled: u32;
@group(0) @binding(2) var<storage, read_write> cell: atomic<u32>;

@compute @workgroup_size(1)
fn main() {
    let ones = src[0];
    let top = src[1];
    let five = src[2];
    atomicStore(&cell, ones);
    dst[0] = atomicAdd(&cell, five);
    dst[1] = atomicSub(&cell, top);
    dst[2] = atomicMin(&cell, five);
    dst[3] = atomicMax(&cell, top);
    dst[4] = atomicAnd(&cell, five);
    dst[5] = atomicOr(&cell, five);
    dst[6] = atomicXor(&cell, ones);
    dst[7] = atomicExchange(&cell, top);
    let missed = atomicCompareExchangeWeak(&cell, five, 1u);
    dst[8] = missed.old_value;
    dst[9] = u32(missed.exchanged);
    let hit = atomicCompareExchangeWeak(&cell, top, five);
    dst[10] = hit.old_value;
    dst[11] = u32(hit.exchanged);
    dst[12] = atomicLoad(&cell);

    atomicMin(&signed_cell, i32(top));
    dst[13] = u32(atomicMax(&signed_cell, i32(five)));
    dst[14] = u32(atomicExchange(&signed_cell, i32(top)));
    atomicSub(&signed_cell, i32(five));
    dst[15] = u32(atomicLoad(&signed_cell));
    settled = five;
    dst[16] = workgroupUniformLoad(&settled);
}
