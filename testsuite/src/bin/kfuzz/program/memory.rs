//! Programs that only load from one nested array and store to it, and name the same few places in every way: they
//! find compilers that take two names of one place for two places.

use kiln_ir::Scalar;

use super::site::{Edit, Site};
use super::statements::FIRST_BLOCK;
use super::types::{Struct, Type};
use super::{Generator, Kind, Language, Variable};

/// The array's elements, and the invocations, of which only the first goes on.
pub(super) const ELEMENTS: u32 = 3;
/// They hold, as no compiler can know.
const CONDITIONS: [&str; 3] = ["config.trips < 9u", "config.bias < 99i", "src[0] != 77u"];

/// The structs of a small nested type, and last that type itself.
pub(super) fn element_types(site: &mut Site) -> Vec<Type> {
    let mut types = Vec::new();
    let depth = site.number(0..=2);
    let element = nested_type(site, depth, &mut types);
    types.extend((types.last() != Some(&element)).then_some(element));
    types
}

fn nested_type(site: &mut Site, depth: u32, structs: &mut Vec<Type>) -> Type {
    match site.number(0..=if depth == 0 { 4 } else { 12 }) {
        0..=2 => Type::U32,
        3 => Type::Lanes(Scalar::U32, site.pick(&[2, 4])),
        4 => Type::Matrix(2, 2),
        5..=8 => Type::Array(nested_type(site, depth - 1, structs).into(), site.pick(&[1, 2, 2, 3])),
        _ => {
            let members = (0..site.number(1..=3)).map(|_| nested_type(site, depth - 1, structs)).collect();
            structs.push(Type::Struct(Struct { name: format!("Record{}", structs.len()), members }.into()));
            structs[structs.len() - 1].clone()
        }
    }
}

impl Generator<'_> {
    pub(super) fn memory_body(&mut self, site: &mut Site) -> String {
        let ty = Type::Array(self.plan.record().into(), ELEMENTS);
        let zero = self.zero(&ty);
        let (name, start) = match site.pick(&["local", "stash", "board", "records"]) {
            "local" => ("local", self.mutable("local", &ty, &zero)),
            "records" => ("records", String::new()),
            name => (name, format!("{name} = {zero};\n")),
        };
        let array = Variable { id: 0, text: name.into(), ty, kind: Kind::Owned };
        let accesses = self.accesses(site, &array, 24, 2);
        let last = self.late_observation(site, &array);
        let hash = self.mutable("hash", &Type::U32, "0u");
        format!(
            "if (me >= config.count) {{\nreturn;\n}}\n{hash}{start}{accesses}{last}{}",
            self.keep_hash("=")
        )
    }

    /// Declares `stash`, which is private where the language has that, or `board`, in workgroup memory.
    pub(super) fn memory_global(&self, name: &str) -> String {
        if name == "board" || self.language == Language::Nzsl {
            return self.shared(name, &self.spell(&self.plan.record()), Some(ELEMENTS.to_string()));
        }
        self.private(name, &Type::Array(self.plan.record().into(), ELEMENTS))
    }

    fn accesses(&mut self, site: &mut Site, array: &Variable, count: u32, depth: u32) -> String {
        (0..count).map(|_| self.access(site.child(), array, depth)).collect()
    }

    fn access(&mut self, mut site: Site, array: &Variable, depth: u32) -> String {
        let block = |generator: &mut Self, site: &Site| {
            generator
                .scoped(|generator| generator.accesses(&mut site.child_at(FIRST_BLOCK), array, 5, depth - 1))
        };
        if let (Some(Edit::Promote(0)), 1..) = (self.edits.get(&site.id), depth) {
            return format!("{{\n{}}}\n", block(self, &site));
        }
        if !self.is_kept(&site) {
            return String::new();
        }
        match site.number(0..=if depth == 0 { 15 } else { 18 }) {
            0..=5 => {
                let (place, ty) = self.some_part(&mut site, array, 30);
                let declared = self.declare(&site, ty, Kind::ReadOnly, Some(&place));
                let loaded = self.variables.last().cloned().filter(|_| site.chance(50));
                declared + &loaded.map(|loaded| self.observe(&mut site, loaded)).unwrap_or_default()
            }
            6..=11 => {
                let (place, ty) = self.some_part(&mut site, array, 70);
                let loaded =
                    self.variable(&mut site, |variable| variable.ty == ty).filter(|_| site.chance(30));
                format!(
                    "{place} = {};\n",
                    loaded.map_or_else(|| self.any_value(&mut site, &ty), |it| it.text)
                )
            }
            12..=15 => {
                let loaded = self.variable(&mut site, |variable| variable.text.starts_with('v'));
                loaded.map(|loaded| self.late_observation(&mut site, &loaded)).unwrap_or_default()
            }
            16 => format!("if ({}) {{\n{}}}\n", site.pick(&CONDITIONS), block(self, &site)),
            _ => {
                let (step, end) = (self.fresh_name("step"), site.pick(&["2u", "3u", "config.count + 1u"]));
                let body = self.scoped(|generator| {
                    generator.know(site.id, &step, Type::U32, Kind::ReadOnly);
                    block(generator, &site)
                });
                self.range(&step, &Type::U32, ["0u", end, "1u"], &body)
            }
        }
    }

    /// In a branch, to which a compiler may move the load.
    fn late_observation(&mut self, site: &mut Site, variable: &Variable) -> String {
        let (text, ty) = self.some_part(site, variable, 20);
        let observed = self.observe(site, Variable { text, ty, ..variable.clone() });
        format!("if ({}) {{\n{observed}}}\n", site.pick(&CONDITIONS))
    }

    /// Most often the second at each step. `percent` of the places have indices that are no constants.
    fn some_part(&self, site: &mut Site, whole: &Variable, percent: u32) -> (String, Type) {
        let (mut text, mut ty) = (whole.text.clone(), whole.ty.clone());
        let (is_dynamic, is_scalar) = (site.chance(percent), site.chance(60));
        // A run-time array is no value.
        while !ty.parts().is_empty() && (is_scalar || site.chance(70) || text == "records") {
            let (parts, count) = (ty.parts(), ty.parts().len() as u32);
            let position = if site.chance(80) { 1.min(count - 1) } else { site.number(0..=count - 1) };
            let counter = self.variable(site, |variable| variable.text.starts_with("step"));
            text += &match (&ty, if is_dynamic { site.number(0..=9) } else { 0 }, counter) {
                (Type::Struct(_), ..) => format!(".m{position}"),
                (_, 0 | 1, _) => format!("[{position}]"),
                (_, 2..=4, Some(counter)) => format!("[{} % {count}u]", counter.text),
                (_, 9, _) => format!("[me + {position}u]"),
                _ => format!("[(me + {position}u) % {count}u]"),
            };
            ty = parts[position as usize].clone();
        }
        (text, ty)
    }

    fn any_value(&self, site: &mut Site, ty: &Type) -> String {
        match *ty {
            Type::Lanes(scalar, 1) if site.chance(50) => self.literal(scalar, 1, site.number(1..=999).into()),
            Type::Lanes(scalar, 1) => format!("{}(me + {}u)", scalar.name(), site.number(1..=999)),
            _ => {
                let parts: Vec<String> = ty.parts().iter().map(|part| self.any_value(site, part)).collect();
                format!("{}({})", self.spell(ty), parts.join(", "))
            }
        }
    }
}
