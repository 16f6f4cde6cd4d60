//! Statements: assignments, branches, and every kind of exit.

use kiln_ir::Scalar;

use super::site::{Edit, Site};
use super::types::Type;
use super::{Context, Generator, Kind, Language, Variable};

/// The children of a statement's site from here on are its blocks.
pub(super) const FIRST_BLOCK: u64 = 100;
/// The values of a switch's cases; none is the default.
const CASES: [&[&[i64]]; 3] = [&[&[0], &[]], &[&[1, 3], &[0], &[]], &[&[-1, 2], &[0], &[1], &[]]];

type Form<'a> = fn(&mut Generator<'a>, &mut Site, &Context) -> Option<String>;

impl<'a> Generator<'a> {
    pub(super) fn statements(&mut self, site: &mut Site, context: &Context, count: u32) -> String {
        (0..count).map(|_| self.statement(site.child(), context)).collect()
    }

    /// The inside of one of a statement's blocks, which may end with an exit.
    pub(super) fn block(&mut self, parent: &Site, number: u64, context: &Context) -> String {
        let mut site = parent.child_at(FIRST_BLOCK + number);
        let context = Context { depth: context.depth.saturating_sub(1), ..context.clone() };
        self.scoped(|generator| {
            let (outer, count) = (generator.variables.len(), site.pick(&[1, 1, 1, 2, 2, 3]));
            generator.statements(&mut site, &context, count) + &generator.observe_variables(&mut site, outer)
        })
    }

    /// Adds a part of most variables from the `first` on to `hash`.
    pub(super) fn observe_variables(&mut self, site: &mut Site, first: usize) -> String {
        let mut text = String::new();
        for position in first..self.variables.len() {
            let variable = self.variables[position].clone();
            let mut site = site.child_at(variable.id);
            if (variable.kind != Kind::ReadOnly || variable.text.starts_with('v'))
                && site.chance(85)
                && self.is_kept(&site)
            {
                text += &self.observe(&mut site, variable);
            }
        }
        text
    }

    /// Offers a statement to the reducer. False if that has dropped it.
    pub(super) fn is_kept(&mut self, site: &Site) -> bool {
        let is_kept = !self.edits.contains_key(&site.id);
        self.statements.extend(is_kept.then_some(site.id));
        is_kept
    }

    fn statement(&mut self, mut site: Site, context: &Context) -> String {
        if let (Some(&Edit::Promote(block)), 1..) = (self.edits.get(&site.id), context.depth) {
            return format!("{{\n{}}}\n", self.block(&site, block, context));
        }
        if !self.is_kept(&site) {
            return String::new();
        }
        let nests = u32::from(context.depth > 0);
        let forms: [(u32, Form<'a>); 13] = [
            (14, Self::declaration),
            (22, Self::assignment),
            (4, Self::observation),
            (8, Self::call_statement),
            (12 * nests, Self::branch),
            (3 * nests, Self::switch),
            (11 * nests, Self::repetition),
            (7, Self::early_exit),
            (3, Self::slot_run),
            (3, Self::atomic),
            (12, Self::cooperation),
            (20 * u32::from(self.plan.has_strays), Self::stray),
            (12 * u32::from(self.plan.textures.is_some()), Self::canvas_access),
        ];
        let form = site.weighted(&forms);
        form(self, &mut site, context)
            .or_else(|| self.assignment(&mut site, context))
            .or_else(|| self.declaration(&mut site, context))
            .unwrap_or_default()
    }

    fn declaration(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let ty = self.any_type(site);
        let (value, kind) = match (site.number(0..=9), &ty) {
            (0, _) => (None, Kind::Local),
            (1 | 2, &Type::Lanes(scalar, lanes)) => (Some(self.edge(site, scalar, lanes)), Kind::Local),
            (form, _) => (
                Some(self.expression(site.child(), context, &ty, 2)),
                if form < 5 { Kind::ReadOnly } else { Kind::Local },
            ),
        };
        Some(self.declare(site, ty, kind, value.as_deref()))
    }

    fn assignment(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let value_site = site.child();
        let (place, ty) = self.writable(site, context)?;
        if let (&Type::Lanes(scalar, 3..), true) = (&ty, site.chance(25)) {
            let (value, pair) =
                (self.expression(value_site, context, &Type::Lanes(scalar, 2), 2), self.fresh_name("pair"));
            let wgsl = format!(
                "let {pair} = {value};\nlet {pair}_at = &{place};\n(*{pair}_at).z = {pair}.x;\n(*{pair}_at).x = {pair}.y;\n"
            );
            return Some(if self.language == Language::Wgsl {
                wgsl
            } else {
                format!("{place}.zx = {value};\n")
            });
        }
        let operator = match ty {
            Type::Lanes(scalar, _) if scalar.is_integer() => {
                site.pick(&["", "", "", "+", "+", "-", "*", "/", "^", "|"])
            }
            _ => "",
        };
        Some(format!("{place} {operator}= {};\n", self.expression(value_site, context, &ty, 2)))
    }

    fn observation(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let value = self.expression(site.child(), context, &Type::U32, 3);
        if self.plan.has_print && context.has_effects {
            let ty = Type::Lanes(site.pick(&[Scalar::I32, Scalar::Bool]), site.number(1..=3));
            let other = self.expression(site.child(), context, &ty, 1);
            let line = format!("print(\"{{}}: {{:x}} {{}}\", me, {value}, {other});\n");
            return Some(self.by_language(line, String::new(), String::new()));
        }
        Some(format!("hash = hash * 33u + {value};\n"))
    }

    pub(super) fn observe(&mut self, site: &mut Site, variable: Variable) -> String {
        let mut leaf = variable.ty.clone();
        while !matches!(leaf, Type::Lanes(..)) {
            leaf = site.pick(&leaf.parts());
        }
        let (text, Type::Lanes(scalar, lanes)) =
            self.descend(site, None, variable, |_, part| *part == leaf, &leaf)
        else {
            return String::new();
        };
        let words = self.spell(&Type::Lanes(Scalar::U32, lanes));
        let text = match scalar {
            Scalar::U32 => text,
            Scalar::F32 => format!("{words}({}({text}))", self.spell(&Type::Lanes(Scalar::I32, lanes))),
            Scalar::U64 | Scalar::I64 => {
                format!("{words}({text} + ({text} >> {}))", self.literal(Scalar::U32, lanes, 32))
            }
            _ => format!("{words}({text})"),
        };
        let weights = ["1u", "7u", "41u", "211u"][..lanes as usize].join(", ");
        let word = match lanes {
            1 => text,
            _ => self.integer_dot(Scalar::U32, lanes, &text, &format!("{words}({weights})")),
        };
        format!("hash = hash * 33u + {word};\n")
    }

    fn branch(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let stays_uniform = context.is_uniform && site.chance(25);
        let inner = Context { is_uniform: stays_uniform, ..context.clone() };
        let mut text = String::new();
        for number in 0..site.pick(&[1, 1, 1, 1, 2, 3]) {
            let condition = match stays_uniform {
                true if self.plan.overrides.is_some() && site.chance(50) => {
                    site.pick(&["Flag", "Factor > 2u"]).into()
                }
                true => site.pick(&["config.trips > 1u", "(group.x & 1u) == 0u", "config.bias < 0i"]).into(),
                false => self.condition(site, context),
            };
            text += &format!(
                "{}if ({condition}) {{\n{}}}",
                if number > 0 { " else " } else { "" },
                self.arm(site, number, &inner)
            );
        }
        if site.chance(50) {
            text += &format!(" else {{\n{}}}", self.arm(site, 3, &inner));
        }
        Some(text + "\n")
    }

    fn arm(&mut self, site: &mut Site, number: u64, context: &Context) -> String {
        let (text, mut ending) = (self.block(site, number, context), site.child());
        text + &if ending.chance(25) && self.is_kept(&ending) {
            self.exit(&mut ending, context).unwrap_or_default()
        } else {
            String::new()
        }
    }

    fn early_exit(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let exit = self.exit(&mut site.child(), context)?;
        Some(format!("if ({}) {{\n{exit}}}\n", self.condition(site, context)))
    }

    fn exit(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        match (site.number(0..=4), &context.leave_loop) {
            (0 | 1, Some(leave)) => Some(leave.clone()),
            (2 | 3, Some(_)) => Some("continue;\n".into()),
            _ => context.may_return.then(|| self.return_statement(site, context)),
        }
    }

    /// In WGSL and GLSL `break` leaves the switch, so a flag takes it on to the loop.
    fn switch(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let (scalar, flag) = (site.pick(&[Scalar::U32, Scalar::I32]), self.fresh_name("leaving"));
        let selector = self.expression(site.child(), context, &Type::Lanes(scalar, 1), 1);
        let is_nzsl = self.language == Language::Nzsl;
        let leave = if is_nzsl { "break;\n".into() } else { format!("{flag} = true;\nbreak;\n") };
        let leave_loop = context.leave_loop.as_ref().map(|_| leave);
        let inner = Context { is_uniform: false, leave_loop, ..context.clone() };
        let mut text = format!("{} ({selector} >> 29u) {{\n", if is_nzsl { "match" } else { "switch" });
        for (values, number) in site.pick(&CASES).iter().zip(0..) {
            let values: Vec<String> =
                values.iter().map(|&value| self.literal(scalar, 1, value).replace(['(', ')'], "")).collect();
            let label = match &values[..] {
                [] => self.by_language("_", "default", "default").into(),
                _ => {
                    self.by_language("", "case ", "case ").to_owned()
                        + &values.join(self.by_language(", ", ", ", ": case "))
                }
            };
            let mut arm = self.arm(site, number, &inner);
            if site.chance(20) {
                let condition = self.condition(site, context);
                arm = match is_nzsl {
                    true => format!("if (!{condition}) {{\n{arm}}}\n"),
                    false => format!("if ({condition}) {{\nbreak;\n}}\n{arm}"),
                };
            }
            text += &format!("{label}: {{\n{arm}}}{}\n", self.by_language("", "", " break;"));
        }
        text += "}\n";
        Some(match context.leave_loop.as_ref().filter(|_| text.contains(&format!("{flag} "))) {
            Some(leave) => {
                format!("{}{text}if ({flag}) {{\n{leave}}}\n", self.mutable(&flag, &Type::BOOL, "false"))
            }
            None => text,
        })
    }

    /// Neighbouring loads and stores, some of which a back end may join and some of which it must not.
    fn slot_run(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let (stride, skew, slots) =
            (site.pick(&[1, 2, 4, 4]), site.pick(&[0, 0, 0, 1, 2]), self.plan.slots.min(4));
        let order = site.pick(&[[0, 1, 2, 3], [0, 1, 2, 3], [3, 2, 1, 0], [0, 2, 1, 3], [0, 1, 1, 2]]);
        let operator = site.pick(&["=", "=", "+=", "^="]);
        let mut text = String::new();
        for number in order.into_iter().filter(|&number| context.has_effects && number < slots) {
            let other = self.expression(site.child(), context, &Type::U32, 0);
            text += &format!(
                "{} {operator} src[me * {stride}u + {}u] + {other};\n",
                self.slot(&format!("{number}u")),
                number + skew
            );
        }
        context.has_effects.then_some(text)
    }
}
