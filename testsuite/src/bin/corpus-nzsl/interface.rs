//! Compares a module's reflection with what the reference compiler put in its SPIR-V.

use std::collections::BTreeSet;

use kiln_ir::reflect::{DataType, Reflection, Resource};
use kiln_ir::{Space, Stage};
use kiln_testsuite::tools;

use crate::Row;

const COLUMNS: [&str; 7] = ["resource", "kind", "set", "binding", "member", "offset", "stride"];

pub fn reflect(module: &[u8]) -> Result<Reflection, String> {
    serde_json::from_slice(&tools::run("kreflect", ["-"], module)?).map_err(|cause| cause.to_string())
}

pub fn same_stages(reflection: &Reflection, expected: &str) -> Result<(), String> {
    let names = reflection.entry_points.iter().map(|entry| match entry.stage {
        Stage::Vertex => "vert",
        Stage::Fragment => "frag",
        Stage::Compute => "compute",
    });
    same(
        names.map(String::from).collect(),
        expected.split(',').filter(|name| *name != "-").map(String::from).collect(),
    )
}

pub fn same_resources(reflection: &Reflection, expected: &[&Row]) -> Result<(), String> {
    let expected = expected.iter().map(|row| COLUMNS.map(|column| row[column].as_str()).join(" "));
    same(reflection.resources.iter().flat_map(lines).collect(), expected.collect())
}

fn same(found: BTreeSet<String>, expected: BTreeSet<String>) -> Result<(), String> {
    let missing = expected.difference(&found).map(|line| format!("missing: {line}")).take(4);
    let extra = found.difference(&expected).map(|line| format!("extra: {line}"));
    if found == expected { Ok(()) } else { Err(missing.chain(extra).collect::<Vec<_>>().join("\n")) }
}

/// A resource as the corpus's table has it: one line for itself, and one for each member.
fn lines(resource: &Resource) -> Vec<String> {
    let mut innermost = &resource.ty;
    while let DataType::Array { element, .. } = innermost {
        innermost = element;
    }
    let kind = match (resource.space, innermost) {
        (Space::Uniform, _) => "uniform",
        (Space::Storage(_), _) => "storage",
        (Space::PushConstant, _) => "push_constant",
        (_, DataType::Texture { .. }) => "texture",
        _ => "sampler",
    };
    let slot = resource.binding.map_or("- -".into(), |at| format!("{} {}", at.set, at.binding));
    let mut members = vec!["- - -".to_string()];
    add_members(&resource.ty, "", 0, &mut members);
    members
        .iter()
        .map(|member| format!("{} {kind} {slot} {member}", resource.name.replace('.', "_")))
        .collect()
}

fn add_members(ty: &DataType, path: &str, start: u32, lines: &mut Vec<String>) {
    match ty {
        DataType::Array { element, .. } => add_members(element, &format!("{path}[0]"), start, lines),
        DataType::Struct { members, .. } => {
            for member in members.iter() {
                let (path, offset) = (format!("{path}.{}", member.name), start + member.offset);
                let stride = if let DataType::Array { stride, .. } = member.ty {
                    stride.to_string()
                } else {
                    "-".into()
                };
                lines.push(format!("{} {offset} {stride}", &path[1..]));
                add_members(&member.ty, &path, offset, lines);
            }
        }
        _ => {}
    }
}
