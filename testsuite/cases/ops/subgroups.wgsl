// Each subgroup op against a formula in the lane's number. Every word counts the invocations that agree.
// subgroup-sizes: 4 8 32
// src: 3
// dst: 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64 64

enable subgroups;

@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;

fn agree(slot: u32, holds: bool) {
    atomicAdd(&dst[slot], u32(holds));
}

@compute @workgroup_size(64)
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32) {
    let three = src[0];
    let falling = -i32(lane);
    let pair = vec2f(f32(lane), 0.5);

    agree(0u, subgroupElect() == (lane == 0u));
    agree(1u, subgroupAll(lane < size) & !subgroupAll(lane != three));
    agree(2u, subgroupAny(lane == three) & !subgroupAny(lane == size));
    agree(3u, all(subgroupBallot(lane == 1u || lane == three) == vec4u(10u, 0u, 0u, 0u)));
    agree(4u, all(subgroupAdd(pair) == vec2f(f32(size * (size - 1u) / 2u), f32(size) / 2.0)));
    agree(5u, subgroupAdd(0xffffffffu - three + 3u) == 0u - size);
    agree(6u, subgroupMul(select(1, -2, lane < three)) == -8);
    agree(7u, (subgroupMin(falling) == 1 - i32(size)) & (subgroupMin(u32(falling)) == 0u));
    agree(8u, (subgroupMax(falling) == 0) & (subgroupMax(u32(falling)) == 0xffffffffu) & (subgroupMax(pair.x) == f32(size - 1u)));
    agree(9u, (subgroupAnd(~lane) == ~(size - 1u)) & (subgroupOr(lane) == size - 1u) & (subgroupXor(u32(lane < three)) == 1u));
    agree(10u, (subgroupInclusiveAdd(three) == 3u * lane + 3u) & (subgroupExclusiveAdd(pair.y) == f32(lane) / 2.0));
    let factor = select(1.0, 2.0, lane < three);
    agree(11u, (subgroupInclusiveMul(factor) == f32(2u << min(lane, 2u))) & (subgroupExclusiveMul(factor) == f32(1u << min(lane, 3u))));
    agree(12u, subgroupBroadcast(falling, 2u) == -2);
    agree(13u, all(subgroupShuffle(pair, size - 1u - lane) == vec2f(f32(size - 1u - lane), 0.5)));
    agree(14u, subgroupShuffleXor(lane, three) == (lane ^ 3u));
    agree(15u, (subgroupShuffleUp(falling, three) == falling + 3) | (lane < 3u));
    agree(16u, (subgroupShuffleDown(falling, three) == falling - 3) | (lane + 3u >= size));
    agree(17u, quadBroadcast(lane, 2u) == (lane & ~3u) + 2u);
    agree(18u, quadSwapX(lane) == (lane ^ 1u));
    agree(19u, quadSwapY(pair).x == f32(lane ^ 2u));
    agree(20u, quadSwapDiagonal(lane) == (lane ^ 3u));

    // Only the invocations that get here take part.
    var first = 1u;
    if lane % 2u == 1u {
        first = subgroupBroadcastFirst(lane) + subgroupAdd(1u) - size / 2u;
    }
    agree(21u, first == 1u);
}
