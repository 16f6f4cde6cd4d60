//! Variables, their parts and the words of buffers, with every index in range.

use kiln_ir::Scalar;

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind, Variable};

impl Generator<'_> {
    /// Something in scope of this type. `depth` is for the expressions of its indices.
    pub(super) fn readable(
        &mut self,
        site: &mut Site,
        context: &Context,
        ty: &Type,
        depth: u32,
    ) -> Option<String> {
        // What the program has computed is more telling than its inputs.
        let prefers_own = site.chance(60);
        let own = self
            .variable(site, |variable| prefers_own && variable.id > u8::MAX.into() && variable.ty.holds(ty));
        let variable = own.or(self.variable(site, |variable| variable.ty.holds(ty)))?;
        Some(self.descend(site, Some((context, depth)), variable, |_, part| part == ty, ty).0)
    }

    /// Any place that may be assigned, and its type.
    pub(super) fn writable(&mut self, site: &mut Site, context: &Context) -> Option<(String, Type)> {
        if context.has_effects && site.chance(20) {
            return Some((self.any_slot(site, context, 1), Type::U32));
        }
        let variable = self.variable(site, |variable| variable.kind != Kind::ReadOnly)?;
        let leaf = variable.ty.random_descent(site).pop()?;
        Some(self.descend(
            site,
            Some((context, 1)),
            variable,
            |site, part| *part == leaf || site.chance(35),
            &leaf,
        ))
    }

    /// A place that a pointer can name, and that the callee cannot reach in another way.
    pub(super) fn passable_place(&mut self, site: &mut Site, ty: &Type) -> Option<(String, Kind)> {
        let is_passable =
            |variable: &Variable| variable.kind == Kind::Local || variable.text.starts_with("records");
        let variable = self.variable(site, |variable| is_passable(variable) && variable.ty.holds(ty))?;
        let kind = variable.kind;
        let (text, _) = self.descend(site, None, variable, |_, part| part == ty, ty);
        (!text.ends_with(['x', 'y', 'z', 'w'])).then_some((text, kind))
    }

    pub(super) fn variable(&self, site: &mut Site, fits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        site.pick_stably(
            self.variables.iter().filter(|variable| fits(variable)).map(|variable| (variable.id, variable)),
        )
        .cloned()
    }

    /// Goes into the parts of `variable` that hold `towards`, until `stops`. Indices are constants without
    /// `dynamic`, which has the context and the depth for them.
    pub(super) fn descend(
        &mut self,
        site: &mut Site,
        dynamic: Option<(&Context, u32)>,
        Variable { mut text, mut ty, .. }: Variable,
        stops: impl Fn(&mut Site, &Type) -> bool,
        towards: &Type,
    ) -> (String, Type) {
        while !stops(site, &ty) {
            let parts = ty.parts();
            let positions: Vec<usize> =
                (0..parts.len()).filter(|&position| parts[position].holds(towards)).collect();
            let position = site.pick(&positions);
            text += &match (&ty, dynamic.filter(|_| site.chance(35))) {
                (Type::Struct(_), _) => format!(".m{position}"),
                (_, Some((context, depth))) => {
                    format!("[{}]", self.index(site, context, parts.len() as u32, depth))
                }
                (Type::Lanes(..), None) => format!(".{}", &"xyzw"[position..=position]),
                (_, None) => format!("[{position}]"),
            };
            ty = parts[position].clone();
        }
        (text, ty)
    }

    /// An expression from 0 to below `count`.
    pub(super) fn index(&mut self, site: &mut Site, context: &Context, count: u32, depth: u32) -> String {
        let counter =
            self.variable(site, |variable| variable.text.starts_with("step") && variable.ty == Type::U32);
        let (form, child, last) = (site.number(0..=9), site.child(), count - 1);
        match (form, counter) {
            (0..=4, Some(counter)) => format!("{} % {count}u", counter.text),
            (5, _) => format!("clamp({}, 0i, {last}i)", self.expression(child, context, &Type::I32, depth)),
            (6, _) => format!("min({}, {last}u)", self.expression(child, context, &Type::U32, depth)),
            (7, _) if count.is_power_of_two() => {
                format!("{} & {last}u", self.expression(child, context, &Type::U32, depth))
            }
            _ => format!("{} % {count}u", self.expression(child, context, &Type::U32, depth)),
        }
    }

    /// One of this invocation's words of `dst`.
    pub(super) fn slot(&self, number: &str) -> String {
        self.slot_of("me", number)
    }

    pub(super) fn slot_of(&self, invocation: &str, number: &str) -> String {
        format!("dst[{}]", self.slot_index(invocation, number))
    }

    pub(super) fn slot_index(&self, invocation: &str, number: &str) -> String {
        match (self.plan.slots, self.plan.slots_adjoin) {
            (1, _) => invocation.into(),
            (slots, true) => format!("{invocation} * {slots}u + {number}"),
            (_, false) => format!("{number} * {}u + {invocation}", self.plan.invocations()),
        }
    }

    pub(super) fn any_slot(&mut self, site: &mut Site, context: &Context, depth: u32) -> String {
        if site.chance(25) {
            let number = self.index(site, context, self.plan.slots, depth);
            return self.slot(&format!("u32({number})"));
        }
        self.slot(&self.literal(Scalar::U32, 1, site.number(0..=self.plan.slots - 1).into()))
    }

    /// A word of a constant table or of `src`, most often in a pattern whose loads a back end can merge.
    pub(super) fn source_word(&mut self, site: &mut Site, context: &Context, depth: u32) -> String {
        let offset = site.pick(&[0, 0, 1, 2, 3, 4, 5]);
        let index = match site.number(0..=9) {
            0..=2 => "me".into(),
            3 | 4 => format!("me + {offset}u"),
            5 | 6 => format!("me * {}u + {offset}u", site.pick(&[2, 3, 4, 4])),
            7 if offset < 2 => return format!("weights[{}]", self.index(site, context, 5, depth)),
            7 => format!("{offset}u"),
            8 => format!("me * 4u + u32({})", self.index(site, context, 64, depth)),
            _ => format!(
                "{} % {}",
                self.expression(site.child(), context, &Type::U32, depth),
                self.length_of("src")
            ),
        };
        format!("src[{index}]")
    }
}
