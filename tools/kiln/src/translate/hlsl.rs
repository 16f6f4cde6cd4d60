//! Shader Model 5.1 and later have register spaces, so a resource keeps its numbers: the set is its space, and
//! the binding its register.

use kgen_wgsl::Lowered;
use kiln_ir::reflect::{Reflection, Resource, Slot};
use kiln_ir::{Binding, Diagnostic, FuncId, Module};
use kiln_passes::{AuxBuffer, TargetOptions};
use naga::BuiltIn;
use naga::back::hlsl::{self, BindTarget};

use super::{
    Kind, Language, hlsl_declarations, inexpressible, key_of, kind_of, past_limit, rename_entries, slot,
    to_naga,
};

/// The name of naga's constant buffer for what HLSL has no system value for.
const SPECIAL_CONSTANTS: &str = "_NagaConstants";

/// `functions` are those of the reflection's entry points.
pub fn write(
    lowered: &Lowered,
    functions: &[FuncId],
    target: &TargetOptions,
    reflection: &mut Reflection,
) -> Result<String, Diagnostic> {
    // The code has its own guards, and clears its own workgroup memory.
    let mut options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_2,
        fake_missing_bindings: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        zero_initialize_workgroup_memory: false,
        ..hlsl::Options::default()
    };
    for (index, global) in lowered.resources() {
        let Binding { set, binding: register } = binding_of(&reflection.resources[index]);
        let space = u8::try_from(set).map_err(|_| {
            past_limit(
                format!("`{}` is in set {set}, and Kiln's HLSL has no spaces past 255", global.name),
                global.span,
            )
        })?;
        options.binding_map.insert(key_of(index), BindTarget { space, register, ..BindTarget::default() });
    }
    for entry in &mut reflection.entry_points {
        entry.slots =
            entry.resources.iter().map(|&index| slot_of(index, &reflection.resources[index])).collect();
    }
    let mut shader = to_naga(lowered, functions, &reflection.entry_points)?;
    if shader.module.entry_points.iter().any(|entry| takes(entry, &[BuiltIn::NumWorkGroups])) {
        let register = target.binding_of(AuxBuffer::DrawParameters).binding;
        add_special_constants(lowered.module, functions, &shader.module, register, reflection)?;
        options.special_constants_binding = Some(BindTarget { register, ..BindTarget::default() });
    }
    let mut text = hlsl_declarations::take_over(lowered.module, &mut shader, &mut options);
    let pipeline = hlsl::PipelineOptions::default();
    let written = hlsl::Writer::new(&mut text, &options, &pipeline).write(&shader.module, &shader.info, None);
    let names = written.map_err(|cause| inexpressible(Language::Hlsl, cause))?.entry_point_names;
    rename_entries(Language::Hlsl, "", &names, &mut reflection.entry_points)?;
    Ok(text)
}

fn binding_of(resource: &Resource) -> Binding {
    resource.binding.expect("push constants are in a uniform buffer")
}

fn slot_of(index: usize, resource: &Resource) -> Slot {
    let class = match kind_of(resource) {
        Kind::Uniforms => "b",
        Kind::Texture | Kind::Storage { is_writable: false } => "t",
        Kind::StorageTexture | Kind::Storage { is_writable: true } => "u",
        Kind::Sampler => "s",
    };
    let at = binding_of(resource);
    Slot { space: at.set, ..slot(Some(index), class, at.binding) }
}

/// HLSL has no workgroup count, so the host gives it in a constant buffer. A vertex stage beside that kernel
/// reads the bases of its indices from the same buffer.
fn add_special_constants(
    module: &Module,
    functions: &[FuncId],
    shader: &naga::Module,
    register: u32,
    reflection: &mut Reflection,
) -> Result<(), Diagnostic> {
    let readers = [BuiltIn::NumWorkGroups, BuiltIn::VertexIndex, BuiltIn::InstanceIndex];
    for (index, entry) in reflection.entry_points.iter_mut().enumerate() {
        if !takes(&shader.entry_points[index], &readers) {
            continue;
        }
        if entry.slots.iter().any(|slot| slot.class == "b" && (slot.space, slot.index) == (0, register)) {
            let message =
                format!("HLSL's workgroup count needs register b{register}, which `{}` uses", entry.name);
            return Err(past_limit(message, module.functions[functions[index]].span)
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
