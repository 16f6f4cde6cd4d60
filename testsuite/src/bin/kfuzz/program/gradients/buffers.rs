//! What a program declares outside its functions, and the ways in which it reads and writes buffers.

use kiln_ir::Scalar;

use super::plan::Writing;
use super::types::{MEMBERS, Type};
use super::{Context, Form, GradientPlan, Writer, mentions};
use crate::program::site::Site;

/// Each storage buffer with its element, by binding. The first five are only read.
const BUFFERS: [(&str, &str); 11] = [
    ("xs", "real"),
    ("points", "real3"),
    ("bodies", "Body"),
    ("cells", "real"),
    ("picks", "u32"),
    ("ys", "real"),
    ("totals", "real"),
    ("states", "Body"),
    ("rows", "real"),
    ("sums", "real"),
    ("relay", "real"),
];
const INPUTS: usize = 5;

impl Writer<'_, '_> {
    /// Only what `code` names.
    pub(super) fn declarations(&self, code: &str) -> String {
        let resources = self.resources(code) + &self.shared_arrays(code);
        self.types(&format!("{resources} {code}")) + &resources + "\n"
    }

    fn types(&self, code: &str) -> String {
        let has_body = mentions(code, "Body");
        let aliases = [
            ("real2", "vec2[real]"),
            ("real3", "vec3[real]"),
            ("real4", "vec4[real]"),
            ("matrix2", self.spelled("mat2[real]", "mat2x2[real]")),
            ("matrix3", self.spelled("mat3[real]", "mat3x3[real]")),
            ("Row", "array[real, 4]"),
            ("Trail", "array[vec3[real], 3]"),
        ];
        let mut text = format!("alias real = {};\n", self.plan.real.name());
        for (name, ty) in aliases {
            if mentions(code, name) || has_body && MEMBERS.iter().any(|(_, ty)| ty.name() == name) {
                let ty = self.spelled(ty.into(), ty.replace('[', "<").replace(']', ">"));
                text += &format!("alias {name} = {ty};\n");
            }
        }
        if has_body {
            let members: String =
                MEMBERS.iter().map(|(name, ty)| format!("{name}: {}, ", ty.name())).collect();
            text +=
                &format!("{}struct Body {{ {members}kind: u32 }}\n", self.spelled("[layout(std430)] ", ""));
        }
        if mentions(code, "Config") {
            let shift = self.spelled("vec3[real]", "vec3<real>");
            text += &format!("struct Config {{ gain: real, count: u32, shift: {shift} }}\n");
        }
        text
    }

    fn resources(&self, code: &str) -> String {
        let mut lines = Vec::new();
        for (binding, (name, element)) in BUFFERS.into_iter().enumerate() {
            if !mentions(code, name) {
                continue;
            }
            lines.push(if self.is_nzsl() {
                let access = if binding < INPUTS { ", readonly" } else { "" };
                format!("[binding({binding})] {name}: storage[dyn_array[{element}]{access}],\n")
            } else {
                let access = if binding < INPUTS { "" } else { ", read_write" };
                let element = if name == "sums" { "atomic<real>" } else { element };
                format!("@group(0) @binding({binding}) var<storage{access}> {name}: array<{element}>;\n")
            });
        }
        if mentions(code, "config") {
            let binding = BUFFERS.len();
            lines.push(self.spelled(
                format!("[binding({binding})] config: uniform[Config],\n"),
                format!("@group(0) @binding({binding}) var<uniform> config: Config;\n"),
            ));
        }
        for (name, ty) in Self::PRIVATE_GLOBALS.into_iter().filter(|(name, _)| mentions(code, name)) {
            lines.push(format!("var<private> {name}: {};\n", ty.name()));
        }
        self.spelled(format!("external {{\n{}}}\n", lines.concat()), lines.concat())
    }

    /// Only WGSL has these.
    pub(super) const PRIVATE_GLOBALS: [(&'static str, Type); 2] =
        [("carry", Type::Real), ("history", Type::Row)];

    /// WGSL has no atomics on `f64`.
    pub(super) fn has_atomics(&self) -> bool {
        self.is_nzsl() || self.plan.real == Scalar::F32
    }

    /// A read of an input, if one holds a `wanted`.
    pub(super) fn input(&mut self, site: &mut Site, context: &Context, wanted: Type) -> Option<String> {
        if wanted == Type::Real
            && site.chance(15)
            && let Some(cell) = self.cell(site, context)
        {
            return Some(cell);
        }
        let inputs = [
            (6, "xs", Type::Real),
            (2, "points", Type::Vector(3)),
            (2, "bodies", Type::Body),
            (1, "config.gain", Type::Real),
            (1, "config.shift", Type::Vector(3)),
        ];
        let fitting = inputs.into_iter().filter(|(.., ty)| ty.reaches(wanted));
        let choices: Vec<_> = fitting.map(|(weight, name, ty)| (weight, (name, ty))).collect();
        let (name, ty) = (!choices.is_empty()).then(|| site.weighted(&choices))?;
        let length = self.plan.length_of(name);
        let whole = match (name, site.number(0..=9)) {
            ("config.gain" | "config.shift", _) => name.into(),
            // Often no other invocation reads a point, so its gradient needs no atomic.
            ("points", 0..=8) | (_, 0..=2) => format!("{name}[me]"),
            ("xs", 3) => format!("xs[me + {}u]", site.number(1..=2)),
            ("xs", 4) => format!("xs[2u * me + {}u]", site.number(0..=1)),
            ("xs", 5) => "xs[max(me, 1u) - 1u]".into(),
            (_, 6) => format!("{name}[{}]", site.pick(&["group", "local"])),
            (_, 7) => {
                self.note(Form::Gathers);
                let at = self.index(site, context, self.plan.length_of("picks"));
                format!("{name}[picks[{at}] % {length}u]")
            }
            _ => format!("{name}[{}]", self.index(site, context, length)),
        };
        Some(self.part(site, context, &whole, ty, wanted))
    }

    /// A read of the input on which the result must depend.
    pub(super) fn anchor(&self) -> &'static str {
        match self.plan.wrt[0] {
            "xs" => "xs[me]",
            "points" => "points[me].y",
            "bodies" => "bodies[me].mass",
            _ => "config.gain",
        }
    }

    /// This invocation's element of `ys` with the given number.
    pub(super) fn slot(&self, number: &str) -> String {
        if self.plan.slots_adjoin {
            format!("ys[me * {}u + {number}]", GradientPlan::SLOTS)
        } else {
            format!("ys[{number} * {}u + me]", self.plan.invocations())
        }
    }

    pub(super) fn output(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        if !context.has_effects {
            return None;
        }
        match (site.number(0..=5), self.plan.writing) {
            (0 | 1, _) if self.has_atomics() => {
                self.note(Form::AtomicOutputs);
                let index = self.index(site, context, GradientPlan::SUMS);
                let value = self.value(site, context, Type::Real);
                Some(format!("atomicAdd({}sums[{index}], {value});\n", self.spelled("", "&")))
            }
            (2, _) => {
                let ty = site.pick(&[Type::Body, Type::Body, Type::Real, Type::Vector(3), Type::Row]);
                let place = self.part(site, context, "states[me]", Type::Body, ty);
                Some(format!("{place} = {};\n", self.value(site, context, ty)))
            }
            (_, Writing::Overwritten | Writing::Accumulated) => {
                let adds = self.plan.writing == Writing::Accumulated || site.chance(25);
                let number = self.index(site, context, GradientPlan::SLOTS);
                let value = self.value(site, context, Type::Real);
                Some(format!("{} {} {value};\n", self.slot(&number), if adds { "+=" } else { "=" }))
            }
            _ => None,
        }
    }
}
