//! Gives each buffer a type that WGSL lays out as the source does, and makes atomic what atomics use or qualifiers
//! ask for.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Module, Space};
use kiln_text::lower::layout::{Rules, form_of_global};
use kiln_text::lower::memory::convert_memory;
use kiln_text::places::find_atomics;

use super::qualifiers::add_qualified_places;
use crate::{Language, Options};

pub fn lay_out_memory(module: &mut Module, options: &Options) -> Result<(), Diagnostic> {
    let mut atomics = find_atomics(module, |_| true);
    add_qualified_places(module, options.dialect, &mut atomics);
    let mut forms = Vec::new();
    for (id, global) in module.globals.iter() {
        if !global.space.is_buffer() && atomics[id].is_none() {
            continue;
        }
        let rules = match (options.translation, global.space) {
            (Some(Language::Hlsl), Space::Uniform) => Rules::ConstantBuffer,
            (Some(Language::Hlsl), Space::Storage(_)) => Rules::ByteAddressBuffer,
            (Some(Language::Msl), space) if space.is_buffer() => Rules::Metal,
            _ => Rules::Wgsl,
        };
        let form = form_of_global(&mut module.types, global.ty, global.space, rules, atomics[id].as_ref());
        let too_large = || {
            Diagnostic::error(E0750, format!("`{}` is too large for WGSL's immediate data", global.name))
                .at(global.span)
                .help("use `--push-constants uniform`")
        };
        forms.push((id, form.ok_or_else(too_large)?));
    }
    convert_memory(module, forms)
}
