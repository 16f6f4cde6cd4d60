// The texture of the drawing tests: no two texels alike, and no symmetry.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(f32(index & 1u) * 4.0 - 1.0, f32(index >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn paint(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return vec4f(fract(at.xy / vec2f(16.0, 19.0)), 0.5 + 0.5 * sin(at.x * 0.9 + at.y * 0.4), 1.0);
}
