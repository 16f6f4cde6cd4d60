//! The entry point, the functions that it calls, and the calls.

use super::plan::Writing;
use super::types::Type;
use super::{Context, Form, GradientPlan, Kind, PARAMETER, Writer};
use crate::program::site::Site;

/// The most that the trips of nested loops multiply to, but for a long one.
pub const TRIPS_OF_ENTRY: u32 = 48;
const TRIPS_OF_FUNCTION: u32 = 6;

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Value,
    /// In WGSL, a pointer like `Ref`.
    InOut,
    Ref,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// An expression may call it.
    Pure,
    Effects,
    /// The whole workgroup calls it, while no shared array is in use.
    Cooperative,
}

struct Signature {
    number: u32,
    purpose: Purpose,
    parameters: Vec<(Passing, Type)>,
    result: Type,
}

impl Writer<'_, '_> {
    pub(super) fn entry_point(&mut self, site: &mut Site) -> String {
        let plan = self.plan;
        let mut context = Context {
            depth: 3,
            trips: TRIPS_OF_ENTRY,
            is_uniform: plan.has_barriers || plan.has_subgroups,
            may_return: site.chance(40),
            has_effects: true,
            callable: plan.functions,
            free_tiles: self.all_tiles(),
            ..Context::new(None)
        };
        if self.is_nzsl() {
            context.know(0, PARAMETER, Type::Real, Kind::ReadOnly);
        }
        let mut body = format!("{} total = 0.25 * {};\n", self.var(), self.anchor());
        if plan.writing == Writing::ReadBack {
            self.note(Form::ReadBack);
            body += &self.set_slots(&mut site.child(), &context);
        }
        self.know_globals(&mut context);
        let first_local = context.variables.len();
        for _ in 0..3 {
            let site = &mut site.child();
            if self.generator.is_kept(site) {
                body.extend(self.declaration(site, &mut context));
            }
        }
        let count = site.number(1..=4);
        body += &self.statements(&mut site.child(), &mut context, count);
        let long = &mut site.child();
        if plan.has_long_loops && self.generator.is_kept(long) {
            body += &self.long_loop(long, &context);
        }
        // No barrier follows, so from here on an invocation may return.
        context = Context { may_return: true, ..context.divergent() };
        let count = site.number(1..=2);
        body += &self.statements(&mut site.child(), &mut context, count);
        body += &self.observe_variables(&mut site.child(), &context, first_local);
        let ending = &mut site.child();
        if plan.writing == Writing::Once && self.generator.is_kept(ending) {
            body += &self.set_slots(ending, &context);
        }
        body += "totals[me] = total;\n";
        if super::mentions(&body, "carry") || super::mentions(&body, "history") {
            self.note(Form::PrivateGlobals);
        }
        format!("{}{}{body}}}\n", self.entry_head(), self.numbering())
    }

    fn entry_head(&self) -> String {
        let [x, y, z] = self.plan.workgroup;
        self.spelled(
            format!(
                "[entry(compute), workgroup({x}, {y}, {z})]\nfn main([builtin(global_invocation_indices)] id: vec3[u32], \
                 [builtin(workgroup_indices)] block: vec3[u32], [builtin(local_invocation_index)] local: u32, \
                 {PARAMETER}: real) {{\n"
            ),
            format!(
                "@compute @workgroup_size({x}, {y}, {z})\nfn main(@builtin(global_invocation_id) id: vec3u, \
                 @builtin(workgroup_id) block: vec3u, @builtin(local_invocation_index) local: u32) {{\n"
            ),
        )
    }

    /// Declares `me` and `group`.
    fn numbering(&self) -> String {
        let linear = |vector: &str, [x, y, z]: [u32; 3]| {
            let rows = if y > 1 { format!(" + {x}u * {vector}.y") } else { String::new() };
            let planes = if z > 1 { format!(" + {}u * {vector}.z", x * y) } else { String::new() };
            format!("{vector}.x{rows}{planes}")
        };
        let launch = std::array::from_fn(|axis| self.plan.workgroup[axis] * self.plan.workgroups[axis]);
        format!(
            "let me = {};\nlet group = {};\n",
            linear("id", launch),
            linear("block", self.plan.workgroups)
        )
    }

    fn set_slots(&mut self, site: &mut Site, context: &Context) -> String {
        let store = |number| {
            let value = self.expression(site.child(), context, Type::Real, 1);
            format!("{} = {value};\n", self.slot(&format!("{number}u")))
        };
        (0..GradientPlan::SLOTS).map(store).collect()
    }

    /// Brings into scope the places outside the function that it may assign.
    fn know_globals(&self, context: &mut Context) {
        if self.plan.writing == Writing::ReadBack {
            let last = if self.plan.loses_values { "(group % 3u)" } else { "2u" };
            for (number, id) in ["0u", "1u", last].into_iter().zip(1..) {
                context.know(id, &self.slot(number), Type::Real, Kind::Owned);
            }
        }
        if !self.is_nzsl() && self.plan.functions > 1 {
            for ((name, ty), id) in Self::PRIVATE_GLOBALS.into_iter().zip(10..) {
                context.know(id, name, ty, Kind::Owned);
            }
        }
    }

    /// The statements that leave the function, and hand on its `total`.
    pub(super) fn returning(&mut self, site: &mut Site, context: &Context) -> String {
        match context.result {
            None => "totals[me] = total;\nreturn;\n".into(),
            Some(ty) => {
                let value = self.expression(site.child(), context, ty, 1);
                format!("return {value} * (0.7 + 0.3 * total / sqrt(4.0 + total * total));\n")
            }
        }
    }

    fn signature(&self, number: u32) -> Signature {
        let site = &mut self.generator.function_sites.child_at(number.into());
        let cooperative = u32::from(self.plan.has_barriers) * 3;
        let purpose =
            site.weighted(&[(4, Purpose::Pure), (5, Purpose::Effects), (cooperative, Purpose::Cooperative)]);
        let mut parameters: Vec<_> =
            (0..site.number(1..=2)).map(|_| (Passing::Value, Type::any(site))).collect();
        if purpose != Purpose::Pure {
            let place = (site.pick(&[Passing::InOut, Passing::Ref, Passing::Ref]), Type::any(site));
            parameters.extend(vec![place; site.number(0..=2) as usize]);
        }
        let result = if site.chance(10) { Type::Matrix(2) } else { Type::lanes(site) };
        Signature { number, purpose, parameters, result }
    }

    /// One of the functions that may be called here and that `fits`.
    fn callee(
        &self,
        site: &mut Site,
        context: &Context,
        fits: impl Fn(&Signature) -> bool,
    ) -> Option<Signature> {
        let callable = (0..context.callable).map(|number| self.signature(number)).filter(fits);
        site.pick_stably(callable.map(|it| (it.number.into(), it))).filter(|_| context.trips > 1)
    }

    pub(super) fn pure_call(
        &mut self,
        site: &mut Site,
        context: &Context,
        ty: Type,
        depth: u32,
    ) -> Option<String> {
        let callee = self.callee(site, context, |it| it.purpose == Purpose::Pure && it.result.reaches(ty))?;
        let arguments: Vec<String> = callee
            .parameters
            .iter()
            .map(|&(_, ty)| self.expression(site.child(), context, ty, depth))
            .collect();
        let call = self.call(&callee, &arguments);
        Some(self.part(site, context, &call, callee.result, ty))
    }

    pub(super) fn call_statement(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let may_cooperate = context.is_uniform && context.free_tiles == self.all_tiles();
        let callee = self.callee(site, context, |it| match it.purpose {
            Purpose::Pure => true,
            Purpose::Effects => context.has_effects,
            Purpose::Cooperative => may_cooperate,
        })?;
        let (mut text, mut arguments) = (String::new(), Vec::new());
        for &(passing, ty) in &callee.parameters {
            let argument = match passing {
                Passing::Value => self.expression(site.child(), context, ty, 1),
                _ => {
                    let place = self.passed_place(&mut site.child(), context, ty, &mut text);
                    let mode = if passing == Passing::Ref { "ref " } else { "inout " };
                    let argument = format!("{}{place}", self.spelled(mode, "&"));
                    self.note(if arguments.contains(&argument) {
                        Form::AliasedArguments
                    } else {
                        Form::PlaceArguments
                    });
                    argument
                }
            };
            arguments.push(argument);
        }
        let name = self.fresh_name("v");
        text += &format!("let {name} = {};\n", self.call(&callee, &arguments));
        context.know(site.id, &name, callee.result, Kind::ReadOnly);
        Some(text)
    }

    /// A variable or an element of one. If there is none of that type, its declaration is added to `before`.
    fn passed_place(
        &mut self,
        site: &mut Site,
        context: &mut Context,
        ty: Type,
        before: &mut String,
    ) -> String {
        let holds = |whole: Type| {
            whole == ty || matches!((whole, ty), (Type::Row, Type::Real) | (Type::Trail, Type::Vector(3)))
        };
        let is_nzsl = self.is_nzsl();
        let fitting = context
            .variables
            .iter()
            .filter(|it| holds(it.ty) && (it.kind == Kind::Local || is_nzsl && it.kind == Kind::Owned));
        match site.pick_stably(fitting.map(|it| (it.id, it.clone()))) {
            Some(variable) => match variable.ty.elements().filter(|_| variable.ty != ty) {
                Some((_, count)) => format!("{}[{}]", variable.text, self.index(site, context, count)),
                None => variable.text,
            },
            None => {
                let (name, value) = (self.fresh_name("v"), self.expression(site.child(), context, ty, 1));
                *before += &format!("{} {name} = {value};\n", self.var());
                context.know(site.id, &name, ty, Kind::Local);
                name
            }
        }
    }

    /// Defines the function at its first call.
    fn call(&mut self, callee: &Signature, arguments: &[String]) -> String {
        self.note(Form::Calls);
        let name = format!("function{}", callee.number);
        if self.generator.functions.iter().all(|(known, _)| *known != name) {
            let text = self.function(callee, &name);
            self.generator.functions.push((name.clone(), text));
        }
        format!("{name}(me, local, group, {})", arguments.join(", "))
    }

    fn function(&mut self, signature: &Signature, name: &str) -> String {
        let site = &mut self.generator.function_sites.child_at(u64::from(signature.number) + 100);
        let is_cooperative = signature.purpose == Purpose::Cooperative;
        let mut context = Context {
            depth: 2,
            trips: TRIPS_OF_FUNCTION,
            is_uniform: is_cooperative,
            may_return: true,
            has_effects: signature.purpose != Purpose::Pure,
            callable: signature.number,
            free_tiles: if is_cooperative { self.all_tiles() } else { Vec::new() },
            ..Context::new(Some(signature.result))
        };
        if context.has_effects {
            self.know_globals(&mut context);
        }
        let mut parameters = String::from("me: u32, local: u32, group: u32");
        for (&(passing, ty), number) in signature.parameters.iter().zip(0..) {
            let (name, spelled) = (format!("p{number}"), ty.name());
            let (declared, text, kind) = match passing {
                Passing::Value => (format!("{name}: {spelled}"), name, Kind::ReadOnly),
                _ if !self.is_nzsl() => {
                    (format!("{name}: ptr<function, {spelled}>"), format!("(*{name})"), Kind::Local)
                }
                Passing::InOut => (format!("inout {name}: {spelled}"), name, Kind::Local),
                Passing::Ref => (format!("ref {name}: {spelled}"), name, Kind::Local),
            };
            parameters += &format!(", {declared}");
            context.know(20 + number, &text, ty, kind);
        }
        let (first_local, count) = (context.variables.len(), site.number(1..=4));
        let attribute = if site.chance(30) { self.spelled("[inline(never)]\n", "") } else { "" };
        let body = self.statements(&mut site.child(), &mut context, count)
            + &self.observe_variables(&mut site.child(), &context, first_local)
            + &self.returning(&mut site.child(), &context);
        let (result, var) = (signature.result.name(), self.var());
        format!("{attribute}fn {name}({parameters}) -> {result} {{\n{var} total = real(0.0);\n{body}}}\n")
    }
}
