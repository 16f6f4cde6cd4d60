//! Shader Model 5.1 and later have register spaces, so a resource keeps its numbers: the set is its space, and
//! the binding its register.

use kiln_ir::Diagnostic;
use kiln_ir::reflect::{Reflection, Slot};
use naga::back::hlsl::{self, BindTarget, SamplerIndexBufferKey};

use super::{Kind, Shader, binding_of, inexpressible, kind_of, rename_entries, slot};

pub fn write(shader: &Shader, reflection: &mut Reflection) -> Result<String, Diagnostic> {
    let mut options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_2,
        fake_missing_bindings: false,
        restrict_indexing: shader.policies.index != naga::proc::BoundsCheckPolicy::Unchecked,
        force_loop_bounding: false,
        zero_initialize_workgroup_memory: shader.clears_workgroup_memory,
        ..hlsl::Options::default()
    };
    for at in reflection.resources.iter().map(binding_of) {
        let space = u8::try_from(at.group)
            .map_err(|_| inexpressible("HLSL", format!("set {} is past 255", at.group)))?;
        let target = BindTarget { space, register: at.binding, ..BindTarget::default() };
        options.binding_map.insert(at, target);
        options.sampler_buffer_binding_map.insert(SamplerIndexBufferKey { group: at.group }, target);
    }
    for entry in &mut reflection.entry_points {
        let slots = entry.resources.iter().map(|&index| {
            let class = match kind_of(&reflection.resources[index]) {
                Kind::Uniforms => "b",
                Kind::Texture | Kind::Storage { is_writable: false } => "t",
                Kind::StorageTexture | Kind::Storage { is_writable: true } => "u",
                Kind::Sampler => "s",
            };
            let at = binding_of(&reflection.resources[index]);
            Slot { space: at.group, ..slot(Some(index), class, at.binding) }
        });
        entry.slots = slots.collect();
    }
    let mut text = String::new();
    let written = hlsl::Writer::new(&mut text, &options, &hlsl::PipelineOptions::default()).write(
        &shader.module,
        &shader.info,
        None,
    );
    rename_entries(
        "HLSL",
        shader,
        written.map_err(|cause| inexpressible("HLSL", cause))?.entry_point_names,
        reflection,
    )?;
    Ok(super::plain_hlsl::respell(&text))
}
