//! The entry point, and the declarations that the code turns out to need.

use std::fmt::Write;

use kiln_ir::Scalar;

use super::functions::FUNCTIONS;
use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind, Language, Layout, Plan};

/// The members of `config`, which every language lays out alike.
const CONFIG: [(&str, Type); 5] = [
    ("count", Type::U32),
    ("trips", Type::U32),
    ("bias", Type::I32),
    ("scale", Type::Lanes(Scalar::F32, 3)),
    ("turn", Type::Matrix(3, 3)),
];

impl Generator<'_> {
    pub(super) fn module(&mut self, site: Site) -> String {
        let entry = self.entry_point(site);
        let functions = self.functions.iter().map(|(_, text)| format!("{text}\n"));
        let mut text = functions.collect::<String>() + &entry;
        text.insert_str(0, &self.resources(&text));
        for ty in self.plan.structs.iter().rev() {
            if let Type::Struct(definition) = ty
                && text.contains(&definition.name)
            {
                text.insert_str(0, &self.structure(&definition.name, &definition.members));
            }
        }
        let enable = if text.contains("f16") { "enable f16;\n\n" } else { "" };
        indent(&[self.either("[nzsl_version(\"1.1\"), feature(kiln)]\nmodule;\n\n", enable), &text].concat())
    }

    /// Brings into scope what every function can read, and with `has_effects` write.
    pub(super) fn know_globals(&mut self, has_effects: bool) {
        self.know(0, "me", Type::U32, Kind::ReadOnly);
        self.know(1, "table", Type::Array(self.plan.record().into(), Plan::TABLE), Kind::ReadOnly);
        for ((name, ty), id) in CONFIG.into_iter().zip(2..) {
            self.know(id, &format!("config.{name}"), ty, Kind::ReadOnly);
        }
        if has_effects && !self.plan.streams {
            self.know(10, &self.state(), Type::U32, Kind::Owned);
        }
    }

    /// A private global, which NZSL lacks.
    fn state(&self) -> String {
        self.either(format!("state[me % {}u]", self.plan.workgroup_size()), "state".into())
    }

    fn entry_point(&mut self, mut site: Site) -> String {
        let (plan, size) = (self.plan, self.plan.workgroup_size());
        self.know_globals(true);
        self.know(11, "records[me]", plan.record(), Kind::Owned);
        self.know(12, "lane", Type::U32, Kind::ReadOnly);
        self.know(13, "group", Type::Lanes(Scalar::U32, 3), Kind::ReadOnly);
        let context = Context {
            depth: if plan.streams { site.number(0..=2) } else { 3 },
            loops: 0,
            leave_loop: None,
            may_return: plan.streams,
            is_uniform: !plan.streams,
            has_effects: true,
            callable: FUNCTIONS,
            result: None,
        };
        let count = if plan.streams { site.number(1..=5) } else { site.number(4..=9) };
        let mut body = self.statements(&mut site, &context, count);
        // Past the last barrier, an invocation may leave alone.
        body += &self.statements(&mut site, &Context { may_return: true, is_uniform: false, ..context }, 1);
        body += &self.observe_variables(&mut site, 0);
        body = format!(
            "{} hash = 0u;\n{body}{}",
            self.var(),
            self.keep_hash(if plan.streams { site.pick(&["=", "+="]) } else { "+=" })
        );
        if self.language == Language::Nzsl
            && (body.contains("state") || self.functions.iter().any(|(_, text)| text.contains("state")))
        {
            body.insert_str(0, &format!("{} = 0u;\n", self.state()));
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
            format!("group.x * {size}u + lane")
        };
        body = format!("let me = {me};\n{body}");
        let builtins = [
            ("id.x", "id: vec3[u32]", "global_invocation_indices", "global_invocation_id"),
            ("lane", "lane: u32", "local_invocation_index", "local_invocation_index"),
            ("group", "group: vec3[u32]", "workgroup_indices", "workgroup_id"),
        ];
        let parameters =
            builtins.iter().filter(|(used, ..)| body.contains(used)).map(|(_, declared, nzsl, wgsl)| {
                self.either(
                    format!("[builtin({nzsl})] {declared}"),
                    format!("@builtin({wgsl}) {}", declared.replace("[u32]", "u")),
                )
            });
        let [x, y] = plan.workgroup;
        let attributes = self.either(
            format!("[entry(compute), workgroup({x}, {y})]"),
            format!("@compute @workgroup_size({x}, {y})"),
        );
        format!("{attributes}\nfn main({}) {{\n{body}}}\n", parameters.collect::<Vec<_>>().join(", "))
    }

    /// Leaves `hash` where the host sees it.
    pub(super) fn keep_hash(&self, operator: &str) -> String {
        format!("{} {operator} hash;\n", self.slot("0u"))
    }

    pub(super) fn length_of(&self, buffer: &str) -> String {
        self.either(format!("{buffer}.Size()"), format!("arrayLength(&{buffer})"))
    }

    fn resources(&self, code: &str) -> String {
        let (record, size) = (self.spell(&self.plan.record()), self.plan.workgroup_size());
        let (list, atomic) = (self.either("dyn_array", "array"), self.either("u32", "atomic<u32>"));
        let buffers = [
            ("src", self.generic(list, "u32"), false),
            ("dst", self.generic(list, "u32"), true),
            ("records", self.generic(list, &record), true),
            ("table", self.generic("array", &format!("{record}, {}", Plan::TABLE)), false),
            ("totals", self.generic("array", &format!("{atomic}, 8")), true),
            ("cells", self.generic(list, self.either("i32", "atomic<i32>")), true),
        ];
        let mut text = String::new();
        for ((name, ty, is_written), binding) in
            buffers.into_iter().zip(0..).filter(|((name, ..), _)| code.contains(name))
        {
            let access = if is_written { ("readwrite", "read_write") } else { ("readonly", "read") };
            text += &self.either(
                format!("external {{ [binding({binding})] {name}: storage[{ty}, {}] }}\n", access.0),
                format!("@group(0) @binding({binding}) var<storage, {}> {name}: {ty};\n", access.1),
            );
        }
        if code.contains("config") {
            let members = CONFIG.map(|(name, ty)| format!("{name}: {}", self.spell(&ty))).join(", ");
            let declared = self.either(
                "external { [binding(6)] config: uniform[Config] }",
                "@group(0) @binding(6) var<uniform> config: Config;",
            );
            let _ = writeln!(text, "struct Config {{ {members} }}\n{declared}");
        }
        let words = |count: u32| self.generic("array", &format!("u32, {count}"));
        if code.contains("weights") {
            let keyword = self.either("const", ["const", "var<private>"][self.plan.count as usize % 2]);
            let _ = writeln!(text, "{keyword} weights = {}(3u, 0u, 4294967295u, 1u, 40u);", words(5));
        }
        for (name, ty) in [("tile", words(size * 4)), ("tally", atomic.into()), ("state", words(size))] {
            text += &match self.language {
                _ if !code.contains(name) => continue,
                Language::Nzsl => format!("workgroup_shared {{ {name}: {ty} }}\n"),
                Language::Wgsl if name == "state" => "var<private> state: u32;\n".into(),
                Language::Wgsl => format!("var<workgroup> {name}: {ty};\n"),
            };
        }
        text + "\n"
    }

    fn structure(&self, name: &str, members: &[Type]) -> String {
        let layout = self.plan.layout;
        let members = members.iter().enumerate().map(|(position, ty)| {
            let attribute = match (layout, ty) {
                (Layout::Std140, Type::Array(..) | Type::Struct(_) | Type::Matrix(..)) => "@align(16) ",
                (Layout::Scalar, Type::Lanes(..)) if position == 1 => "@size(20) ",
                _ => "",
            };
            format!("{}m{position}: {}", self.either("", attribute), self.spell(ty))
        });
        let attribute = self.either(format!("[layout({layout:?})] ").to_lowercase(), String::new());
        format!("{attribute}struct {name} {{ {} }}\n", members.collect::<Vec<_>>().join(", "))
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
