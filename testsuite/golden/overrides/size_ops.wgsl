// Each integer op may lie between an override and a size in SPIR-V, and keeps its meaning at the edges. The workgroup's
// invocations count themselves, so each result is that of the specialised size.
// RUN: ./set-late.sh %t %s vulkan 1 '' '-D op=1' '-D op=2' '-D op=3' '-D op=4' '-D op=5' '-D op=6' '-D op=7' '-D b=0' '-D op=1 -D b=0' '-D op=1 -D a=-2147483648 -D b=-1'

@id(0) override op = 0u;
@id(1) override a = -17;
@id(2) override b = 5;

@group(0) @binding(0) var<storage, read_write> dst: array<atomic<u32>>;

@compute @workgroup_size(40 + select(
    select(select(a / b, a % b, op == 1), select(abs(a), sign(a) + clamp(a, -9, b), op == 3), op >= 2),
    select(
        select(dot(vec2(a, b), vec2(1, 2)), (vec3(a, b, 1).yzx * 2).x, op == 5),
        select(i32(any(vec2(a, b) > vec2(4))), i32(u64(u32(a)) >> 30u) + i32(i64(a) >> 40u), op == 7),
        op >= 6,
    ),
    op >= 4,
))
fn main() {
    atomicAdd(&dst[0], 1);
}
