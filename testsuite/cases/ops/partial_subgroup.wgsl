// A workgroup that is smaller than a subgroup elects, counts and sums only the invocations that it has.
// dst: 1 0 0 3 6 7

enable subgroups;

@group(0) @binding(1) var<storage, read_write> dst: array<u32>;

@compute @workgroup_size(3)
fn main(@builtin(subgroup_invocation_id) lane: u32) {
    dst[lane] = u32(subgroupElect());
    let totals = vec3u(subgroupAdd(1u), subgroupAdd(lane + 1u), subgroupBallot(true).x);
    dst[3u + lane] = totals[lane];
}
