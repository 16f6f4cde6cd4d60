// Built-in functions, conditions and indices in override expressions.
// args: -D Scale=3.5
// src: 0
// dst: 8 50 1 30

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

override Scale = 1.0;
override Size = 1u << u32(modf(Scale).whole);
override IsLarge = Scale > 3 && Size != 0;
var<workgroup> tile: array<u32, max(Size, 2)>;
var<private> start = vec2(mix(0, 100, fract(Scale)), array(10.0, 20, 30)[u32(Scale) - 1]);

@compute @workgroup_size(1)
fn main() {
    tile[Size - 1] = Size;
    dst[0] = tile[7 + src[0]];
    dst[1] = u32(start.x);
    dst[2] = u32(IsLarge);
    dst[3] = u32(start.y);
}
