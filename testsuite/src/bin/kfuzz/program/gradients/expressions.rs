//! Expressions that hold floats, and the integers and conditions that steer a program.

use kiln_ir::Scalar;

use super::types::{MEMBERS, Type};
use super::{Context, Form, Writer};
use crate::program::site::{Edit, Site};

// In a template `$A`, `$B` and `$C` are operands of the result's type, which is `$T`. `$S` is a scalar, `$U` and `$V`
// have three lanes, and `$M` is a matrix that fits.
const SMOOTH: &[&str] = &[
    "(0.6 * $A + 0.4 * $B)",
    "(0.3 * $A + 0.7 * $B)",
    "(0.5 * ($A - $B))",
    "($A * $B)",
    "($A * $S)",
    "(0.9 - 1.7 * $A * $A)",
    "(-$A)",
    "($A / (1.0 + $B * $B))",
    "(sqrt(1.0 + $A * $A) - 0.6)",
    "($A * inverseSqrt(1.0 + $B * $B))",
    "(0.5 * fma($A, $B, $C))",
    "mix($A, $B, 0.5 + 0.5 * $C)",
    "smoothstep($T(-1.1), $T(1.2), $A)",
];
const KINKED: &[&str] = &[
    "(abs($A - 0.113) - 0.4)",
    "min($A, $B)",
    "max($A, $B)",
    "clamp($A, $T(-0.4137), $T(0.5309))",
    "saturate($A + 0.2171)",
    "(fract($A + 0.3193) - 0.5)",
    "(0.5 * ($A + floor($B + 0.2713)))",
    "($A * step($T(-0.3571), $B))",
    "($A * sign($B - 0.0713))",
    "(($A + 3.0) % $T(0.7319))",
];
const TRANSCENDENTAL: &[&str] = &[
    "sin($A)",
    "cos($A)",
    "tanh($A)",
    "(0.6 * tan($A))",
    "exp($A - 1.0)",
    "(exp2($A) - 1.0)",
    "log(1.5 + 0.5 * $A)",
    "atan2($A, 2.0 + $B)",
    "asin(0.6 * $A)",
    "asinh($A)",
    "(pow(1.0 + 0.4 * $A, $B) - 1.0)",
];
const OF_SCALARS: &[&str] = &[
    "(0.33 * dot($U, $V))",
    "(0.5 * length($U + 0.013))",
    "(0.28 * distance($U, $V + 0.017))",
    "(0.5 * determinant($M))",
];
const OF_VECTORS: &[&str] = &[
    "$T($S)",
    "normalize($A + 2.0)",
    "(0.5 * reflect($A, normalize($B + 2.0)))",
    "(0.33 * ($M * $A))",
    "(0.33 * ($A * $M))",
    "(0.5 * cross($A, $B))",
];
const OF_MATRICES: &[&str] = &["(($A + $B) * 0.5)", "(($A * $B) * 0.33)", "transpose($A)", "($A * $S)"];

/// Any lanes may run these.
const OF_SUBGROUPS: &[&str] = &[
    "(subgroupAdd($A) / subgroupAdd(real(1.0)))",
    "(subgroupInclusiveAdd($A) / subgroupInclusiveAdd(real(1.0)))",
    "(subgroupExclusiveAdd($A) / subgroupInclusiveAdd(real(1.0)))",
    "subgroupMul(0.95 + 0.05 * $A)",
    "subgroupInclusiveMul(0.95 + 0.05 * $A)",
    "subgroupExclusiveMul(0.95 + 0.05 * $A)",
    "subgroupMin($A)",
    "subgroupMax($A)",
    "subgroupBroadcastFirst($A)",
];
/// These read one of the first four lanes, or one of the same quad, which must be active.
const OF_WHOLE_SUBGROUPS: &[&str] = &[
    "subgroupBroadcast($A, 2u)",
    "subgroupShuffle($A, (me * me + group) % 4u)",
    "subgroupShuffleXor($A, 1u)",
    "subgroupShuffleXor($A, 3u)",
    "quadSwapY($A)",
    "quadBroadcast($A, 1u)",
];

impl Writer<'_, '_> {
    /// An expression of the usual size, at the next child of `site`.
    pub(super) fn value(&mut self, site: &mut Site, context: &Context, ty: Type) -> String {
        self.expression(site.child(), context, ty, 2)
    }

    pub(super) fn expression(&mut self, mut site: Site, context: &Context, ty: Type, depth: u32) -> String {
        let site = &mut site;
        match (self.generator.edits.get(&site.id), depth) {
            (Some(&Edit::Promote(child)), 1..) => {
                return self.expression(site.child_at(child), context, ty, depth - 1);
            }
            (Some(Edit::Promote(_)), _) if ty == Type::Real => return "xs[me]".into(),
            (Some(_), _) => return Self::constant(site, ty),
            (None, _) => self.generator.expressions.push(site.id),
        }
        let Some(depth) = depth.checked_sub(1).filter(|_| site.chance(85)) else {
            return self.leaf(site, context, ty);
        };
        let roll = site.number(0..=99);
        if roll < 10
            && let Some(call) = self.pure_call(site, context, ty, depth)
        {
            return call;
        }
        let templates = match (ty, roll) {
            (Type::Matrix(_), ..70) => OF_MATRICES,
            (Type::Vector(_), 90..) => return self.constructed(site, context, ty, depth),
            _ if !ty.is_lanes() => return self.constructed(site, context, ty, depth),
            (_, 10..15) => return self.selection(site, context, ty, depth),
            (_, 15..27) if self.plan.has_subgroups => {
                self.note(if context.is_uniform { Form::Subgroups } else { Form::DivergentSubgroups });
                self.note(Form::Subgroups);
                if context.is_uniform && site.chance(50) { OF_WHOLE_SUBGROUPS } else { OF_SUBGROUPS }
            }
            (_, 27..40) => KINKED,
            (_, 40..65) if self.plan.real == Scalar::F32 => {
                self.note(Form::Transcendentals);
                TRANSCENDENTAL
            }
            (Type::Real, 65..73) => OF_SCALARS,
            (Type::Vector(2), 65..85) => &OF_VECTORS[..5],
            (Type::Vector(3), 65..85) => OF_VECTORS,
            (Type::Vector(4), 65..85) => &OF_VECTORS[..3],
            _ => SMOOTH,
        };
        let mut text = site.pick(templates).replace("$T", &ty.name());
        let side = if let Type::Vector(lanes) = ty { lanes } else { 2 };
        let operands = [
            ("$A", ty),
            ("$B", ty),
            ("$C", ty),
            ("$S", Type::Real),
            ("$U", Type::Vector(3)),
            ("$V", Type::Vector(3)),
            ("$M", Type::Matrix(side)),
        ];
        for (mark, ty) in operands {
            if text.contains(mark) {
                text = text.replace(mark, &self.expression(site.child(), context, ty, depth));
            }
        }
        text
    }

    fn leaf(&mut self, site: &mut Site, context: &Context, ty: Type) -> String {
        let fitting = context.variables.iter().filter(|variable| variable.ty.reaches(ty));
        let variable = site.pick_stably(fitting.map(|variable| (variable.id, variable)));
        let roll = site.number(0..=99);
        if let (Type::Real, 0..35, Some(&(tile, length))) = (ty, roll, context.filled_tiles.last()) {
            let index = self.index(site, context, length);
            return self.read_shared(tile, &index);
        }
        match (variable, roll) {
            (Some(variable), ..70) => self.part(site, context, &variable.text, variable.ty, ty),
            (_, 96..) => Self::constant(site, ty),
            _ => self.input(site, context, ty).unwrap_or_else(|| self.constructed(site, context, ty, 0)),
        }
    }

    fn constructed(&mut self, site: &mut Site, context: &Context, ty: Type, depth: u32) -> String {
        let mut parts: Vec<String> = Self::part_types(ty)
            .into_iter()
            .map(|part| self.expression(site.child(), context, part, depth))
            .collect();
        parts.extend((ty == Type::Body).then(|| self.integer(site, context, false)));
        format!("{}({})", ty.name(), parts.join(", "))
    }

    fn constant(site: &mut Site, ty: Type) -> String {
        let mut parts: Vec<String> = match ty {
            Type::Real => vec![site.pick(&["0.5", "-0.75", "0.25", "0.875"]).into()],
            Type::Vector(_) => vec!["0.375".into()],
            _ => Self::part_types(ty).into_iter().map(|part| Self::constant(site, part)).collect(),
        };
        parts.extend((ty == Type::Body).then(|| "1u".into()));
        format!("{}({})", ty.name(), parts.join(", "))
    }

    fn part_types(ty: Type) -> Vec<Type> {
        ty.elements()
            .map_or(MEMBERS.map(|(_, ty)| ty).into(), |(element, count)| vec![element; count as usize])
    }

    fn selection(&mut self, site: &mut Site, context: &Context, ty: Type, depth: u32) -> String {
        let [yes, no, tested] = [0; 3].map(|_| self.expression(site.child(), context, ty, depth));
        let condition = format!("{tested} > {}(0.0917)", ty.name());
        self.spelled(format!("select({condition}, {yes}, {no})"), format!("select({no}, {yes}, {condition})"))
    }

    /// A `u32`, which with `is_uniform` is the same for the whole workgroup.
    pub(super) fn integer(&mut self, site: &mut Site, context: &Context, is_uniform: bool) -> String {
        let pick = |site: &mut Site| {
            let fitting: Vec<_> = context.integers.iter().filter(|it| it.is_uniform || !is_uniform).collect();
            // The latest is often a loop's counter.
            let from = if site.chance(40) { fitting.len() - 1 } else { 0 };
            site.pick_stably(fitting[from..].iter().map(|it| (it.id, it.text.clone()))).expect("`group`")
        };
        let (first, second) = (pick(site), pick(site));
        match site.number(0..=11) {
            0 => "config.count".into(),
            1 if !is_uniform => "bodies[me].kind".into(),
            2 if !is_uniform => "picks[me]".into(),
            3 | 4 => format!("({first} + {second})"),
            5 => format!("({first} * {}u + {second})", site.number(2..=5)),
            6 => format!("({first} + {}u)", site.number(1..=3)),
            7 => format!("({first} / 2u)"),
            _ => first,
        }
    }

    /// A `u32` below `count`.
    pub(super) fn index(&mut self, site: &mut Site, context: &Context, count: u32) -> String {
        if site.chance(30) {
            return format!("{}u", site.number(0..=count - 1));
        }
        format!("({} % {count}u)", self.integer(site, context, false))
    }

    pub(super) fn condition(&mut self, site: &mut Site, context: &Context, is_uniform: bool) -> String {
        let site = &mut site.child();
        let threshold = site.pick(&["< 0.1371", "> -0.2113", "> 0.3037", "< -0.0871"]);
        let of_integers = format!(
            "({} % {}u) {}",
            self.integer(site, context, is_uniform),
            site.number(2..=4),
            site.pick(&["== 0u", "!= 0u", "== 1u", "< 2u"])
        );
        match site.number(0..=9) {
            0..=3 => of_integers,
            _ if is_uniform => format!("xs[{} % 7u] {threshold}", self.integer(site, context, true)),
            4 | 5 => {
                let tested = self.expression(site.child(), &context.divergent(), Type::Real, 1);
                format!("({of_integers}) {} ({tested} {threshold})", site.pick(&["&&", "||"]))
            }
            _ => format!("{} {threshold}", self.expression(site.child(), context, Type::Real, 1)),
        }
    }
}
