// Swizzles as places: of each other, through a pointer, indexed, in a loop's header, and beside a member of their name.
// src: 1
// dst: 1 20 10 4 11 22 55 7 6 3 5

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

struct Pair { xy: u32 }

fn nudge(p: ptr<function, vec4u>) { p.yx += vec2(2, 10); }

@compute @workgroup_size(1)
fn main() {
    var v = vec4u(1, 2, 3, 4);
    v.wzy.yz = vec2(10, 20);
    for (var i = 0u; i < 4; i++) { dst[i] = v[i]; }
    nudge(&v);
    dst[4] = v.x;
    dst[5] = v.y;
    v.zw[src[0]] = 55;
    dst[6] = v.w;
    var pair = Pair(1);
    pair.xy = 7;
    dst[7] = pair.xy;
    var counts = vec2u();
    for (; counts.y < 3; counts.yx += vec2(1, 2)) {}
    dst[8] = counts.x;
    dst[9] = counts.y;
    dst[10] = u32(i32(src[0])--4);
}
