//! The structs, buffers and globals that a program's code turns out to need.

use kiln_ir::Scalar;

use super::types::Type;
use super::{Generator, Language, Layout, Plan};

/// By binding.
pub const BUFFERS: [&str; 7] = ["src", "dst", "records", "table", "totals", "cells", "config"];

/// The members of `config`, which every language lays out alike.
pub(super) const CONFIG: [(&str, Type); 5] = [
    ("count", Type::U32),
    ("trips", Type::U32),
    ("bias", Type::I32),
    ("scale", Type::Lanes(Scalar::F32, 3)),
    ("turn", Type::Matrix(3, 3)),
];

impl Generator<'_> {
    /// Each kind of declaration goes in front of all that may use it.
    pub(super) fn with_declarations(&self, code: String) -> String {
        let buffers = BUFFERS.into_iter().zip(0..).filter(|(name, _)| code.contains(name));
        let mut text: String = buffers.map(|(name, binding)| self.buffer(name, binding)).collect();
        text += &format!("{}{}\n{code}", self.texture_declarations(&code), self.globals(&code));
        text.insert_str(0, &self.override_declarations(&text));
        for ty in self.plan.structs.iter().rev() {
            if let Type::Struct(definition) = ty
                && text.contains(&definition.name)
            {
                text.insert_str(0, &self.structure(&definition.name, &definition.members));
            }
        }
        text
    }

    fn buffer(&self, name: &str, binding: u32) -> String {
        let record = self.spell(&self.plan.record());
        let (element, length) = match name {
            "config" => return self.config(binding, &CONFIG),
            "records" => (record, None),
            "table" => (record, Some(Plan::TABLE)),
            "totals" => (self.atomic_type("u32"), Some(8)),
            "cells" => (self.atomic_type("i32"), None),
            _ => ("u32".into(), None),
        };
        let layout = if ["records", "table"].contains(&name) { self.plan.layout } else { Layout::Std430 };
        self.storage_buffer(name, binding, (&element, length), !["src", "table"].contains(&name), layout)
    }

    /// A buffer that is an array, of run-time length if it has no `length`.
    pub(super) fn storage_buffer(
        &self,
        name: &str,
        binding: u32,
        (element, length): (&str, Option<u32>),
        is_written: bool,
        layout: Layout,
    ) -> String {
        let access = match is_written {
            false => self.by_language("readonly", "read", "readonly "),
            true => self.by_language("readwrite", "read_write", ""),
        };
        let ty = match length {
            Some(length) => self.generic("array", &format!("{element}, {length}")),
            None => self.generic(self.by_language("dyn_array", "array", ""), element),
        };
        let length = length.map(|length| length.to_string()).unwrap_or_default();
        self.by_language(
            format!("external {{ [binding({binding})] {name}: storage[{ty}, {access}] }}\n"),
            format!("@group(0) @binding({binding}) var<storage, {access}> {name}: {ty};\n"),
            format!(
                "layout({}, binding = {binding}) {access}buffer {name}_block {{ {element} {name}[{length}]; }};\n",
                layout.name()
            ),
        )
    }

    pub(super) fn config(&self, binding: u32, members: &[(&str, Type)]) -> String {
        let members = self.members(members.iter().map(|(name, ty)| self.typed(name, ty)).collect());
        self.by_language(
            format!("struct Config {members}\nexternal {{ [binding({binding})] config: uniform[Config] }}\n"),
            format!("struct Config {members}\n@group(0) @binding({binding}) var<uniform> config: Config;\n"),
            format!("layout(std140, binding = {binding}) uniform Config {members} config;\n"),
        )
    }

    pub(super) fn atomic_type(&self, scalar: &str) -> String {
        if self.language == Language::Wgsl { format!("atomic<{scalar}>") } else { scalar.into() }
    }

    fn globals(&self, code: &str) -> String {
        let mut text = String::new();
        if code.contains("weights") {
            let ty = Type::Array(Type::U32.into(), 5);
            let keyword =
                self.by_language("const", ["const", "var<private>"][self.plan.count as usize % 2], "const");
            text += &format!(
                "{keyword} {} = {}(3u, 0u, 4294967295u, 1u, 40u);\n",
                self.typed("weights", &ty),
                self.spell(&ty)
            );
        }
        if code.contains("tile") {
            text += &self.shared("tile", "u32", Some(self.per_invocation(4)));
        }
        for name in ["stash", "board"].into_iter().filter(|name| code.contains(name)) {
            text += &self.memory_global(name);
        }
        if code.contains("tally") {
            text += &self.shared("tally", &self.atomic_type("u32"), None);
        }
        if code.contains("state") && self.shares_state() {
            text += &self.shared("state", &self.spell(&Plan::state()), Some(self.per_invocation(1)));
        } else if code.contains("state") {
            text += &self.private("state", &Plan::state());
        }
        text
    }

    /// A global of which each invocation has its own. NZSL has none.
    pub(super) fn private(&self, name: &str, ty: &Type) -> String {
        format!("{}{};\n", self.by_language("", "var<private> ", ""), self.typed(name, ty))
    }

    /// A variable in workgroup memory: one `element`, or an array of them.
    pub(super) fn shared(&self, name: &str, element: &str, length: Option<String>) -> String {
        let ty = length
            .as_ref()
            .map_or(element.into(), |length| self.generic("array", &format!("{element}, {length}")));
        self.by_language(
            format!("workgroup_shared {{ {name}: {ty} }}\n"),
            format!("var<workgroup> {name}: {ty};\n"),
            format!(
                "shared {element} {name}{};\n",
                length.map(|length| format!("[{length}]")).unwrap_or_default()
            ),
        )
    }

    fn structure(&self, name: &str, members: &[Type]) -> String {
        let layout = self.plan.layout;
        let members = members.iter().enumerate().map(|(position, ty)| {
            let attribute = match (layout, ty) {
                (Layout::Std140, Type::Array(..) | Type::Struct(_) | Type::Matrix(..)) => "@align(16) ",
                (Layout::Scalar, Type::Lanes(..)) if position == 1 => "@size(20) ",
                _ => "",
            };
            format!("{}{}", self.by_language("", attribute, ""), self.typed(&format!("m{position}"), ty))
        });
        let declared = format!("struct {name} {}", self.members(members.collect()));
        self.by_language(
            format!("[layout({})] {declared}\n", layout.name()),
            format!("{declared}\n"),
            format!("{declared};\n"),
        )
    }

    pub(super) fn members(&self, members: Vec<String>) -> String {
        if self.is_glsl() {
            format!("{{ {}; }}", members.join("; "))
        } else {
            format!("{{ {} }}", members.join(", "))
        }
    }
}
