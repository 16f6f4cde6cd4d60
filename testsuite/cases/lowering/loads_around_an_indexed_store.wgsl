// A store through an index reaches the place that a constant index names: a load before it keeps the old value, and a
// load after it gets the new one.
// args: --bounds unchecked
// src: 1 0 3 4
// dst: 3 4  3 4  3 4  3  3  4  3 4 0 0 0 0 0
struct Pair { first: u32, second: u32 }

@group(0) @binding(0) var<storage> src: array<u32, 4>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> grid: array<array<u32, 2>, 2>;
var<workgroup> shared_pairs: array<Pair, 2>;
var<workgroup> vectors: array<vec2u, 2>;

@compute @workgroup_size(1)
fn main() {
    let one = src[0] % 2;
    let zero = src[1] % 2;
    let old = src[2];
    let later = src[3];
    var pairs: array<Pair, 2>;
    pairs[one].first = old;
    grid[one][one] = old;
    shared_pairs[one].first = old;
    vectors[one].x = old;
    dst[8 * one] = old;
    if old == 0 { dst[15] = 1; }

    dst[0] = pairs[1].first;
    pairs[one].first = later;
    dst[1] = pairs[1].first;
    dst[2] = grid[1][1];
    grid[one][one] = later;
    dst[3] = grid[1][1];
    dst[4] = shared_pairs[1].first;
    shared_pairs[one].first = later;
    dst[5] = shared_pairs[1].first;

    let lane = vectors[1].x;
    vectors[one][zero] = later;
    let element = dst[8];
    dst[8 * one] = later;
    if later > 0 {
        dst[6] = lane;
        dst[7] = element;
    }

    var own_vectors: array<vec2u, 2>;
    own_vectors[1][one] = old;
    dst[9] = own_vectors[one].y;
    own_vectors[one][one] = later;
    dst[10] = own_vectors[1].y;
}
