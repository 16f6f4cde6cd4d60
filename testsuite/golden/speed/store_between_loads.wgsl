// The second load is the first one's neighbour, but must see the store in between. No other pass forwards that store.
// RUN: krun %s --passes promote_variables,vectorize_accesses --bind words=[1,2,3,4] --show words
@group(0) @binding(0) var<storage, read_write> words: array<u32, 4>;

@compute @workgroup_size(1)
fn main() {
    words[1] = words[0];
    words[3] = words[1];
}
