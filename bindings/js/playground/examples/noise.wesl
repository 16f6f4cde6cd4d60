override Octaves = 5u;

fn random(cell: vec2i) -> f32 {
    var bits = u32(cell.x) * 0x9e3779b1 + u32(cell.y) * 0x7feb352d;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6b;
    return f32((bits ^ (bits >> 13)) >> 8) / 16777216;
}

fn value(at: vec2f) -> f32 {
    let cell = vec2i(floor(at));
    let t = smoothstep(vec2(0), vec2(1), fract(at));
    let top = mix(random(cell), random(cell + vec2(1, 0)), t.x);
    let bottom = mix(random(cell + vec2(0, 1)), random(cell + 1), t.x);
    return mix(top, bottom, t.y);
}

// Each octave has twice the detail of the one before, and half its weight.
fn layered(at: vec2f) -> f32 {
    var sum = 0.0;
    for (var octave = 0u; octave < Octaves; octave++) {
        let scale = f32(1u << octave);
        sum += value(at * scale + 17 * scale) / (2 * scale);
    }
    return sum;
}
