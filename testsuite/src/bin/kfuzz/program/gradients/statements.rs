//! Declarations, assignments, branches and exits.

use super::types::Type;
use super::{Context, Form, Integer, Kind, Writer};
use crate::program::site::{Edit, Site};

/// Gives `None` where that kind of statement cannot stand.
type Statement<W> = fn(&mut W, &mut Site, &mut Context) -> Option<String>;

impl Writer<'_, '_> {
    /// What they declare stays in `context`.
    pub(super) fn statements(&mut self, site: &mut Site, context: &mut Context, count: u32) -> String {
        (0..count).map(|_| self.statement(site.child(), context)).collect()
    }

    /// The block with this number among those of the statement at `parent`, without its braces.
    pub(super) fn block(&mut self, parent: &Site, number: u64, context: &Context) -> String {
        // The first children are the statement's expressions.
        let site = &mut parent.child_at(100 + number);
        let mut inner = Context { depth: context.depth.saturating_sub(1), ..context.clone() };
        let count = site.number(1..=3);
        let text = self.statements(site, &mut inner, count);
        text + &self.observe_variables(site, &inner, context.variables.len())
    }

    /// Adds the variables from the `first` on to `total`.
    pub(super) fn observe_variables(&mut self, site: &mut Site, context: &Context, first: usize) -> String {
        let mut text = String::new();
        for variable in &context.variables[first..] {
            let mut site = site.child_at(variable.id);
            if site.chance(85) && self.generator.is_kept(&site) {
                text += &Self::observed(context, &Self::summary(&variable.text, variable.ty));
            }
        }
        text
    }

    pub(super) fn observed(context: &Context, value: &str) -> String {
        match context.rate {
            Some(rate) => format!("total += {rate} * {value};\n"),
            None => format!("total += {value};\n"),
        }
    }

    fn statement(&mut self, mut site: Site, context: &mut Context) -> String {
        if let (Some(&Edit::Promote(block)), 1..) = (self.generator.edits.get(&site.id), context.depth) {
            return format!("{{\n{}}}\n", self.block(&site, block, context));
        }
        if !self.generator.is_kept(&site) {
            return String::new();
        }
        let nests = u32::from(context.depth > 0);
        let forms: [(u32, Statement<Self>); 13] = [
            (10, Self::declaration),
            (4, Self::integer_statement),
            (24, Self::assignment),
            (5, Self::observation),
            (9, Self::output),
            (12, Self::call_statement),
            (10, Self::early_exit),
            (11 * nests, Self::branch),
            (4 * nests, Self::switch),
            (20 * nests, Self::any_loop),
            (10 * nests, Self::sweep),
            (30 * nests, Self::cooperation),
            (10 * nests, Self::shared_records),
        ];
        loop {
            if let Some(text) = site.weighted(&forms)(self, &mut site, context) {
                return text;
            }
        }
    }

    pub(super) fn declaration(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let ty = Type::any(site);
        let (name, kind) = (self.fresh_name("v"), if site.chance(80) { Kind::Local } else { Kind::ReadOnly });
        let keyword = if kind == Kind::Local { self.var() } else { "let" };
        let text = if kind == Kind::Local && site.chance(10) {
            format!("{keyword} {name}: {};\n", ty.name())
        } else {
            let depth = if ty.is_lanes() { 2 } else { 1 };
            format!("{keyword} {name} = {};\n", self.expression(site.child(), context, ty, depth))
        };
        context.know(site.id, &name, ty, kind);
        Some(text)
    }

    /// An integer that follows from floats, or changes from trip to trip.
    fn integer_statement(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let mutable = context.integers.iter().filter(|it| it.is_mutable).map(|it| (it.id, it.text.clone()));
        if let Some(name) = site.pick_stably(mutable).filter(|_| site.chance(70)) {
            return Some(format!("{name} = ({name} * 5u + {}) % 17u;\n", self.integer(site, context, false)));
        }
        let (name, value) = (self.fresh_name("k"), self.expression(site.child(), context, Type::Real, 1));
        context.integers.push(Integer {
            id: site.id,
            text: name.clone(),
            is_uniform: false,
            is_mutable: true,
        });
        Some(format!("{} {name} = u32(abs({value}) * 5.0 + 0.3719);\n", self.var()))
    }

    pub(super) fn assignment(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let places = context.variables.iter().filter(|variable| variable.kind != Kind::ReadOnly);
        let variable = site.pick_stably(places.map(|variable| (variable.id, variable)))?;
        let may_be_whole = context.rate.is_none() || variable.ty.is_lanes();
        let ty = match Type::lanes(site) {
            _ if may_be_whole && site.chance(35) => variable.ty,
            part if variable.ty.reaches(part) => part,
            _ => Type::Real,
        };
        let place = self.part(site, context, &variable.text, variable.ty, ty);
        if place.contains('%') {
            self.note(Form::DynamicStores);
        }
        let value = self.expression(site.child(), context, ty, if ty.is_lanes() { 2 } else { 1 });
        Some(match (context.rate, site.number(0..=9)) {
            (Some(rate), _) => format!("{place} += {rate} * ({value} - {place});\n"),
            (_, 0) if ty.is_lanes() => format!("{place} *= 0.75 + 0.25 * {value};\n"),
            (_, 1..=5) if ty.is_lanes() => format!("{place} = 0.7 * {place} + 0.3 * {value};\n"),
            _ => format!("{place} = {value};\n"),
        })
    }

    fn observation(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        Some(Self::observed(context, &self.value(site, context, Type::Real)))
    }

    fn branch(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let is_uniform = context.is_uniform && site.chance(40);
        let inner = if is_uniform { context.clone() } else { context.divergent() };
        let condition = self.condition(site, context, is_uniform);
        let mut text = format!("if ({condition}) {{\n{}", self.arm(site, 0, &inner));
        if site.chance(20) {
            let condition = self.condition(site, &inner, is_uniform);
            text += &format!("}} else if ({condition}) {{\n{}", self.block(site, 2, &inner));
        }
        if site.chance(50) {
            text += &format!("}} else {{\n{}", self.block(site, 1, &inner));
        }
        Some(text + "}\n")
    }

    /// A block that may end with an exit.
    fn arm(&mut self, site: &Site, number: u64, context: &Context) -> String {
        let block = self.block(site, number, context);
        let site = &mut site.child_at(200 + number);
        let has_exit = site.chance(25) && self.generator.is_kept(site);
        block + &has_exit.then(|| self.exit(site, context)).flatten().unwrap_or_default()
    }

    fn switch(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        self.note(Form::Switches);
        let is_uniform = context.is_uniform && site.chance(30);
        let mut inner = if is_uniform { context.clone() } else { context.divergent() };
        inner.depth = inner.depth.min(2);
        let selector = self.integer(site, context, is_uniform);
        let mut text = format!("{} ({selector} % 4u) {{\n", self.spelled("match", "switch"));
        let labels = self.spelled(["0u:", "1u, 3u:", "_:"], ["case 0u:", "case 1u, 3u:", "default:"]);
        for (label, number) in labels.into_iter().zip(0..) {
            let arm =
                if number < 2 { self.arm(site, number, &inner) } else { self.block(site, number, &inner) };
            text += &format!("{label} {{\n{arm}}}\n");
        }
        Some(text + "}\n")
    }

    fn early_exit(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let exit = self.exit(site, context)?;
        let mut condition = self.condition(site, context, context.is_uniform);
        if context.rate.is_some() && exit != "continue;\n" {
            // A long loop must not end at once.
            let counter = context.integers.iter().rfind(|it| it.is_uniform || !context.is_uniform)?;
            condition = format!("{} > 90u && ({condition})", counter.text);
        }
        Some(format!("if ({condition}) {{\n{exit}}}\n"))
    }

    fn exit(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        if context.may_leave_loop && site.chance(80) {
            self.note(Form::LoopExits);
            return Some(site.pick(&["break;\n", "continue;\n"]).into());
        }
        if !context.may_return {
            return None;
        }
        self.note(Form::EarlyReturns);
        Some(self.returning(site, context))
    }
}
