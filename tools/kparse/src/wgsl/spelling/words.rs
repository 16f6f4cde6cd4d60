//! Words that naga does not know.

use super::edits::Edit;
use super::{Fault, Spelling};
use crate::tokens::Tokens;

/// Extensions whose features naga has, or passes on to us, without knowing the name.
const ALWAYS_ON: [&str; 7] = [
    "linear_indexing",
    "swizzle_assignment",
    "subgroups",
    "subgroup_id",
    "subgroup_uniformity",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

/// Drops the extensions that are always on, and the `@diagnostic` attributes, which naga takes on functions
/// only. Back ends work out for themselves which diagnostics their output needs off.
pub fn drop_directives(fault: &Fault, _: &mut Spelling) -> Option<Vec<Edit>> {
    if !ALWAYS_ON.contains(&fault.culprit) && !fault.message.contains("@diagnostic") {
        return None;
    }
    let mut dropped = Vec::new();
    let mut tokens = Tokens::nesting_comments(fault.text).peekable();
    while let Some((start, token)) = tokens.next() {
        if matches!(token, "enable" | "requires") {
            let list: Vec<_> = std::iter::from_fn(|| tokens.next_if(|&(_, token)| token != ";")).collect();
            if list.iter().all(|&(_, token)| token == "," || ALWAYS_ON.contains(&token)) {
                dropped.extend(tokens.next().map(|(semicolon, _)| start..semicolon + 1));
            }
            for item in list.chunks(2).filter(|item| ALWAYS_ON.contains(&item[0].1)) {
                dropped.extend(item.iter().map(|&(offset, token)| offset..offset + token.len()));
            }
        } else if token == "@" && tokens.next_if(|&(_, token)| token == "diagnostic").is_some() {
            dropped.extend(tokens.find(|&(_, token)| token == ")").map(|(close, _)| start..close + 1));
        }
    }
    Some(dropped.into_iter().map(|range| Edit::replace(range, " ")).collect())
}

/// wgpu's earlier name for `var<immediate>`.
pub fn rename_push_constants(fault: &Fault, _: &mut Spelling) -> Option<Vec<Edit>> {
    const OLD: &str = "push_constant";
    (fault.culprit == OLD).then(|| {
        let tokens: Vec<_> = Tokens::nesting_comments(fault.text).collect();
        let uses = tokens.windows(3).filter(|it| matches!(it, [(_, "var"), (_, "<"), (_, OLD)]));
        uses.map(|it| Edit::replace(it[2].0..it[2].0 + OLD.len(), "immediate")).collect()
    })
}

/// Gives the built-ins of `linear_indexing` the names of two that a compute stage lacks.
pub fn rename_linear_indices(fault: &Fault, spelling: &mut Spelling) -> Option<Vec<Edit>> {
    let stand_in = |name: &str| match name {
        "global_invocation_index" => Some("vertex_index"),
        "workgroup_index" => Some("instance_index"),
        _ => None,
    };
    stand_in(fault.culprit).filter(|_| fault.message.starts_with("unknown builtin"))?;
    spelling.has_linear_indices = true;
    let tokens: Vec<_> = Tokens::nesting_comments(fault.text).collect();
    let rename = |tokens: &[(usize, &str)]| match *tokens {
        [(_, "builtin"), (_, "("), (start, name)] => {
            Some(Edit::replace(start..start + name.len(), stand_in(name)?))
        }
        _ => None,
    };
    Some(tokens.windows(3).filter_map(rename).collect())
}

/// Declares a stand-in for `subgroupElect`, whose calls become the op.
pub fn add_elect(fault: &Fault, _: &mut Spelling) -> Option<Vec<Edit>> {
    const STAND_IN: &str = "\nfn subgroupElect() -> bool { return true; }";
    (fault.culprit == "subgroupElect").then(|| vec![Edit::insert(fault.text.len(), STAND_IN)])
}
