//! Splits each combined sampler into a texture and a sampler, in globals, arrays and function parameters.
//! Internal to Kiln.
//!
//! A sampler that has the binding of a texture, as in HLSL, moves as such a half does.
//!
//! The texture keeps the name. Bindings follow from the declarations alone, whatever the code uses.

mod bindings;
mod code;

pub use bindings::Scheme;
use kiln_ir::{Diagnostic, Failed, Global, GlobalId, Module, Report, Role, SideTable};

use crate::code::Halves;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "ksplit-samplers")]
pub struct Options {
    /// Where the sampler of a combined sampler at binding n goes: `offset:N` to n + N, `next` to n + 1, and
    /// `pairs` to 2n + 1, with every other binding n moved to 2n
    #[arg(long, value_name = "SCHEME", default_value_t)]
    pub scheme: Scheme,
}

pub fn split_samplers(module: &mut Module, options: &Options, report: &mut Report) -> Result<(), Failed> {
    split(module, options.scheme).map_err(|error| report.fail(&module.sources, error))
}

fn split(module: &mut Module, scheme: Scheme) -> Result<(), Diagnostic> {
    let halves = Halves::new(module)?;
    let paired = bindings::part_from_textures(module);
    let mut samplers = SideTable::<GlobalId, Option<GlobalId>>::default();
    for id in module.globals.ids() {
        let Some([texture, sampler]) = halves.of(&mut module.types, module.globals[id].ty) else { continue };
        let combined = &mut module.globals[id];
        combined.ty = texture;
        let (name, role) = (sampler_name(&combined.name), Role::SamplerOf(combined.name.clone()));
        let sampler = Global { name, ty: sampler, role, ..combined.clone() };
        samplers[id] = Some(module.globals.push(sampler));
    }
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        let halves: Vec<GlobalId> = entry.static_uses.iter().filter_map(|&id| samplers[id]).collect();
        entry.static_uses.extend(halves);
    }
    let moved = module.globals.ids().filter_map(|id| Some((id, samplers[id]?))).chain(paired).collect();
    bindings::assign(module, scheme, moved)?;
    halves.split_functions(module, &samplers);
    Ok(())
}

fn sampler_name(texture: &str) -> kiln_ir::Name {
    format!("{texture}_sampler").into()
}
