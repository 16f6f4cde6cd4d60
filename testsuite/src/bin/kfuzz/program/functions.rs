//! The functions that a program may call. Each is generated at its first call, and calls only earlier ones.

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind, Language};

pub(super) const FUNCTIONS: u32 = 6;
/// The functions below this number have no effects, so that expressions may call them.
pub(super) const PURE_FUNCTIONS: u32 = 3;

/// After `me`, a function takes values, and then at most one place.
struct Signature {
    values: Vec<Type>,
    /// With NZSL's word for passing it.
    place: Option<(&'static str, Type)>,
    result: Type,
}

impl Generator<'_> {
    /// A call of a function without effects that gives `ty`, if there is one.
    pub(super) fn pure_call(
        &mut self,
        site: &mut Site,
        context: &Context,
        ty: &Type,
        depth: u32,
    ) -> Option<String> {
        let callable = 0..context.callable.min(PURE_FUNCTIONS);
        let fitting = callable.filter(|&number| context.loops <= 1 && self.signature(number).result == *ty);
        let number = site.pick_stably(fitting.map(|number| (number.into(), number)))?;
        Some(format!("{}({})", self.function(number), self.values(site, context, number, depth)))
    }

    pub(super) fn call_statement(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let last = context
            .callable
            .checked_sub(1)
            .filter(|_| context.loops <= u32::from(context.result.is_none()))?;
        let number = site.number(0..=last).max(site.number(0..=last));
        let Signature { place, result, .. } = self.signature(number);
        let (name, values) = (self.function(number), self.values(site, context, number, 2));
        let Some((mode, ty)) = place else {
            let mut call = format!("{name}({values})");
            if result != Type::U32 || site.chance(50) {
                return Some(self.declare(site, result, Kind::ReadOnly, Some(&call)));
            }
            call =
                format!("{} {} ({call} & 1u) == 0u", self.condition(site, context), site.pick(&["&&", "||"]));
            return Some(self.declare(site, Type::BOOL, Kind::ReadOnly, Some(&call)));
        };
        let (mut text, mut afterwards) = (String::new(), String::new());
        let argument = match self.passable_place(site, &ty) {
            Some((place, Kind::Local)) => place,
            // WGSL's pointer parameters take one address space, so there a buffer's place is copied.
            Some((place, _)) => {
                let copy = self.fresh_name("copy");
                if self.language == Language::Wgsl {
                    (text, afterwards) = (self.mutable(&copy, &ty, &place), format!("{place} = {copy};\n"));
                    copy
                } else {
                    place
                }
            }
            None => {
                let value = self.expression(site.child(), context, &ty, 1);
                text = self.declare(&site.child(), ty, Kind::Local, Some(&value));
                self.variables.last()?.text.clone()
            }
        };
        let argument = self.place_argument(mode, &argument);
        text += &self.declare(site, result, Kind::ReadOnly, Some(&format!("{name}({values}, {argument})")));
        Some(text + &afterwards)
    }

    pub(super) fn return_statement(&mut self, site: &mut Site, context: &Context) -> String {
        let kept = if context.has_effects { self.keep_hash("+=") } else { String::new() };
        let Some(ty) = &context.result else { return kept + "return;\n" };
        let value = self.expression(site.child(), context, ty, 2);
        format!("{kept}return {value}{};\n", if *ty == Type::U32 { " ^ hash" } else { "" })
    }

    fn values(&mut self, site: &mut Site, context: &Context, number: u32, depth: u32) -> String {
        let types = self.signature(number).values;
        types
            .iter()
            .fold("me".into(), |all, ty| all + ", " + &self.expression(site.child(), context, ty, depth))
    }

    fn signature(&self, number: u32) -> Signature {
        let mut site = self.function_sites.child_at(number.into());
        let values = (0..site.number(0..=2)).map(|_| self.any_type(&mut site)).collect();
        let place = (site.pick(&["inout", "inout", "ref", "ref", "out"]), self.any_type(&mut site));
        let place = (number >= PURE_FUNCTIONS && site.chance(75)).then_some(place);
        Signature {
            values,
            place,
            result: if site.chance(55) { Type::U32 } else { self.any_type(&mut site) },
        }
    }

    fn function(&mut self, number: u32) -> String {
        self.define(format!("routine{number}"), |generator, name| {
            let callers = std::mem::take(&mut generator.variables);
            let text = generator.definition(name, number);
            generator.variables = callers;
            text
        })
    }

    fn definition(&mut self, name: &str, number: u32) -> String {
        let mut site = self.function_sites.child_at(number.into()).child();
        let Signature { values, place, result } = self.signature(number);
        let context = Context {
            depth: 3,
            loops: 0,
            leave_loop: None,
            may_return: true,
            may_fetch: true,
            is_uniform: false,
            has_effects: number >= PURE_FUNCTIONS,
            callable: number,
            result: Some(result.clone()),
        };
        self.know_globals(context.has_effects);
        let mut parameters = vec![self.typed("me", &Type::U32)];
        let mut body = self.mutable("hash", &Type::U32, &format!("{number}u"));
        for ty in values {
            let parameter = self.fresh_name("p");
            parameters.push(self.typed(&parameter, &ty));
            self.know(site.child().id, &parameter, ty, Kind::ReadOnly);
        }
        if let Some((mode, ty)) = place {
            let text = self.passed_place();
            parameters.push(self.place_parameter(mode, "function", &ty));
            if mode == "out" {
                body += &format!("{text} = {};\n", self.expression(site.child(), &context, &ty, 1));
            }
            self.know(site.child().id, text, ty, Kind::Local);
        }
        let count = site.number(1..=4);
        body += &self.statements(&mut site, &context, count);
        body += &self.observe_variables(&mut site, 0);
        body += &self.return_statement(&mut site, &context);
        let attribute = self.by_language(if site.chance(15) { "[inline(never)]\n" } else { "" }, "", "");
        attribute.to_owned() + &self.function_text(name, &parameters, Some(&result), &body)
    }
}
