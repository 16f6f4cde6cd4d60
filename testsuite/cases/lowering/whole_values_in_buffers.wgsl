// Large arrays and padded structs are copied whole, and a uniform buffer need not obey std140.
// args: --bind tight={"scale":2,"turn":[[1,2],[3,4]],"halves":[5,6,7],"more":[[[8,9],[10,11]],[[12,13],[14,15]]]} --bind items=zeros:2
// src: 1 69
// dst: 2 3 7 14 13 69 138 1 2 3 4
// refused: glsl E0766 f16

enable f16;

struct Tight { scale: u32, turn: mat2x2f, halves: vec3h, @align(16) more: array<mat2x2f, 2> }
struct Item { lanes: vec3u, next: u32, many: array<vec2u, 70> }

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@group(0) @binding(2) var<uniform> tight: Tight;
@group(0) @binding(3) var<storage, read_write> items: array<Item>;

@compute @workgroup_size(1)
fn main() {
    let one = src[0];
    let whole = tight;
    dst[0] = whole.scale;
    dst[1] = u32(tight.turn[one].x);
    dst[2] = u32(tight.halves[one + 1u]);
    dst[3] = u32(tight.more[one][one][0]);
    dst[4] = u32(whole.more[one][0][one]);

    var item: Item;
    for (var i = 0u; i < 70u; i++) { item.many[i] = vec2u(i, 2u * i); }
    item.next = 4u;
    items[0] = item;
    items[0].lanes = vec3u(1u, 2u, 3u);
    items[one] = items[0];
    let copy = items[1];
    dst[5] = copy.many[src[1]].x;
    dst[6] = items[1].many[src[1]].y;
    dst[7] = copy.lanes.x;
    dst[8] = copy.lanes.y;
    dst[9] = copy.lanes.z;
    dst[10] = copy.next;
}
