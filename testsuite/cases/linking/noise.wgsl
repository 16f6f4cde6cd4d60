// Part of three_languages.nzsl.

@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(2) var<storage> kept: Span;

struct Span {
    start: u32,
    count: u32,
}

fn helper(x: u32, y: u32) -> u32 {
    return x * y;
}

fn scaled(i: u32, by: u32) -> u32 {
    return helper(src[i], by);
}

fn grow(span: ptr<function, Span>) {
    (*span).count += 1u;
}

fn recall() -> Span {
    return kept;
}
