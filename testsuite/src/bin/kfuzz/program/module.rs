//! The entry point, and the module around it.

use std::fmt::Write;

use kiln_ir::Scalar;

use super::declarations::CONFIG;
use super::functions::FUNCTIONS;
use super::site::Site;
use super::spelling::in_glsl_words;
use super::types::Type;
use super::{Context, Family, Generator, Kind, Language, Plan};

const NZSL_HEADER: &str = "[nzsl_version(\"1.1\"), feature(kiln)]\nmodule;\n\n";
const GLSL_HEADER: &str = "#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

";

/// What shows a built-in's use, its name here, its lanes, and its name in each language.
pub(super) type Builtin = (&'static str, &'static str, u32, [&'static str; 3]);

const BUILTINS: [Builtin; 3] = [
    ("id.x", "id", 3, ["global_invocation_indices", "global_invocation_id", "gl_GlobalInvocationID"]),
    ("lane", "lane", 1, ["local_invocation_index", "local_invocation_index", "gl_LocalInvocationIndex"]),
    ("group", "group", 3, ["workgroup_indices", "workgroup_id", "gl_WorkGroupID"]),
];

impl Generator<'_> {
    pub(super) fn module(&mut self, family: Family, mut site: Site) -> String {
        let entry = match family {
            Family::Memory => {
                let body = self.memory_body(&mut site);
                self.entry_with("id.x", &body)
            }
            _ => self.entry_point(site),
        };
        let functions = self.functions.iter().map(|(_, text)| format!("{text}\n"));
        self.finish(&self.with_declarations(functions.collect::<String>() + &entry))
    }

    /// Adds the language's header, indents, and puts in GLSL's words.
    pub(super) fn finish(&self, text: &str) -> String {
        let enable = if text.contains("f16") { "enable f16;\n\n" } else { "" };
        let text = indent(&[self.by_language(NZSL_HEADER, enable, GLSL_HEADER), text].concat());
        if self.is_glsl() { in_glsl_words(&text) } else { text }
    }

    /// Brings into scope what every function can read, and with `has_effects` write.
    pub(super) fn know_globals(&mut self, has_effects: bool) {
        self.know(0, "me", Type::U32, Kind::ReadOnly);
        self.know(1, "table", Type::Array(self.plan.record().into(), Plan::TABLE), Kind::ReadOnly);
        for ((name, ty), id) in CONFIG.into_iter().zip(2..) {
            self.know(id, &format!("config.{name}"), ty, Kind::ReadOnly);
        }
        if has_effects && !self.plan.streams {
            self.know(10, &self.state(), Plan::state(), Kind::Owned);
        }
    }

    /// Whether `state` is in workgroup memory, with an element for each invocation. NZSL has no private globals.
    pub(super) fn shares_state(&self) -> bool {
        self.plan.shares_state || self.language == Language::Nzsl
    }

    fn state(&self) -> String {
        if self.shares_state() {
            format!("state[me % {}u]", self.plan.workgroup_size())
        } else {
            "state".into()
        }
    }

    fn entry_point(&mut self, mut site: Site) -> String {
        let plan = self.plan;
        self.know_globals(true);
        self.know(11, "records[me]", plan.record(), Kind::Owned);
        self.know(12, "lane", Type::U32, Kind::ReadOnly);
        self.know(13, "group", Type::Lanes(Scalar::U32, 3), Kind::ReadOnly);
        let context = Context {
            depth: if plan.streams { site.number(0..=2) } else { 3 },
            loops: 0,
            leave_loop: None,
            may_return: plan.streams,
            may_fetch: true,
            is_uniform: !plan.streams,
            has_effects: true,
            callable: FUNCTIONS,
            result: None,
        };
        let count = if plan.streams { site.number(1..=5) } else { site.number(4..=9) };
        let mut body = self.mutable("hash", &Type::U32, "0u");
        body += &self.statements(&mut site, &context, count);
        // Past the last barrier, an invocation may leave alone.
        body += &self.statements(&mut site, &Context { may_return: true, is_uniform: false, ..context }, 1);
        body += &self.observe_variables(&mut site, 0);
        body += &self.keep_hash(if plan.streams { site.pick(&["=", "+="]) } else { "+=" });
        let has_state =
            body.contains("state") || self.functions.iter().any(|(_, text)| text.contains("state"));
        // Only WGSL zeroes workgroup memory.
        if has_state && self.shares_state() && self.language != Language::Wgsl {
            body.insert_str(0, &format!("{} = {};\n", self.state(), self.zero(&Plan::state())));
        }
        body = match site.number(0..=3) {
            _ if !plan.streams => body,
            0 => format!("if (me < config.count) {{\n{body}}}\n"),
            1 => format!("if (me >= {}) {{\nreturn;\n}}\n{body}", self.length_of("records")),
            _ => format!("if (me >= config.count) {{\nreturn;\n}}\n{body}"),
        };
        let me = if plan.workgroup[1] == 1 && site.chance(75) {
            "id.x".into()
        } else {
            format!("group.x * {} + lane", self.per_invocation(1))
        };
        self.entry_with(&me, &body)
    }

    fn entry_with(&self, me: &str, body: &str) -> String {
        self.workgroup_declaration() + &self.main(&BUILTINS, &(self.fixed("me", &Type::U32, me) + body))
    }

    /// The entry point that has this body, and takes the built-ins that it uses.
    pub(super) fn main(&self, builtins: &[Builtin], body: &str) -> String {
        let (mut parameters, mut start) = (Vec::new(), String::new());
        for &(_, name, lanes, [nzsl, wgsl, glsl]) in builtins.iter().filter(|(sign, ..)| body.contains(sign))
        {
            let ty = Type::Lanes(Scalar::U32, lanes);
            match self.language {
                Language::Nzsl => parameters.push(format!("[builtin({nzsl})] {}", self.typed(name, &ty))),
                Language::Wgsl => parameters.push(format!("@builtin({wgsl}) {}", self.typed(name, &ty))),
                Language::Glsl => start += &self.fixed(name, &ty, glsl),
            }
        }
        self.function_text("main", &parameters, None, &(start + body))
    }

    /// Leaves `hash` where the host sees it.
    pub(super) fn keep_hash(&self, operator: &str) -> String {
        format!("{} {operator} hash;\n", self.slot("0u"))
    }
}

fn indent(text: &str) -> String {
    let (mut indented, mut depth) = (String::new(), 0);
    for line in text.lines() {
        depth -= usize::from(line.starts_with('}'));
        let _ = writeln!(indented, "{}{line}", "    ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    indented
}
