//! MSL, HLSL and GLSL, from our WGSL through naga's writers.
//!
//! None of them has WebGPU's groups and bindings, so each entry point's reflection gains the slots that its
//! resources went to.

mod hlsl;
mod msl;
mod plain_hlsl;

use kgen_wgsl::Dialect;
pub use kgen_wgsl::Language;
use kiln_ir::reflect::{DataType, Entry, Reflection, Resource, Slot};
use kiln_ir::{Diagnostic, Failed, Module, Report, Space, Stage, TextureClass};
use kiln_passes::optimize::{Setting, resolve_overrides};
use kiln_passes::{Bounds, Generated, TargetOptions};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};

/// With `stage`, writes only the entry points of that stage.
pub fn translate(
    mut module: Module,
    language: Language,
    stage: Option<Stage>,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    // None of the three can set an override when a pipeline is made.
    resolve_overrides(&mut module, |_, _| Setting::Default)
        .map_err(|error| report.fail(&module.sources, error))?;
    // Only WebGPU has automatic layouts, and MSL would give each such resource a slot.
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        entry.static_uses.clear();
    }
    let clears_workgroup_memory =
        module.globals.values().any(|global| global.space == Space::Workgroup && global.init.is_some());
    let options =
        kgen_wgsl::Options { dialect: Dialect::Wgpu, translation: Some(language), ..Default::default() };
    let mut own = Report::default();
    let generated = kgen_wgsl::generate(
        module.clone(),
        &|| Some(module.clone()),
        &options,
        // These languages have no way to describe a merged launch.
        &TargetOptions {
            validate: false,
            merge_invocations: false,
            merge: None,
            remarks: false,
            ..target.clone()
        },
        &mut own,
    );
    for (diagnostic, sources) in
        own.iter().filter(|(diagnostic, _)| diagnostic.code != kgen_wgsl::PAST_DEFAULT_LIMIT)
    {
        report.add(sources, diagnostic.clone());
    }
    let Generated { code, mut reflection } = generated?;
    let write = |reflection: &mut Reflection| {
        keep_stage(reflection, stage)?;
        refuse_external_textures(language, reflection)?;
        let is_kept = |name: &str| reflection.entry_points.iter().any(|entry| entry.symbol == name);
        let (module, info) = kgen_wgsl::read_with_naga(&String::from_utf8_lossy(&code), is_kept)?;
        let shader = Shader { module, info, policies: policies(target.bounds), clears_workgroup_memory };
        match language {
            Language::Msl => msl::write(&shader, reflection),
            Language::Hlsl => hlsl::write(&shader, target, reflection),
        }
    };
    let text = write(&mut reflection).map_err(|error| report.fail_with(error))?;
    // They were WebGPU's.
    reflection.features.clear();
    Ok(Generated { code: text.into_bytes(), reflection })
}

/// What a writer works from.
struct Shader {
    module: naga::Module,
    info: naga::valid::ModuleInfo,
    policies: BoundsCheckPolicies,
    clears_workgroup_memory: bool,
}

impl Shader {
    /// Which of naga's entry points `entry` is, before it is renamed.
    fn position_of(&self, entry: &Entry) -> usize {
        self.module.entry_points.iter().position(|own| own.name == entry.symbol).expect("a kept entry point")
    }
}

fn keep_stage(reflection: &mut Reflection, stage: Option<Stage>) -> Result<(), Diagnostic> {
    reflection.entry_points.retain(|entry| stage.is_none_or(|stage| stage == entry.stage));
    if reflection.entry_points.is_empty() {
        let stage = stage.map(|stage| format!("{} ", stage.name())).unwrap_or_default();
        return Err(Diagnostic::error(
            "E0765",
            format!("there is nothing to emit: the module has no {stage}entry point"),
        ));
    }
    Ok(())
}

/// naga spreads one over three textures and a buffer that only wgpu knows how to fill.
fn refuse_external_textures(language: Language, reflection: &Reflection) -> Result<(), Diagnostic> {
    let is_external = |resource: &&Resource| matches!(resource.ty, DataType::Texture { texture } if texture.class == TextureClass::External);
    reflection.resources.iter().find(is_external).map_or(Ok(()), |resource| {
        let cause = format!("`{}` is an external texture", resource.name);
        Err(inexpressible(language, cause).help("declare it as a `texture_2d<f32>`"))
    })
}

fn policies(bounds: Bounds) -> BoundsCheckPolicies {
    let policy =
        if bounds == Bounds::Safe { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    BoundsCheckPolicies { index: policy, buffer: policy, image_load: policy, binding_array: policy }
}

fn inexpressible(language: Language, cause: impl std::fmt::Display) -> Diagnostic {
    let language = language.name();
    Diagnostic::error("E0766", format!("naga cannot write this shader as {language}")).note(cause.to_string())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Uniforms,
    Storage { is_writable: bool },
    Texture,
    StorageTexture,
    Sampler,
}

fn kind_of(resource: &Resource) -> Kind {
    match (&resource.ty, resource.space) {
        (DataType::Texture { texture }, _) if texture.is_storage() => Kind::StorageTexture,
        (DataType::Texture { .. }, _) => Kind::Texture,
        (DataType::Sampler { .. }, _) => Kind::Sampler,
        (_, space @ Space::Storage(_)) => Kind::Storage { is_writable: space.is_writable() },
        _ => Kind::Uniforms,
    }
}

fn binding_of(resource: &Resource) -> naga::ResourceBinding {
    let at = resource.binding.expect("push constants are in a uniform buffer");
    naga::ResourceBinding { group: at.set, binding: at.binding }
}

/// Which of the resources that `entry` uses a variable is.
fn resource_of(variable: &naga::GlobalVariable, entry: &Entry, resources: &[Resource]) -> Option<usize> {
    entry.resources.iter().copied().find(|&index| Some(binding_of(&resources[index])) == variable.binding)
}

fn slot(resource: Option<usize>, class: &str, index: u32) -> Slot {
    Slot {
        resource,
        sampler: None,
        name: String::new(),
        class: class.into(),
        index,
        space: 0,
        bytes: None,
        compares: false,
    }
}

/// Gives each entry point the name that the writer chose. `names` is in the order of the WGSL.
fn rename_entries<E: std::fmt::Display>(
    language: Language,
    shader: &Shader,
    names: &[Result<String, E>],
    reflection: &mut Reflection,
) -> Result<(), Diagnostic> {
    for entry in &mut reflection.entry_points {
        let name = names[shader.position_of(entry)].as_ref();
        entry.symbol = name.map_err(|cause| inexpressible(language, cause))?.into();
    }
    Ok(())
}
