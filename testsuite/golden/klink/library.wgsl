override gain: f32 = 1.0;
@id(7) override steps: u32 = 4;

@group(0) @binding(0) var<storage, read_write> counter: u32;

struct Pair {
    first: f32,
    second: f32,
}

fn twice(x: f32) -> f32 {
    return 2.0 * x * gain;
}

fn count() -> u32 {
    counter += steps;
    return counter;
}

fn sum(pair: Pair) -> f32 {
    return pair.first + pair.second;
}
