//! Expressions on narrow scalars. None is a constant, so none is refused for what it folds to.

use kiln_ir::Scalar::{self, *};

use super::Writer;
use crate::program::site::Site;

/// A scalar, or a vector with so many lanes.
pub type Lanes = (Scalar, u8);

pub const NARROW: [Scalar; 7] = [I8, U8, I16, U16, BF16, F8E4M3, F8E5M2];
pub const INTEGERS: [Scalar; 6] = [I8, U8, I16, U16, I32, U32];

const OPERATORS: [&str; 10] = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"];
const ON_ONE: [&str; 10] = [
    "-",
    "~",
    "abs",
    "sign",
    "countOneBits",
    "countLeadingZeros",
    "countTrailingZeros",
    "firstLeadingBit",
    "firstTrailingBit",
    "reverseBits",
];

pub fn any_type(site: &mut Site) -> Lanes {
    (site.pick(&NARROW), site.pick(&[1, 1, 1, 2, 3, 4]))
}

pub fn spell((scalar, lanes): Lanes) -> String {
    if lanes == 1 { scalar.name().into() } else { format!("vec{lanes}[{}]", scalar.name()) }
}

pub fn size((scalar, lanes): Lanes) -> u32 {
    scalar.bytes() * u32::from(lanes)
}

/// Mixes `value` into the hash. All NaN are alike.
pub fn observe(value: &str, (scalar, lanes): Lanes) -> String {
    let [words, singles] = [U32, F32].map(|scalar| spell((scalar, lanes)));
    let bits = match scalar.is_float() {
        true => {
            format!("select(isnan({singles}({value})), {words}(me), bitcast[{words}]({singles}({value})))")
        }
        false => format!("{words}({value})"),
    };
    let weights = ["3u", "5u", "7u", "11u"][..lanes.into()].join(", ");
    let word = if lanes == 1 { bits } else { format!("dot({bits}, {words}({weights}))") };
    format!("hash = hash * 31 + (hash >> 16) + {word};\n")
}

impl Writer<'_, '_> {
    pub(super) fn value(&mut self, site: &mut Site, ty: Lanes, depth: u32) -> String {
        let (site, (scalar, lanes), name) = (&mut site.child(), ty, spell(ty));
        if depth == 0 || self.generator.edits.contains_key(&site.id) {
            return self.leaf(site, ty);
        }
        self.generator.expressions.push(site.id);
        let choice = site.number(0..=if scalar.is_float() { 5 } else { 19 });
        let mut operand = |site: &mut Site, ty| self.value(site, ty, depth - 1);
        match choice {
            0 => {
                let from = (site.pick(&[&NARROW[..], &INTEGERS].concat()), lanes);
                format!("{name}({})", operand(site, from))
            }
            // The product is exact, and no subnormal.
            1 | 2 => {
                let (from, scale) =
                    ((site.pick(&[I8, U8, I16]), lanes), 2f64.powi(site.number(0..=20) as i32 - 16));
                let [size, sign] =
                    [from, from].map(|from| format!("{}({})", spell((F32, lanes)), operand(site, from)));
                format!("{name}(copysign({size} * {scale:?}, {sign}))")
            }
            3 => {
                let tested = (site.pick(&INTEGERS), site.pick(&[1, lanes]));
                let [a, b, yes, no] = [tested, tested, ty, ty].map(|ty| operand(site, ty));
                format!("select({a} {} {b}, {yes}, {no})", site.pick(&["<", "<=", "==", ">"]))
            }
            4 if let Some(other) =
                INTEGERS.into_iter().filter_map(|it| as_wide(it, ty)).nth(site.number(0..=2) as usize) =>
            {
                format!("bitcast[{name}]({})", operand(site, other))
            }
            4 | 5 if lanes > 1 => {
                format!("{name}({}, {})", operand(site, (scalar, lanes - 1)), operand(site, (scalar, 1)))
            }
            4 | 5 => format!("({}).{}", operand(site, (scalar, 4)), site.pick(&["x", "y", "z", "w"])),
            6..=10 => format!("({} {} {})", operand(site, ty), site.pick(&OPERATORS), operand(site, ty)),
            11 | 12 => {
                let edge = site.pick(&[
                    0,
                    1,
                    3,
                    7,
                    8,
                    15,
                    100,
                    scalar.mask() >> 1,
                    scalar.mask() / 2 + 1,
                    scalar.mask(),
                ]);
                format!("({} {} {name}({}({edge})))", operand(site, ty), site.pick(&OPERATORS), scalar.name())
            }
            13 | 14 => format!("({}({}))", site.pick(&ON_ONE), operand(site, ty)),
            15 => format!("mulHigh({}, {})", operand(site, ty), operand(site, ty)),
            16 => {
                let limits = (scalar, site.pick(&[1, lanes]));
                let [x, low, high] = [ty, limits, limits].map(|ty| operand(site, ty));
                site.pick(&[
                    format!("min({x}, {high})"),
                    format!("max({low}, {x})"),
                    format!("clamp({x}, {low}, {high})"),
                ])
            }
            17 => {
                let (whole, field, offset, count) =
                    (operand(site, ty), operand(site, ty), site.number(0..=17), site.pick(&["me", "3", "8"]));
                site.pick(&[
                    format!("extractBits({whole}, {offset}, {count})"),
                    format!("insertBits({whole}, {field}, {offset}, {count})"),
                ])
            }
            18 => {
                let bytes = (site.pick(&[I8, U8]), 4);
                let [a, b] = [bytes; 2].map(|ty| operand(site, ty));
                let sum = site.pick(&[
                    format!("dot4I8Packed(bitcast[u32]({a}), bitcast[u32]({b}))"),
                    format!("dot4U8Packed(bitcast[u32]({a}), bitcast[u32]({b}))"),
                    format!("dot(vec4[i32]({a}), vec4[i32](bitcast[vec4[u8]]({b})))"),
                    format!("dot({a}, {b})"),
                ]);
                format!("{name}({}({sum}))", scalar.name())
            }
            _ => self.leaf(site, ty),
        }
    }

    /// A value whose bits are promised, for memory that views show. Those of a NaN that a conversion gives are not.
    pub(super) fn canonical(&mut self, site: &mut Site, ty: Lanes) -> String {
        if !ty.0.is_float() {
            return self.value(site, ty, 2);
        }
        let whole = (site.pick(&[I8, U8]), ty.1);
        format!("{}({}({}) * 0.125)", spell(ty), spell((F32, ty.1)), self.value(site, whole, 2))
    }

    fn leaf(&mut self, site: &mut Site, (scalar, lanes): Lanes) -> String {
        let (text, (own, own_lanes)) = match site.number(0..=9) {
            0..=3 => self.own_place(site),
            4..=6 => {
                let view = site.number(0..=2);
                (format!("src{view}[{}]", self.index(site, 19)), self.plan.views[view as usize])
            }
            7 if self.plan.has_tables => (
                format!("tables[{}].rows[{}].m0", self.index(site, 2), self.index(site, 4)),
                self.plan.record[0],
            ),
            _ => (format!("src[me + {}]", site.number(0..=60)), (U32, 1)),
        };
        let picked = match own_lanes == lanes {
            true => text,
            false => format!(
                "{text}.{}",
                (0..lanes)
                    .map(|lane| ["x", "y", "z", "w"][usize::from(lane % own_lanes)])
                    .collect::<String>()
            ),
        };
        if own == scalar { picked } else { format!("{}({picked})", spell((scalar, lanes))) }
    }
}

/// The scalar or vector of `scalar` that is as wide as `ty`.
fn as_wide(scalar: Scalar, ty: Lanes) -> Option<Lanes> {
    let lanes = size(ty) / scalar.bytes();
    ((1..=4).contains(&lanes) && lanes * scalar.bytes() == size(ty)).then_some((scalar, lanes as u8))
}
