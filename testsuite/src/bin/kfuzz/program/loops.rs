//! Loops of every shape. The body sees the counter, `stepN`, but cannot change it, so each ends soon.

use kiln_ir::Scalar;

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind, Language};

/// A counter's type, start, test and next value; `@` stands for the counter.
const COUNTERS: [(Scalar, &str, &str, &str); 10] = [
    (Scalar::U32, "8u", "@ > 0u", "@ >> 1u"),
    (Scalar::U32, "1u", "@ < 9u", "@ * 2u"),
    (Scalar::I32, "9i", "@ != 0i", "@ / 2i"),
    (Scalar::I32, "2i", "@ >= -1i", "@ - 1i"),
    (Scalar::U32, "3u", "@ <= 3u", "@ - 1u"),
    (Scalar::U32, "4294967294u + (me & 1u)", "@ != 2u", "@ + 1u"),
    (Scalar::I32, "2147483645i", "@ > 0i", "@ + 1i"),
    (Scalar::U32, "me & 3u", "@ < 11u", "@ + 4u"),
    (Scalar::I32, "i32(me & 3u)", "-3i < @", "@ + -2i"),
    (Scalar::U32, "0u", "@ <= config.trips", "@ + 1u"),
];

impl Generator<'_> {
    pub(super) fn repetition(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        if context.loops >= 2 {
            return None;
        }
        let step = self.fresh_name("step");
        if context.is_uniform && site.chance(30) {
            let (end, inner) = (
                site.pick(&["2u", "config.trips"]),
                Context { loops: context.loops + 1, leave_loop: None, ..context.clone() },
            );
            let body = self.loop_body(site, &inner, &step, Type::U32);
            return Some(self.range(&step, &Type::U32, ["0u", end, "1u"], &body));
        }
        let inner = Context {
            loops: context.loops + 1,
            leave_loop: Some("break;\n".into()),
            is_uniform: false,
            ..context.clone()
        };
        Some(match site.number(0..=9) {
            0..=3 => self.range_loop(site, &inner, &step),
            4..=7 => self.counter_loop(site, &inner, &step),
            8 => self.array_loop(site, &inner, &step),
            _ => self.stride_loop(site, &step),
        })
    }

    fn loop_body(&mut self, site: &Site, context: &Context, step: &str, ty: Type) -> String {
        self.scoped(|generator| {
            generator.know(site.id, step, ty, Kind::ReadOnly);
            generator.block(site, 0, context)
        })
    }

    fn range_loop(&mut self, site: &mut Site, context: &Context, step: &str) -> String {
        let scalar = site.pick(&[Scalar::U32, Scalar::U32, Scalar::I32]);
        let (ty, by) = (Type::Lanes(scalar, 1), site.pick(&[1, 1, 1, 2]));
        let start = if scalar == Scalar::I32 { site.pick(&[-2, 0]) } else { site.pick(&[0, 0, 1]) };
        let (mut text, mut end) =
            (String::new(), self.literal(scalar, 1, start + by * i64::from(site.number(0..=5))));
        if site.chance(40) {
            let value = self.expression(site.child(), context, &ty, 1);
            end = format!("{step}_end");
            text = self.fixed(&end, &ty, &format!("{value} & {}", self.literal(scalar, 1, 3)));
        } else if self.plan.overrides.is_some() && scalar == Scalar::U32 && site.chance(50) {
            end = "Factor".into();
        }
        let hints = [("[unroll(hint)] ", "[[unroll]] "), ("[unroll(never)] ", "[[dont_unroll]] ")];
        let (nzsl, glsl) = if site.chance(40) { site.pick(&hints) } else { ("", "") };
        let body = self.loop_body(site, context, step, ty.clone());
        let [start, by] = [start, by].map(|number| self.literal(scalar, 1, number));
        text + self.by_language(nzsl, "", glsl) + &self.range(step, &ty, [&start, &end, &by], &body)
    }

    fn counter_loop(&mut self, site: &mut Site, context: &Context, step: &str) -> String {
        let ((scalar, start, test, next), form) = (site.pick(&COUNTERS), site.number(0..=3));
        let mut body = self.loop_body(site, context, step, Type::Lanes(scalar, 1));
        // What the range analysis believes of the counter decides this.
        let mut probe = site.child();
        if probe.chance(50) && self.is_kept(&probe) {
            let (test, edge) =
                (probe.pick(&["<", ">=", "/", "&"]), self.literal(scalar, 1, probe.pick(&[1, 2, 4, 8])));
            body.insert_str(0, &format!("hash += u32({step} {test} {edge});\n"));
        }
        let (counter, ty) = (format!("{step}_next"), Type::Lanes(scalar, 1));
        let spelled = |pattern: &str, name: &str| pattern.replace('@', name);
        let advance =
            format!("{}{counter} = {};\n", self.fixed(step, &ty, &counter), spelled(next, &counter));
        let (declared, goes_on) = (self.mutable(&counter, &ty, start), spelled(test, &counter));
        let as_while = format!("{declared}while ({goes_on}) {{\n{advance}{body}}}\n");
        let (first, test, next) = (self.mutable(step, &ty, start), spelled(test, step), spelled(next, step));
        // Each counter passes its first test, so a loop that tests at its end makes the same trips.
        match (form, self.language) {
            (2, _) => {
                let head = self.by_language("while (true)", "loop", "for (;;)");
                format!("{declared}{head} {{\nif (!({goes_on})) {{\nbreak;\n}}\n{advance}{body}}}\n")
            }
            (0, _) | (_, Language::Nzsl) => as_while,
            (1, _) => format!("for ({} {test}; {step} = {next}) {{\n{body}}}\n", first.trim_end()),
            (_, Language::Wgsl) => {
                format!(
                    "{first}loop {{\n{{\n{body}}}\ncontinuing {{\n{step} = {next};\nbreak if !({test});\n}}\n}}\n"
                )
            }
            (_, Language::Glsl) => format!("{first}do {{\n{body}}} while (({step} = {next}, {test}));\n"),
        }
    }

    fn array_loop(&mut self, site: &mut Site, context: &Context, step: &str) -> String {
        let (element, length) = (Type::storable(site, &[], 0), site.number(1..=4));
        let in_scope = self.variable(site, |variable| matches!(variable.ty, Type::Array(..)));
        let ty = in_scope.map_or(Type::Array(element.into(), length), |variable| variable.ty);
        let (array, parts, each) =
            (self.expression(site.child(), context, &ty, 1), ty.parts(), format!("each_{step}"));
        let body = self.loop_body(site, context, &each, parts[0].clone());
        if self.language == Language::Nzsl {
            return format!("for {each} in {array} {{\n{body}}}\n");
        }
        let all = format!("all_{step}");
        let body = self.fixed(&each, &parts[0], &format!("{all}[{step}]")) + &body;
        let count = format!("{}u", parts.len());
        self.fixed(&all, &ty, &array) + &self.range(step, &Type::U32, ["0u", &count, "1u"], &body)
    }

    /// A sum over `src`, whose loads a back end can issue ahead: across the launch, or along one row.
    fn stride_loop(&mut self, site: &mut Site, step: &str) -> String {
        let (length, stride) =
            (self.length_of("src"), format!("{}u", self.plan.invocations().max(site.pick(&[16, 24]))));
        let row = format!("{}u", site.pick(&[4, 8, 13, 16]));
        let (bounds, index) = match site.chance(50) {
            true => (["me", &length, &stride], step.into()),
            false => (["0u", &row, "1u"], format!("me * 4u + {step}")),
        };
        self.range(
            step,
            &Type::U32,
            bounds,
            &format!("hash = hash {} src[{index}];\n", site.pick(&["+", "^", "* 3u +"])),
        )
    }
}
