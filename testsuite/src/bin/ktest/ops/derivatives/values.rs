//! The ops from values to a value, away from their kinks.

use kiln_ir::Scalar;

use super::batch::{Batch, Foreign};
use super::case::Shape::{Lanes, Matrix};
use super::case::{ANY, Case, Domain, POSITIVE, SCALAR, UNIT};
use super::kinks;
use crate::devices;

/// An op whose own derivative is zero is multiplied by an operand, so that its value is still needed.
const LANE_BY_LANE: &[(&str, &[Domain])] = &[
    ("a + b", &[ANY, ANY]),
    ("a - b", &[ANY, ANY]),
    ("a * b", &[ANY, ANY]),
    ("a / b", &[ANY, POSITIVE]),
    ("a % b", &[-4.0..4.0, POSITIVE]),
    ("-a", &[ANY]),
    ("abs(a)", &[ANY]),
    ("sign(a) * a", &[ANY]),
    ("min(a, b)", &[ANY, ANY]),
    ("max(a, b)", &[ANY, ANY]),
    ("clamp(a, b, c)", &[ANY, -1.0..0.5, -0.5..1.0]),
    ("select(a < b, a, c) + select(a <= c, b, c) + select(a > b, c, b)", &[ANY, ANY, ANY]),
    ("a * ($T(a >= b) + $T(a == b) + $T(a != b) + $T(isnan(a)) + $T(isinf(a)))", &[ANY, ANY]),
    ("fma(a, b, c)", &[ANY, ANY, ANY]),
    ("floor(a) * a", &[ANY]),
    ("ceil(a) * a", &[ANY]),
    ("trunc(a) * a", &[ANY]),
    ("round(a) * a", &[ANY]),
    ("fract(a)", &[ANY]),
    ("saturate(a)", &[-0.5..1.5]),
    ("sqrt(a)", &[POSITIVE]),
    ("rsqrt(a)", &[POSITIVE]),
    ("mix(a, b, c)", &[ANY, ANY, ANY]),
    ("step(a, b) * b", &[ANY, ANY]),
    ("smoothstep(a, b, c)", &[-1.5..-0.5, 0.5..1.5, -1.2..1.2]),
    ("ldexp(a, $I(i32(me) - 2))", &[ANY]),
    ("frexp(a).fract", &[ANY]),
    ("$T(frexp(a).exp) * a", &[ANY]),
    ("$T($I(a)) * a", &[-4.0..4.0]),
];

type Function = fn(&[f64]) -> f64;

/// These have no `f64` form in the IR, so Rust's are the reference.
const TRANSCENDENTAL: &[(&str, &[Domain], Function)] = &[
    ("exp(a)", &[ANY], |x| x[0].exp()),
    ("exp2(a)", &[ANY], |x| x[0].exp2()),
    ("log(a)", &[POSITIVE], |x| x[0].ln()),
    ("log2(a)", &[POSITIVE], |x| x[0].log2()),
    ("pow(a, b)", &[POSITIVE, ANY], |x| x[0].powf(x[1])),
    ("sin(a)", &[ANY], |x| x[0].sin()),
    ("cos(a)", &[ANY], |x| x[0].cos()),
    ("tan(a)", &[UNIT], |x| x[0].tan()),
    ("asin(a)", &[UNIT], |x| x[0].asin()),
    ("acos(a)", &[UNIT], |x| x[0].acos()),
    ("atan(a)", &[ANY], |x| x[0].atan()),
    ("atan2(a, b)", &[ANY, ANY], |x| x[0].atan2(x[1])),
    ("sinh(a)", &[ANY], |x| x[0].sinh()),
    ("cosh(a)", &[ANY], |x| x[0].cosh()),
    ("tanh(a)", &[ANY], |x| x[0].tanh()),
    ("asinh(a)", &[ANY], |x| x[0].asinh()),
    ("acosh(a)", &[1.25..3.0], |x| x[0].acosh()),
    ("atanh(a)", &[UNIT], |x| x[0].atanh()),
    ("radians(a * 50)", &[ANY], |x| (x[0] * 50.0).to_radians()),
    ("degrees(a)", &[ANY], |x| x[0].to_degrees()),
    // The front end writes these out in ops, whose derivative must be the function's.
    ("log1p(a)", &[UNIT], |x| x[0].ln_1p()),
    ("expm1(a)", &[ANY], |x| x[0].exp_m1()),
    ("erf(a)", &[ANY], |x| erf(x[0])),
    ("copysign(a, b)", &[ANY, ANY], |x| x[0].copysign(x[1])),
];

/// By its Taylor series.
fn erf(x: f64) -> f64 {
    let (mut power, mut sum) = (x, 0.0);
    for n in (0..50).map(f64::from) {
        sum += power / (2.0 * n + 1.0);
        power *= -x * x / (n + 1.0);
    }
    sum * std::f64::consts::FRAC_2_SQRT_PI
}

const DECLARATIONS: &str = "
struct Pair { first: vec2[real], count: u32, second: array[real, 2] }
fn Swapped(pair: Pair) -> Pair { return Pair(vec2(pair.second[1], pair.second[0]), pair.count, array(pair.first.y, pair.first.x)); }
fn Scale(inout value: real, by: real) { value *= by; }
[derivative(BlendSlope)] fn Blend(p: real, q: real) -> real { return p + q; }
fn BlendSlope(p: real, q: real, dp: real, dq: real) -> real { return q * dp + 3 * dq; }
";

/// NZSL's `%` is `Mod`, and WGSL's is `Rem`.
const REMAINDER: &str = "
@group(0) @binding(0) var<storage> x: array<$REAL>;
@group(0) @binding(1) var<storage, read_write> y: array<$REAL>;
@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[2 * id.x] % x[2 * id.x + 1]; }
";

pub fn batches() -> Vec<Batch> {
    let mut batches = Vec::new();
    for real in [Scalar::F16, Scalar::F32, Scalar::F64] {
        let batch =
            |name, cases| Batch { declarations: DECLARATIONS.into(), ..Batch::new(name, real, cases) };
        let lanes = LANE_BY_LANE.iter().enumerate().flat_map(|(row, (code, domains))| {
            widths(row).map(|lanes| Case::lane_by_lane(code, domains, lanes))
        });
        batches.push(batch("lanes", lanes.collect()));
        batches.push(batch("geometry", geometry()));
        batches.push(batch("composites", composites()));
        batches.push(Batch { routine: &devices::ALL, ..batch("kinks", kinks::cases(real)) });
        if real != Scalar::F64 {
            let cases = TRANSCENDENTAL.iter().enumerate().flat_map(|(row, &(code, domains, function))| {
                widths(row).map(|lanes| Case::lane_by_lane(code, domains, lanes).with_slopes_of(function))
            });
            // WGSL allows a sine an error of 2^-11.
            let batch = batch("transcendental", cases.collect());
            batches.push(Batch { tolerance: batch.tolerance.max(1e-3), ..batch });
        }
    }
    batches.push(Batch::in_f32("conversions", conversions()).without("opengl"));
    batches.push(Batch::in_f32("bits", bits()));
    let remainder = Case::lane_by_lane("a % b", &[-4.0..4.0, POSITIVE], 1);
    batches.push(Batch {
        foreign: Some(Foreign::Wgsl(REMAINDER)),
        ..Batch::new("remainder", Scalar::F32, vec![remainder])
    });
    batches
}

/// A scalar, and a vector whose width changes from row to row.
fn widths(row: usize) -> [usize; 2] {
    [1, 2 + row % 3]
}

fn geometry() -> Vec<Case> {
    let [two, three, four] = [2, 3, 4].map(|lanes| (Lanes(lanes), ANY));
    let pair = |operand: &(_, Domain)| [operand.clone(), operand.clone()];
    let matrix = |columns, rows| (Matrix(columns, rows), UNIT);
    let mut cases = vec![
        Case::of("dot(a, b)", &pair(&four), SCALAR),
        Case::of("length(a)", &[(Lanes(3), ANY)], SCALAR),
        Case::of("distance(a, b)", &pair(&two), SCALAR),
        Case::of("normalize(a)", &[(Lanes(3), ANY)], Lanes(3)),
        Case::of("cross(a, b)", &pair(&three), Lanes(3)),
        Case::of("reflect(a, b)", &pair(&two), Lanes(2)),
        Case::of("refract(a, b, c)", &[(Lanes(3), UNIT), (Lanes(3), UNIT), (SCALAR, 0.2..0.8)], Lanes(3)),
        // Total reflection gives zero.
        Case::of(
            "refract(a, b, c) + a",
            &[(Lanes(2), -0.4..0.4), (Lanes(2), UNIT), (SCALAR, 2.0..3.0)],
            Lanes(2),
        ),
        Case::of("faceForward(a, b, c)", &[two.clone(), two.clone(), two.clone()], Lanes(2)),
        Case::of("a * b", &[matrix(3, 2), matrix(2, 3)], Matrix(2, 2)),
        Case::of("a * b", &[matrix(3, 2), three], Lanes(2)),
        Case::of("a * b", &[two, matrix(4, 2)], Lanes(4)),
        Case::of("a * b", &[matrix(2, 3), (SCALAR, ANY)], Matrix(2, 3)),
        Case::of("a + b - b * a", &pair(&matrix(2, 2)), Matrix(2, 2)),
        Case::of("transpose(a)", &[matrix(2, 3)], Matrix(3, 2)),
    ];
    for side in 2..=4 {
        cases.push(Case::of("determinant(a)", &[matrix(side, side)], SCALAR));
        // The diagonal keeps it far from singular.
        let code = format!("inverse(a * 0.25 + mat{side}[real](1.0))");
        cases.push(Case::of(&code, &[matrix(side, side)], Matrix(side, side)));
    }
    // A derivative by way of the inverse would fail here.
    cases.push(Case::of("determinant(a)", &[matrix(2, 2)], SCALAR).at(&[1.0, 2.0, 0.5, 1.0].repeat(4)));
    cases
}

fn composites() -> Vec<Case> {
    let (scalar, two, four) = (|| (SCALAR, ANY), || (Lanes(2), ANY), || (Lanes(4), ANY));
    vec![
        Case::of("vec4[real](a) * vec4[real](b, a, a)", &[scalar(), two()], Lanes(4)),
        Case::of("a.wxx * a.yzy", &[four()], Lanes(3)),
        Case::of("a[me] * a[(me + 1) % 3]", &[four()], SCALAR),
        Case::of("(a * a)[3 - me]", &[four()], SCALAR),
        Case::of("a.y = b * a.y; a", &[four(), scalar()], Lanes(4)),
        Case::of("a[me] *= b; a", &[four(), scalar()], Lanes(4)),
        Case::of("a.wx = b * a.xy; a", &[four(), two()], Lanes(4)),
        Case::of("a[me % 2] = b * a[me / 2]; a", &[(Matrix(2, 2), ANY), two()], Matrix(2, 2)),
        Case::of(
            "let row = array(a, b, a * b); row[me % 3] *= b; row[0] * row[me / 2 + 1]",
            &[scalar(), scalar()],
            SCALAR,
        ),
        Case::of(
            "let pair = Swapped(Pair(a, me, array(b.x, b.y * a.x))); pair.first * pair.second[pair.count % 2]",
            &[two(), two()],
            Lanes(2),
        ),
        Case::of("select(me < 2, a, b * a)", &[two(), two()], Lanes(2)),
        Case::of("Scale(inout a, b); Scale(inout a, a); a", &[scalar(), scalar()], SCALAR),
        Case::of("assert(a < 3, \"{}\", a); if (a > 3) { print(\"{}\", a); } a * a", &[scalar()], SCALAR),
        Case::stated("a * stopGradient(a * b)", &[([2.0, 3.0], [6.0, 0.0])]),
        Case::stated("a * stopGradient(vec2(a, b)).y + b", &[([2.0, 3.0], [3.0, 1.0])]),
        Case::stated("2 * Blend(a, b)", &[([2.0, 5.0], [10.0, 6.0])]),
    ]
}

/// A rounding has the slope 1. The operands and their gradients are exact in the narrower type, or nearly so.
fn conversions() -> Vec<Case> {
    let mut cases = Vec::new();
    for code in ["f32(f16(a))", "f32(f64(a))", "f32(f16(f64(a)))", "quantizeToF16(a)", "f32(bf16(a))"] {
        cases.push(Case::stated(code, &[([0.3], [1.0]), ([-1.0], [1.0]), ([0.0], [1.0])]));
    }
    for code in ["f32(f8e4m3(a))", "f32(f8e5m2(a))", "vec2[f32](vec2[f8e4m3](vec2(1.0, a))).y"] {
        cases.push(Case::stated(code, &[([0.3], [1.0]), ([-1.0], [1.0])]));
    }
    cases.push(Case::stated(
        "dot(vec2[f32](vec2[f16](vec2(a, b))), vec2(2.0, b))",
        &[([0.3, 1.5], [2.0, 3.0])],
    ));
    cases
}

/// Bits have no derivative. Each op is near a float that has one, and no float is rebuilt from its bits.
fn bits() -> Vec<Case> {
    let mut cases = vec![
        Case::of("select(bitcast[i32](a) < 0, a * a, a)", &[(SCALAR, ANY)], SCALAR),
        Case::of("a * bitcast[f32](0x3f800000 + (me << 21))", &[(SCALAR, ANY)], SCALAR),
    ];
    for (format, lanes) in
        [("4x8snorm", 4), ("4x8unorm", 4), ("2x16snorm", 2), ("2x16unorm", 2), ("2x16float", 2)]
    {
        let operand = [(Lanes(lanes), ANY)];
        cases.push(Case::of(
            &format!("select(pack{format}(a) >> 31 == 0, a * a, a)"),
            &operand,
            Lanes(lanes),
        ));
        cases.push(Case::of(&format!("a * unpack{format}(0x3c203a40 + me)"), &operand, Lanes(lanes)));
    }
    cases
}
