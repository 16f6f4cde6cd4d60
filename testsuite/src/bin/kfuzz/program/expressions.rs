//! Expressions of any type. None has an effect, and none is a constant expression, which the languages
//! would refuse for an overflow or a zero divisor; constants reach the optimiser through variables and calls.

use kiln_ir::Scalar;

use super::site::{Edit, Site};
use super::types::Type;
use super::{Context, Generator, Kind, Variable};

const EDGES: [i64; 16] = [0, 0, 1, 1, 2, 3, 4, 7, 31, 32, 33, 255, -1, -2, i32::MAX as i64, i32::MIN as i64];

impl Generator<'_> {
    pub(super) fn expression(&mut self, mut site: Site, context: &Context, ty: &Type, depth: u32) -> String {
        let edit = self.edits.get(&site.id).copied();
        if let (Some(Edit::Promote(child)), 1..) = (edit, depth) {
            return self.expression(site.child_at(child), context, ty, depth - 1);
        }
        if edit.is_some() {
            return self.plainest(&mut site, ty);
        }
        self.expressions.push(site.id);
        let site = &mut site;
        let Some(depth) = depth.checked_sub(1).filter(|_| site.chance(80)) else {
            return self.leaf(site, context, ty, 0);
        };
        let special = match (site.number(0..=19), ty) {
            (0 | 1, _) => self.pure_call(site, context, ty, depth),
            (2 | 3, _) => Some(self.leaf(site, context, ty, depth + 1)),
            (4, &Type::Lanes(_, lanes)) => {
                let [yes, no] =
                    [site.child(), site.child()].map(|child| self.expression(child, context, ty, depth));
                let lanes = site.pick(&[1, lanes]);
                let condition =
                    self.expression(site.child(), context, &Type::Lanes(Scalar::Bool, lanes), depth);
                Some(self.select(&condition, lanes, &yes, &no))
            }
            (5, &Type::Lanes(scalar, lanes)) => {
                let width = site.number(2..=4);
                let vector = self.expression(site.child(), context, &Type::Lanes(scalar, width), depth);
                let letters = (0..lanes).map(|_| site.pick(&['x', 'y', 'z', 'w'][..width as usize]));
                Some(format!("{vector}.{}", letters.collect::<String>()))
            }
            (6..=9, Type::Lanes(_, 2..)) => Some(self.construct(site, context, ty, depth)),
            (10..=13, &Type::Matrix(columns, rows)) => Some(format!(
                "transpose({})",
                self.expression(site.child(), context, &Type::Matrix(rows, columns), depth)
            )),
            (10..=13, &Type::U32) if self.plan.has_rounding => {
                Some(self.rounded_word(site, context, depth.min(1)))
            }
            (14, &Type::U32) => self.through_sized_array(site, context, depth),
            (15..=18, &Type::Lanes(scalar, lanes)) => self.picture_value(site, context, scalar, lanes),
            _ => None,
        };
        special.unwrap_or_else(|| match *ty {
            Type::Lanes(Scalar::Bool, lanes) => self.truth(site, context, lanes, depth),
            Type::Lanes(Scalar::F32, lanes) => self.float(site, context, lanes, depth),
            Type::Lanes(scalar, lanes) => self.integer(site, context, scalar, lanes, depth),
            _ => self.leaf(site, context, ty, depth),
        })
    }

    pub(super) fn condition(&mut self, site: &mut Site, context: &Context) -> String {
        self.expression(site.child(), context, &Type::BOOL, 2)
    }

    /// An expression, or often a literal, which is no zero.
    pub(super) fn right_operand(
        &mut self,
        site: &mut Site,
        context: &Context,
        scalar: Scalar,
        lanes: u32,
        depth: u32,
    ) -> String {
        let child = site.child();
        if site.chance(30)
            && let Some(name) = self.override_operand(site, scalar, lanes)
        {
            return name;
        }
        match site.number(0..=9) {
            0..=2 if scalar == Scalar::F32 => self.literal(scalar, lanes, site.pick(&[1, -1, 2, 3, 4, -8])),
            0..=2 => self.literal(scalar, lanes, site.pick(&[1, 2, 3, 4, 5, 7, 8, 10, 16, 255, 256, 1000])),
            3 if scalar != Scalar::F32 => self.literal(scalar, lanes, site.pick(&EDGES[2..])),
            _ => self.expression(child, context, &Type::Lanes(scalar, lanes), depth),
        }
    }

    /// A literal that is often at an edge.
    pub(super) fn edge(&self, site: &mut Site, scalar: Scalar, lanes: u32) -> String {
        self.literal(
            scalar,
            lanes,
            if scalar.is_float() { i64::from(site.number(0..=8)) - 4 } else { site.pick(&EDGES) },
        )
    }

    fn leaf(&mut self, site: &mut Site, context: &Context, ty: &Type, depth: u32) -> String {
        let (form, inner) = (site.number(0..=9), depth.saturating_sub(1));
        match (form, ty) {
            (0, &Type::Lanes(scalar, lanes)) => return self.opaque(&self.edge(site, scalar, lanes), ty),
            (1..=3, &Type::U32) => return self.source_word(site, context, inner),
            (4, &Type::U32) if context.has_effects => return self.any_slot(site, context, inner),
            (1..=3, &Type::I32) => return format!("i32({})", self.source_word(site, context, inner)),
            _ => {}
        }
        self.readable(site, context, ty, inner).unwrap_or_else(|| match *ty {
            Type::Lanes(Scalar::Bool, 1) => self.truth(site, context, 1, 0),
            Type::Lanes(scalar, 1) => self.integer(site, context, scalar, 1, 0),
            _ => self.construct(site, context, ty, 0),
        })
    }

    /// What the reducer leaves: a variable of just this type, or the least that gives one.
    fn plainest(&mut self, site: &mut Site, ty: &Type) -> String {
        let is_plain = |variable: &Variable| variable.kind != Kind::Owned && !variable.text.contains('.');
        if let Some(variable) = self.variable(site, |variable| variable.ty == *ty && is_plain(variable)) {
            return variable.text;
        }
        let parts: Vec<String> = match *ty {
            Type::Lanes(Scalar::F32, _) => vec!["f32(me & 7u)".into()],
            Type::Lanes(Scalar::Bool, _) => vec!["me > 1u".into()],
            Type::Lanes(scalar, _) => vec![format!("{}(me)", scalar.name())],
            _ => ty.parts().iter().map(|part| self.plainest(site, part)).collect(),
        };
        if ty.parts().is_empty() {
            format!("({})", parts[0])
        } else {
            format!("{}({})", self.spell(ty), parts.join(", "))
        }
    }

    /// A constant that the front end does not see as one.
    pub(super) fn opaque(&mut self, literal: &str, ty: &Type) -> String {
        format!("{}({literal})", self.helper("same", &["a"], ty, ty, "return a;\n"))
    }

    fn construct(&mut self, site: &mut Site, context: &Context, ty: &Type, depth: u32) -> String {
        let parts = match (ty, site.number(0..=3)) {
            (&Type::Lanes(scalar, _), 0) => vec![Type::Lanes(scalar, 1)],
            (&Type::Lanes(scalar, lanes @ 3..), 1) if depth > 0 => {
                vec![Type::Lanes(scalar, 1), Type::Lanes(scalar, lanes - 1)]
            }
            _ => ty.parts(),
        };
        let parts: Vec<String> =
            parts.iter().map(|part| self.expression(site.child(), context, part, depth)).collect();
        format!("{}({})", self.spell(ty), parts.join(", "))
    }

    fn truth(&mut self, site: &mut Site, context: &Context, lanes: u32, depth: u32) -> String {
        let operand = |generator: &mut Self, site: &mut Site, lanes| {
            generator.expression(site.child(), context, &Type::Lanes(Scalar::Bool, lanes), depth)
        };
        match site.number(0..=11) {
            _ if depth == 0 => {}
            0..=2 if lanes == 1 => {
                return format!(
                    "({} {} {})",
                    operand(self, site, 1),
                    site.pick(&["&&", "||", "==", "!="]),
                    operand(self, site, 1)
                );
            }
            3 if lanes == 1 => return format!("(!{})", operand(self, site, 1)),
            3 => return format!("({}({}))", self.by_language("not", "!", "not"), operand(self, site, lanes)),
            5 | 6 if lanes == 1 && self.plan.overrides.is_some() => {
                return format!("(Flag {} {})", site.pick(&["&&", "||", "!="]), operand(self, site, 1));
            }
            4 if lanes == 1 => {
                return format!("{}({})", site.pick(&["all", "any"]), operand(self, site, 2 + depth % 3));
            }
            _ => {}
        }
        let scalar = site.pick(&[Scalar::U32, Scalar::U32, Scalar::I32, Scalar::F32, self.widest_integer()]);
        let mut left = self.expression(site.child(), context, &Type::Lanes(scalar, lanes), depth);
        let mut right = self.right_operand(site, context, scalar, lanes, depth);
        // Few bits make both outcomes likely, and give the range analysis something to decide.
        if scalar != Scalar::F32 && site.chance(55) {
            left = format!(
                "({left} {} {})",
                site.pick(&["&", "/", "&"]),
                self.literal(scalar, lanes, site.pick(&[3, 6, 7]))
            );
            right = self.literal(scalar, lanes, site.number(0..=7).into());
        }
        self.compare(&left, site.pick(&["<", "<=", ">", ">=", "==", "!="]), &right, lanes)
    }

    pub(super) fn widest_integer(&self) -> Scalar {
        if self.plan.has_64_bits { Scalar::I64 } else { Scalar::I32 }
    }
}
