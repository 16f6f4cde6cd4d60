//! Shader Model 5.1 and later have register spaces, so a resource keeps its numbers: the set is its space, and
//! the binding its register.

use kiln_ir::Diagnostic;
use kiln_ir::reflect::{Reflection, Slot};
use kiln_passes::{AuxBuffer, TargetOptions};
use naga::BuiltIn;
use naga::back::hlsl::{self, BindTarget, SamplerIndexBufferKey};

use super::{Kind, Language, Shader, binding_of, inexpressible, kind_of, rename_entries, slot};

/// The name of naga's constant buffer for what HLSL has no system value for.
const SPECIAL_CONSTANTS: &str = "_NagaConstants";

pub fn write(
    shader: &Shader,
    target: &TargetOptions,
    reflection: &mut Reflection,
) -> Result<String, Diagnostic> {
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
            .map_err(|_| inexpressible(Language::Hlsl, format!("set {} is past 255", at.group)))?;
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
    if shader.module.entry_points.iter().any(|entry| takes(entry, &[BuiltIn::NumWorkGroups])) {
        let register = target.binding_of(AuxBuffer::DrawParameters).binding;
        add_special_constants(shader, register, reflection)?;
        options.special_constants_binding = Some(BindTarget { register, ..BindTarget::default() });
    }
    let mut text = String::new();
    let written = hlsl::Writer::new(&mut text, &options, &hlsl::PipelineOptions::default()).write(
        &shader.module,
        &shader.info,
        None,
    );
    rename_entries(
        Language::Hlsl,
        shader,
        &written.map_err(|cause| inexpressible(Language::Hlsl, cause))?.entry_point_names,
        reflection,
    )?;
    Ok(super::plain_hlsl::respell(&text))
}

/// HLSL has no workgroup count, so the host gives it in a constant buffer. A vertex stage beside that kernel
/// reads the bases of its indices from the same buffer.
fn add_special_constants(
    shader: &Shader,
    register: u32,
    reflection: &mut Reflection,
) -> Result<(), Diagnostic> {
    let readers = [BuiltIn::NumWorkGroups, BuiltIn::VertexIndex, BuiltIn::InstanceIndex];
    for entry in &mut reflection.entry_points {
        if !takes(&shader.module.entry_points[shader.position_of(entry)], &readers) {
            continue;
        }
        if entry.slots.iter().any(|slot| slot.class == "b" && (slot.space, slot.index) == (0, register)) {
            let cause =
                format!("the workgroup count needs register b{register}, which `{}` uses", entry.name);
            return Err(inexpressible(Language::Hlsl, cause)
                .help("move Kiln's buffers with `--aux-binding`, or pick one stage with `--stage`"));
        }
        entry.slots.push(Slot { name: SPECIAL_CONSTANTS.into(), ..slot(None, "b", register) });
    }
    Ok(())
}

fn takes(entry: &naga::EntryPoint, builtins: &[BuiltIn]) -> bool {
    let mut bindings = entry.function.arguments.iter().filter_map(|argument| argument.binding.as_ref());
    bindings.any(|binding| matches!(binding, naga::Binding::BuiltIn(builtin) if builtins.contains(builtin)))
}
