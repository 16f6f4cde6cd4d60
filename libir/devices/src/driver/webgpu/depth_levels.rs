//! Refuses what WebGPU does and wgpu does not: a sampler that blends levels, for depths that are not compared.
//!
//! WGSL takes only a whole level there, so the code has rounded it, and would give another answer than the sampler's.

use kiln_interp::Filter;
use kiln_ir::Binding;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::WebGpu;
use crate::driver::{Argument, Call};
use crate::error::{self, Result};

/// The depth textures that code which rounds a level samples, each with its sampler.
pub struct RoundedLevels(Vec<[Binding; 2]>);

impl RoundedLevels {
    pub fn new(module: &naga::Module) -> RoundedLevels {
        let rounds =
            |function: &naga::Function| function.name.as_deref() == Some(kgen_wgsl::NEAREST_DEPTH_LEVEL);
        let validate = || Validator::new(ValidationFlags::all(), Capabilities::all()).validate(module).ok();
        let Some(info) =
            module.functions.iter().any(|(_, function)| rounds(function)).then(validate).flatten()
        else {
            return RoundedLevels(Vec::new());
        };
        let binding = |global: naga::Handle<naga::GlobalVariable>| {
            let global = &module.global_variables[global];
            let is_wanted = matches!(
                module.types[global.ty].inner,
                naga::TypeInner::Image { class: naga::ImageClass::Depth { .. }, .. }
                    | naga::TypeInner::Sampler { comparison: false }
            );
            global.binding.filter(|_| is_wanted).map(|at| Binding { set: at.group, binding: at.binding })
        };
        let pairs =
            (0..module.entry_points.len()).flat_map(|index| &info.get_entry_point(index).sampling_set);
        RoundedLevels(pairs.filter_map(|pair| Some([binding(pair.image)?, binding(pair.sampler)?])).collect())
    }

    pub fn check(&self, call: &Call<WebGpu>) -> Result<()> {
        let bound_at = |at| {
            call.resources().find_map(|(resource, argument)| match argument {
                Argument::Handles(handles) if resource.binding == Some(at) => {
                    Some((&resource.name, handles.first()?))
                }
                _ => None,
            })
        };
        for pair in &self.0 {
            if let [Some((texture, view)), Some((sampler, handle))] = pair.map(bound_at)
                && view.image.is_some_and(|view| view.texture().mip_level_count() > 1)
                && handle.sampler.mip == Filter::Linear
            {
                let message = format!("WebGPU cannot blend two levels of the depth texture `{texture}`");
                return Err(
                    error::unsupported(message).help(format!("use `--sampler {sampler}=mip:nearest`"))
                );
            }
        }
        Ok(())
    }
}
