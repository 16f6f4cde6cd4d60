//! The slopes that `docs/gradients.md` promises where a function has none, or where its formula has no value.

use kiln_ir::Scalar;

use super::case::Case;

pub fn cases(real: Scalar) -> Vec<Case> {
    let mut cases = vec![
        Case::stated("abs(a)", &[([0.0], [0.0]), ([-0.0], [0.0])]),
        Case::stated("min(a, b)", &[([1.5, 1.5], [1.0, 0.0])]),
        Case::stated("max(a, b)", &[([1.5, 1.5], [1.0, 0.0])]),
        Case::stated("min(vec2(a), vec2(b)).y + max(vec3(b), vec3(a)).x", &[([0.0, 0.0], [1.0, 1.0])]),
        Case::stated(
            "clamp(a, b, c)",
            &[
                ([-1.0, -1.0, 2.0], [1.0, 0.0, 0.0]),
                ([2.0, -1.0, 2.0], [1.0, 0.0, 0.0]),
                ([2.0, 2.0, 2.0], [1.0, 0.0, 0.0]),
                ([0.0, 2.0, 1.0], [0.0, 0.0, 1.0]),
            ],
        ),
        Case::stated("saturate(a)", &[([0.0], [1.0]), ([1.0], [1.0])]),
        Case::stated("sqrt(a)", &[([0.0], [0.0])]),
        Case::stated("sqrt(a * a + b * b)", &[([0.0, 0.0], [0.0, 0.0])]),
        Case::stated("length(vec3(a, b, c))", &[([0.0; 3], [0.0; 3])]),
        Case::stated("distance(vec2(a, b), vec2(c, b))", &[([1.5, 2.0, 1.5], [0.0; 3])]),
        Case::stated("normalize(vec2(a, b)).x", &[([0.0; 2], [0.0; 2])]),
        Case::stated(
            "floor(a) + ceil(a) + trunc(a) + 2 * a",
            &[([1.0], [2.0]), ([0.0], [2.0]), ([-2.0], [2.0])],
        ),
        Case::stated("round(a) + sign(a) + 2 * a", &[([0.5], [2.0]), ([0.0], [2.0])]),
        Case::stated("step(a, b) + a", &[([1.0, 1.0], [1.0, 0.0])]),
        Case::stated("fract(a)", &[([1.0], [1.0]), ([0.0], [1.0]), ([-2.0], [1.0])]),
        Case::stated("smoothstep(a, b, c)", &[([0.0, 2.0, 0.0], [0.0; 3]), ([0.0, 2.0, 2.0], [0.0; 3])]),
        Case::stated("a % b", &[([3.0, 1.5], [1.0, -2.0]), ([0.0, 2.0], [1.0, 0.0])]),
        Case::stated("real(i32(a)) + real(a < 1) + a", &[([1.0], [1.0])]),
        // A zero gradient times an infinite slope.
        Case::stated("select(a != 0, b / a, b)", &[([0.0, 1.0], [0.0, 1.0])]),
        Case::stated("select(a > 0, rsqrt(a), a)", &[([0.0], [1.0])]),
    ];
    if real != Scalar::F64 {
        cases.extend([
            Case::stated("select(a > 0, log(a), a)", &[([0.0], [1.0])]),
            Case::stated("select(a < 1, asin(a) + atanh(a), a)", &[([1.0], [1.0])]),
            Case::stated("acos(min(a, 1.0))", &[([1.5], [0.0])]),
            Case::stated(
                "pow(a, b)",
                &[([0.0, 2.0], [0.0, 0.0]), ([0.0, 1.0], [1.0, 0.0]), ([0.0, 0.5], [0.0, 0.0])],
            ),
            Case::stated("asin(a)", &[([1.0], [0.0]), ([-1.0], [0.0])]),
            Case::stated("acos(a)", &[([1.0], [0.0]), ([-1.0], [0.0])]),
            Case::stated("acosh(a)", &[([1.0], [0.0])]),
            Case::stated("atan2(a, b)", &[([0.0; 2], [0.0; 2])]),
            // Far out, where a careless formula divides infinities.
            Case::stated("1 / (1 + exp(-a))", &[([100.0], [0.0]), ([-100.0], [0.0])]),
            Case::stated("tanh(a)", &[([100.0], [0.0]), ([-100.0], [0.0])]),
            Case::stated("atan2(a, b)", &[([0.0, 2.0], [0.5, 0.0]), ([2.0, 0.0], [0.0, -0.5])]),
        ]);
    }
    cases
}
