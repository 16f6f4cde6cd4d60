// Built-in functions that give structs, or that the IR has for vectors only; overrides and their expressions.
// src: 3 200
// dst: 75 7 75 34 0xff05807f 0x0100c8ff 30 9 1070 180
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

override Width: u32 = 2u;
override Count = Width * 2u + 1u;
override IsWide = Count > 4u && Width != 0u;

struct Shared { plain: u32, slots: array<atomic<u32>, 2> }
struct Flags { first: bool, number: u32, second: bool }

var<workgroup> tile: array<u32, Count + 1u>;
var<workgroup> state: Shared;
var<private> start = vec2(Count, Width).yx * 10u;

@compute @workgroup_size(Width - 1u)
fn main() {
    let three = f32(src[0]);
    let split = frexp(vec2(three * 4.0, -three / 32.0));
    dst[0] = u32(split.fract.x * 100.0);
    dst[1] = u32(split.exp.x - split.exp.y);
    let parts = modf(-three - 0.25);
    dst[2] = u32(parts.whole * parts.fract * 100.0);
    dst[3] = u32(length(-three) + distance(three, 10.0) + mix(vec2(0.0), vec2(4.0, 8.0), three).y);
    dst[4] = pack4xI8Clamp(vec4(i32(src[1]), -i32(src[1]), 5, -1));
    dst[5] = pack4xU8Clamp(vec4(src[1] * 2u, src[1], 0u, 1u));

    atomicStore(&state.slots[1], src[0]);
    let missed = atomicCompareExchangeWeak(&state.slots[1], 4u, 9u);
    dst[6] = missed.old_value * 10u + u32(missed.exchanged);
    while !atomicCompareExchangeWeak(&state.slots[1], 3u, 9u).exchanged {}
    dst[7] = atomicLoad(&state.slots[1]) + atomicLoad(&state.slots[0]) + state.plain;

    tile[Count] = start.x + start.y;
    dst[8] = tile[src[0] + 2u] + tile[src[0]] + select(0u, 1000u, IsWide);
    var flags = array(Flags(false, 7u, true), Flags(true, 8u, false));
    let picked = flags[src[0] - 2u];
    dst[9] = u32(picked.first) * 100u + picked.number * 10u + u32(picked.second);
}
