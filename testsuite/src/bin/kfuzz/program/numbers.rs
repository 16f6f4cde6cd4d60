//! Arithmetic on scalars and vectors.

use kiln_ir::Scalar;

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Language};

const BIT_FUNCTIONS: [&str; 6] = [
    "countOneBits",
    "countLeadingZeros",
    "countTrailingZeros",
    "firstLeadingBit",
    "firstTrailingBit",
    "reverseBits",
];

impl Generator<'_> {
    pub(super) fn integer(
        &mut self,
        site: &mut Site,
        context: &Context,
        scalar: Scalar,
        lanes: u32,
        depth: u32,
    ) -> String {
        let (ty, is_narrow) = (Type::Lanes(scalar, lanes), scalar.bits() == 32);
        let form = site.number(0..=23);
        if form >= 20 || !is_narrow && (depth == 0 || form >= 14) {
            return self.conversion(site, context, scalar, lanes, depth);
        }
        let left = self.expression(site.child(), context, &ty, depth);
        let right = |generator: &mut Self, site: &mut Site| {
            generator.right_operand(site, context, scalar, lanes, depth)
        };
        match form {
            0..=5 => format!(
                "({left} {} {})",
                site.pick(&["+", "+", "-", "-", "*", "*", "&", "|", "^"]),
                right(self, site)
            ),
            6 => format!("({left} / {})", self.literal(scalar, lanes, site.pick(&[2, 4, 8, 3]))),
            7 => format!("({left} / {})", right(self, site)),
            8 => {
                let divisor = right(self, site);
                self.remainder(site.chance(50), &ty, &left, &divisor)
            }
            9 | 10 => {
                let count = match site.child() {
                    child if site.chance(40) => {
                        self.expression(child, context, &Type::Lanes(Scalar::U32, lanes), depth)
                    }
                    _ => self.literal(
                        Scalar::U32,
                        lanes,
                        site.pick(&[0, 1, 2, 3, 5, 16, 24, scalar.bits() - 1]).into(),
                    ),
                };
                format!("({left} {} {count})", site.pick(&["<<", ">>"]))
            }
            11 => format!("{}({left}, {})", site.pick(&["min", "max"]), right(self, site)),
            12 => format!(
                "clamp({left}, {}, {})",
                self.expression(site.child(), context, &ty, depth),
                right(self, site)
            ),
            13 if scalar.is_signed() => format!("({}({left}))", site.pick(&["-", "abs", "sign", "~"])),
            13 => format!("(~{left})"),
            14 | 15 => self.bit_function(site.pick(&BIT_FUNCTIONS), scalar, lanes, &left),
            16 | 17 => {
                let field = if form == 16 { String::new() } else { right(self, site) + ", " };
                let offset = self.expression(site.child(), context, &Type::U32, depth);
                let count = self.expression(site.child(), context, &Type::U32, 0);
                if self.is_glsl() {
                    let name = if form == 16 { "bitfieldExtract" } else { "bitfieldInsert" };
                    return format!("{name}({left}, {field}i32({offset} % 36u), i32({count} % 36u))");
                }
                let name = if form == 16 { "extractBits" } else { "insertBits" };
                format!("{name}({left}, {field}{offset} % 36u, {count} % 36u)")
            }
            18 if lanes == 1 => {
                let width = site.number(2..=4);
                let vector = Type::Lanes(scalar, width);
                let [first, second] =
                    [site.child(), site.child()].map(|child| self.expression(child, context, &vector, depth));
                format!("({left} + {})", self.integer_dot(scalar, width, &first, &second))
            }
            // Constants in a row, which the optimiser joins.
            _ => {
                let operator = site.pick(&["+", "-", "*", "&", "|", "^"]);
                let [first, second] = [(); 2].map(|()| self.edge(site, scalar, lanes));
                format!(
                    "(({left} {operator} {first}) {} {second})",
                    site.pick(&[operator, operator, "+", "-"])
                )
            }
        }
    }

    /// An integer from another type.
    fn conversion(
        &mut self,
        site: &mut Site,
        context: &Context,
        scalar: Scalar,
        lanes: u32,
        depth: u32,
    ) -> String {
        let spelled = self.spell(&Type::Lanes(scalar, lanes));
        let narrow = if scalar == Scalar::U32 { Scalar::I32 } else { Scalar::U32 };
        let wide = if self.plan.has_64_bits && depth > 0 {
            site.pick(&[Scalar::U64, Scalar::I64])
        } else {
            Scalar::I32
        };
        let from = site.pick(&[narrow, narrow, wide, wide, Scalar::F32, Scalar::Bool]);
        let mut value = self.expression(site.child(), context, &Type::Lanes(from, lanes), depth);
        // naga widens by the sign of the result, so that wgpu would be no judge of the direct conversion.
        if self.language == Language::Wgsl && scalar.bits() == 64 && matches!(from, Scalar::I32 | Scalar::U32)
        {
            let widened = if from == Scalar::I32 { Scalar::I64 } else { Scalar::U64 };
            value = format!("{}({value})", self.spell(&Type::Lanes(widened, lanes)));
        }
        let sign = if scalar.is_signed() { "I" } else { "U" };
        match (from, site.number(0..=3)) {
            (Scalar::F32, 0) if scalar.bits() == 32 => format!("{spelled}({value} * 268435456.0f)"),
            (Scalar::F32, 1) => format!("{spelled}({value} * 0.25f)"),
            (Scalar::U64 | Scalar::I64, 0 | 1) => {
                format!("{spelled}({value} >> {})", self.literal(Scalar::U32, lanes, 32))
            }
            (_, 0) if from == narrow && scalar.bits() == 32 && self.is_glsl() => {
                format!("{spelled}({value})")
            }
            (_, 0) if from == narrow && scalar.bits() == 32 => {
                format!("{}({value})", self.generic("bitcast", &spelled))
            }
            (_, 1) if from == narrow && scalar.bits() == 32 && lanes == 1 => {
                let name =
                    if self.is_glsl() { self.packed_dot(scalar) } else { format!("dot4{sign}8Packed") };
                format!("{name}(u32({value}), {})", self.expression(site.child(), context, &Type::U32, 0))
            }
            (_, 1) if from == narrow && scalar.bits() == 32 && lanes == 4 && self.is_glsl() => {
                format!("bitfieldExtract({spelled}({value}), 0, 8)")
            }
            (_, 1) if from == narrow && scalar.bits() == 32 && lanes == 4 => {
                format!("unpack4x{sign}8(pack4x{}8({value}))", if scalar.is_signed() { "U" } else { "I" })
            }
            _ if scalar.bits() == 64 && site.chance(50) => {
                format!("({spelled}({value}) * {})", self.literal(scalar, lanes, 0x7654_3211))
            }
            _ => format!("{spelled}({value})"),
        }
    }

    /// Defines `dot4I8Packed` or `dot4U8Packed` for GLSL, and gives its name.
    fn packed_dot(&mut self, scalar: Scalar) -> String {
        let byte = |word, offset| format!("bitfieldExtract({}({word}), {offset}, 8)", scalar.name());
        let products = [0, 8, 16, 24].map(|offset| format!("{} * {}", byte("a", offset), byte("b", offset)));
        let body = format!("return {};\n", products.join(" + "));
        self.helper("packed_dot", &["a", "b"], &Type::U32, &Type::Lanes(scalar, 1), &body)
    }

    /// WGSL's `%` is truncated and that of the others floored, so each spells the one that it lacks with a function.
    fn remainder(&mut self, is_floored: bool, ty: &Type, left: &str, right: &str) -> String {
        let &Type::Lanes(scalar, lanes) = ty else { unreachable!("a remainder is of numbers") };
        let native = |left: &str, right: &str| match self.is_glsl() && scalar.is_float() {
            true => format!("mod({left}, {right})"),
            false => format!("({left} % {right})"),
        };
        if scalar.is_unsigned() || is_floored != (self.language == Language::Wgsl) {
            return native(left, right);
        }
        let zero = self.literal(scalar, lanes, 0);
        let (follows, operator) = if is_floored { ("b", "+") } else { ("a", "-") };
        let [is_negative, should_be] = ["r", follows].map(|name| self.compare(name, "<", &zero, lanes));
        let is_wrong = self.compare(&is_negative, "!=", &should_be, lanes);
        let mended = self.select(&is_wrong, lanes, &format!("r {operator} b"), "r");
        let result = self.select(&self.compare("r", "==", &zero, lanes), lanes, "r", &mended);
        let body = format!("{}return {result};\n", self.fixed("r", ty, &native("a", "b")));
        format!("{}({left}, {right})", self.helper("remainder", &["a", "b"], ty, ty, &body))
    }

    /// Each lane is an integer from -32 to 32.
    pub(super) fn float(&mut self, site: &mut Site, context: &Context, lanes: u32, depth: u32) -> String {
        let (ty, form) = (Type::Lanes(Scalar::F32, lanes), site.number(0..=15));
        let literal = |generator: &Self, number| generator.literal(Scalar::F32, lanes, number);
        if form >= 9 {
            return format!(
                "(fract({} / 64.0f) * 64.0f - {})",
                self.large_float(site, context, lanes, depth),
                literal(self, 32)
            );
        }
        if form >= 7 {
            let scalar = site.pick(&[Scalar::U32, Scalar::I32]);
            let integer = self.expression(site.child(), context, &Type::Lanes(scalar, lanes), depth);
            return format!("{}({integer} >> {})", self.spell(&ty), self.literal(Scalar::U32, lanes, 27));
        }
        let value = self.expression(site.child(), context, &ty, depth);
        match form {
            0 | 1 => {
                let other = self.right_operand(site, context, Scalar::F32, lanes, depth);
                format!("{}({value}, {other})", site.pick(&["min", "max", "step"]))
            }
            2 => match site.pick(&["-", "abs", "sign", "saturate"]) {
                "saturate" if self.is_glsl() => format!("clamp({value}, 0.0f, 1.0f)"),
                name => format!("({name}({value}))"),
            },
            3 => format!("clamp({value}, {}, {})", literal(self, -5), literal(self, 9)),
            4 | 5 => format!(
                "{}({value} * 0.25f)",
                site.pick(&["floor", "ceil", "trunc", self.by_language("roundeven", "round", "roundEven")])
            ),
            _ => self.remainder(site.chance(50), &ty, &value, &literal(self, site.pick(&[4, -8]))),
        }
    }

    /// Each lane is an integer that `f32` holds exactly, as it does every partial sum.
    fn large_float(&mut self, site: &mut Site, context: &Context, lanes: u32, depth: u32) -> String {
        let (ty, form, inner) = (Type::Lanes(Scalar::F32, lanes), site.number(0..=11), site.number(2..=4));
        let (vector, operator) = (Type::Lanes(Scalar::F32, inner), site.pick(&["+", "-", "*"]));
        let mut of = |ty: &Type| self.expression(site.child(), context, ty, depth);
        match (form, lanes) {
            (0 | 1, 1) => format!("dot({}, {})", of(&vector), of(&vector)),
            (0, _) => format!("({} * {})", of(&Type::Matrix(inner, lanes)), of(&vector)),
            (1, _) => format!("({} * {})", of(&vector), of(&Type::Matrix(lanes, inner))),
            (2, 2..) => format!("({} * {})[1]", of(&Type::Matrix(inner, lanes)), of(&Type::Matrix(2, inner))),
            (3, 2..) => format!(
                "({} * {} - {})[0]",
                of(&Type::Matrix(inner, lanes)),
                of(&Type::F32),
                of(&Type::Matrix(inner, lanes))
            ),
            (4, 3) => format!("cross({}, {})", of(&ty), of(&ty)),
            (4, 1) => format!("determinant({})", of(&Type::Matrix(inner.min(3), inner.min(3)))),
            (5, _) => format!("fma({}, {}, {})", of(&ty), of(&ty), of(&ty)),
            (6, _) => format!("({} * {} + {})", of(&ty), of(&Type::F32), of(&ty)),
            (7 | 8, _) if self.plan.has_f16 => {
                let [left, right] =
                    [site.child(), site.child()].map(|child| self.expression(child, context, &ty, depth));
                let half = self.spell(&Type::Lanes(Scalar::F16, lanes));
                format!("{}({half}({left}) {operator} {half}({right}))", self.spell(&ty))
            }
            _ => {
                let left = self.expression(site.child(), context, &ty, depth);
                format!(
                    "({left} {operator} {})",
                    self.right_operand(site, context, Scalar::F32, lanes, depth)
                )
            }
        }
    }
}
