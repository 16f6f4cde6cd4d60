//! A reflection as JSON.

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;
use kiln_ir::reflect::{DataType, Reflection};

/// The most types in a reflection, each counted wherever it is used.
const MOST_TYPES: usize = 250_000;

/// What `--reflect` writes.
pub fn reflection_json(reflection: &Reflection) -> Result<String, Diagnostic> {
    check_reflection_size(reflection)?;
    Ok(serde_json::to_string_pretty(reflection).expect("a reflection is JSON") + "\n")
}

/// Refuses a reflection that is too large to spell out: thirty structs that each hold the last one twice have a
/// billion members.
pub fn check_reflection_size(reflection: &Reflection) -> Result<(), Diagnostic> {
    let resources = reflection.resources.iter().map(|resource| (&resource.name, &resource.ty));
    let pipes = reflection.pipes.iter().map(|pipe| (&pipe.name, &pipe.element));
    let mut count = 0;
    for (name, ty) in resources.chain(pipes) {
        let mut pending = vec![ty];
        while let Some(ty) = pending.pop() {
            count += 1;
            if count > MOST_TYPES {
                let message = format!("`{name}` takes the interface past the limit of {MOST_TYPES} members");
                let error =
                    Diagnostic::error(E0911, message).note("a struct's members count wherever it is used");
                return Err(error.help("an array counts its element only once"));
            }
            match ty {
                DataType::Array { element, .. } => pending.push(element),
                DataType::Struct { members, .. } => pending.extend(members.iter().map(|member| &member.ty)),
                _ => {}
            }
        }
    }
    Ok(())
}
