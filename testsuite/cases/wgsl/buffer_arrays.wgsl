// Arrays of buffers, with an index that differs between invocations. Each buffer has a length of its own, and a write
// past it, or past the array, is dropped.
// args: --bind lists[0]={"scale":1,"items":[1]} --bind lists[1]={"scale":10,"items":[2,3,4]}
// args: --bind tints[0]={"add":[5,6]} --bind tints[1]={"add":[7,8]}
// args: --bind turns[0]={"by":[[1,2],[3,4]]} --bind turns[1]={"by":[[5,6],[7,8]]}
// args: --bind sums[0]={"total":0,"items":[0]} --bind sums[1]={"total":0,"items":[0,0,0]}
// args: --bounds safe
// dst: 1 3 1 3  1 30 0 0  6 8 6 8  3 7 3 7
// show: sums[0] {"total":1,"items":[9]}
// show: sums[1] {"total":2,"items":[0,9,0]}
// merge: 2
// refused: hlsl E0766 an array of buffers has no length
// refused: wgsl E0734 an array of buffers has no length
// refused: ptx E0784 an array of buffers has no length
struct List { scale: u32, items: array<u32> }
struct Tint { add: vec2u }
// It does not obey std140.
struct Turn { by: mat2x2f }
struct Sum { total: atomic<u32>, items: array<u32> }

@group(0) @binding(0) var<storage> lists: binding_array<List>;
@group(0) @binding(1) var<uniform> tints: binding_array<Tint, 2>;
@group(0) @binding(2) var<uniform> turns: binding_array<Turn>;
@group(0) @binding(3) var<storage, read_write> sums: binding_array<Sum, 2>;
@group(0) @binding(4) var<storage, read_write> dst: array<u32>;

fn scaled(list: ptr<storage, List>, at: u32) -> u32 {
    return list.scale * list.items[at];
}

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    let which = i % 2;
    dst[i] = arrayLength(&lists[which].items);
    dst[4 + i] = scaled(&lists[which], i);
    let tint = tints[which];
    dst[8 + i] = tint.add.y;
    dst[12 + i] = u32(turns[which].by[1].x);

    atomicAdd(&sums[i].total, i + 1);
    sums[i].items[i] = 9;
    // The length of one buffer says nothing of another's.
    if i == 2 && i < arrayLength(&sums[1].items) {
        sums[0].items[i] = 8;
    }
}
