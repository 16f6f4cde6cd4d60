//! Loops: counted up, down and in strides, doubling, steered by floats, and tested last.

use super::types::Type;
use super::{Context, Form, GradientPlan, Integer, Kind, Writer};
use crate::program::site::Site;

/// How often a loop runs.
struct Trips {
    /// A `u32`.
    text: String,
    most: u32,
    is_uniform: bool,
}

impl Writer<'_, '_> {
    pub(super) fn any_loop(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let most = context.trips.min(site.pick(&[2, 3, 4, 5, 8, 20]));
        (most > 1).then(|| {
            let trips = self.trips(site, context, 0, most);
            self.loop_of(site, context, trips)
        })
    }

    /// Enough trips that a backward kernel cannot keep them all.
    pub(super) fn long_loop(&mut self, site: &mut Site, context: &Context) -> String {
        self.note(Form::LongLoops);
        let least = site.pick(&[100, 130, 257, 300, 600, 1025, 2100]);
        let trips = self.trips(site, context, least, least + least / 2);
        let is_short = least < 200;
        let context = Context {
            depth: if least < 500 { 3 } else { 2 },
            trips: trips.most * if is_short { 8 } else { 3 },
            rate: Some((2000.0 / f64::from(least)).ceil() / 1000.0),
            callable: if is_short { context.callable } else { 0 },
            ..context.clone()
        };
        self.loop_of(site, &context, trips)
    }

    fn trips(&mut self, site: &mut Site, context: &Context, least: u32, most: u32) -> Trips {
        let span = most - least;
        let (varying, is_uniform) = match site.number(0..=9) {
            0..=2 => return Trips { text: format!("{most}u"), most, is_uniform: true },
            3 | 4 => (format!("config.count * {span}u / {}u", GradientPlan::GREATEST_INTEGER), true),
            5 | 6 => (format!("({} * 7u + 2u) % {}u", self.integer(site, context, true), span + 1), true),
            _ => (format!("({} * 7u + 2u) % {}u", self.integer(site, context, false), span + 1), false),
        };
        Trips { text: if least == 0 { varying } else { format!("{least}u + {varying}") }, most, is_uniform }
    }

    fn loop_of(&mut self, site: &mut Site, context: &Context, trips: Trips) -> String {
        self.note(Form::Loops);
        let shape = site.number(0..=11);
        let is_steered = shape == 0;
        let has_uniform_trips = trips.is_uniform && !is_steered;
        if !has_uniform_trips {
            self.note(Form::DivergentLoops);
        }
        // Otherwise invocations may leave it one by one.
        let is_uniform = context.is_uniform && has_uniform_trips && site.chance(70);
        let mut inner = if is_uniform { context.clone() } else { context.divergent() };
        inner.trips = context.trips / trips.most;
        inner.may_leave_loop = true;
        let (i, count, var) = (self.fresh_name("c"), self.fresh_name("n"), self.var());
        inner.integers.push(Integer { id: site.id, text: i.clone(), is_uniform, is_mutable: false });

        let mut tail = String::new();
        let head = match shape {
            0 => {
                // As a ray is marched: the distance has a gradient, and decides the trips.
                let (distance, step) = (self.fresh_name("t"), self.value(site, &inner, Type::Real));
                inner.know(
                    site.id,
                    &format!("({distance} / {}.0)", trips.most + 1),
                    Type::Real,
                    Kind::ReadOnly,
                );
                format!(
                    "{var} {i} = 0u;\n{var} {distance} = real(0.0);\nwhile ({distance} < 0.7319 * real({count})) {{\n\
                     {i} += 1u;\n{distance} += 0.8 + 0.2 * {step};\n"
                )
            }
            1 => format!("{var} {i} = {count};\nwhile ({i} > 0u) {{\n{i} -= 1u;\n"),
            2 => {
                let signed = self.fresh_name("j");
                self.spelled(
                    format!("for {signed} in -i32({count}) -> 0i {{\nlet {i} = u32(-{signed});\n"),
                    format!("for (var {signed} = i32({count}) - 1; {signed} >= 0; {signed}--) {{\nlet {i} = u32({signed});\n"),
                )
            }
            3 if trips.most < 30 => {
                format!("{var} {i} = 1u;\nwhile ({i} < (1u << {count})) {{\n{i} *= 2u;\n")
            }
            4 | 5 => {
                let (start, step) = (if is_uniform { "group" } else { "local" }, site.number(2..=5));
                self.range(&i, start, &format!("{count} * {step}u"), &format!("{step}u"))
            }
            6..=8 if !self.is_nzsl() => {
                self.note(Form::Continuing);
                let mut last =
                    Context { may_leave_loop: false, may_return: false, depth: 1, ..inner.clone() };
                let statements = self.statements(&mut site.child(), &mut last, 1);
                tail = format!("continuing {{\n{statements}{i}++;\nbreak if {i} >= {count};\n}}\n");
                format!("var {i} = 0u;\nloop {{\n")
            }
            6 => format!("let {i} = 0u;\nwhile (true) {{\nif ({i} == {count}) {{\nbreak;\n}}\n{i} += 1u;\n"),
            _ => self.range(&i, "0u", &count, "1u"),
        };
        // Most loops carry something from trip to trip.
        let carrier = &mut site.child_at(300);
        let is_carried = carrier.chance(75) && self.generator.is_kept(carrier);
        let carried = is_carried.then(|| self.assignment(carrier, &mut inner)).flatten().unwrap_or_default();
        let body = self.block(site, 0, &inner);
        let body = if site.chance(50) { carried + &body } else { body + &carried };
        format!("let {count} = {};\n{head}{body}{tail}}}\n", trips.text)
    }

    /// The head of a counted loop, with its brace.
    pub(super) fn range(&self, counter: &str, start: &str, end: &str, step: &str) -> String {
        self.spelled(
            format!("for {counter} in {start} -> {end} : {step} {{\n"),
            format!("for (var {counter} = {start}; {counter} < {end}; {counter} += {step}) {{\n"),
        )
    }
}
