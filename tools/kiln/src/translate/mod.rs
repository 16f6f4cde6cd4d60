//! MSL and HLSL, from the WGSL back end's passes through naga's writers.
//!
//! Neither has WebGPU's groups and bindings, so each entry point's reflection gains the slots that its
//! resources went to.

mod hlsl;
mod hlsl_declarations;
mod msl;

use std::collections::{HashMap, HashSet};

pub use kgen_wgsl::Language;
use kgen_wgsl::Lowered;
use kiln_ir::codes::*;
use kiln_ir::reflect::{DataType, Entry, Reflection, Resource, Slot};
use kiln_ir::{Diagnostic, Failed, FuncId, Module, Report, Space, Span, Stage};
use kiln_passes::optimize::{Setting, resolve_overrides};
use kiln_passes::{Generated, TargetOptions};

/// With `stage`, writes only the entry points of that stage.
pub fn translate(
    mut module: Module,
    language: Language,
    stage: Option<Stage>,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    // Neither language can set an override when a pipeline is made.
    resolve_overrides(&mut module, |_, _| Setting::Default)
        .map_err(|error| report.fail(&module.sources, error))?;
    // Only WebGPU has automatic layouts, and MSL would give each such resource a slot.
    for entry in module.functions.values_mut().filter_map(|function| function.entry.as_mut()) {
        entry.static_uses.clear();
    }
    // These languages have no way to describe a merged launch.
    let target = &TargetOptions { merge_invocations: false, merge: None, remarks: false, ..target.clone() };
    let write = |lowered: &Lowered, reflection: &mut Reflection| {
        let functions = choose_entries(lowered.module, stage, reflection)?;
        match language {
            Language::Msl => msl::write(lowered, &functions, reflection),
            Language::Hlsl => hlsl::write(lowered, &functions, target, reflection),
        }
    };
    let mut own = Report::default();
    let generated = kgen_wgsl::translate(module, language, target, &mut own, &write);
    for (diagnostic, sources) in own.iter().filter(|(it, _)| it.code != kgen_wgsl::PAST_DEFAULT_LIMIT) {
        let mut diagnostic = diagnostic.clone();
        if diagnostic.message.contains("WGSL") {
            diagnostic = diagnostic.note(format!("Kiln's {} has only what its WGSL has", language.name()));
        }
        report.add(sources, diagnostic);
    }
    generated
}

/// Gives each entry point a symbol of its own, keeps those of `stage`, and gives their functions.
fn choose_entries(
    module: &Module,
    stage: Option<Stage>,
    reflection: &mut Reflection,
) -> Result<Vec<FuncId>, Diagnostic> {
    let mut namesakes = HashMap::new();
    for (_, function, _) in module.entry_points() {
        *namesakes.entry(&function.name).or_insert(0) += 1;
    }
    let mut taken: HashSet<String> = namesakes.keys().map(|name| name.to_string()).collect();
    for entry in reflection.entry_points.iter_mut().filter(|entry| namesakes[&entry.name] > 1) {
        let mut symbol = format!("{}_{}", entry.name, entry.stage.name());
        while !taken.insert(symbol.clone()) {
            symbol.push('_');
        }
        entry.symbol = symbol.into();
    }
    let is_chosen = |own: Stage| stage.is_none_or(|stage| stage == own);
    reflection.entry_points.retain(|entry| is_chosen(entry.stage));
    if reflection.entry_points.is_empty() {
        let stage = stage.map(|stage| format!("{} ", stage.name())).unwrap_or_default();
        return Err(Diagnostic::error(
            E0765,
            format!("there is nothing to emit: the module has no {stage}entry point"),
        ));
    }
    Ok(module.entry_points().filter(|(.., entry)| is_chosen(entry.stage)).map(|(id, ..)| id).collect())
}

/// `entries`, whose functions these are, in naga's IR.
fn to_naga(
    lowered: &Lowered,
    functions: &[FuncId],
    entries: &[Entry],
) -> Result<kgen_wgsl::NagaModule, Diagnostic> {
    let named = functions.iter().zip(entries).map(|(&function, entry)| (function, entry.symbol.as_str()));
    lowered.to_naga(&named.collect::<Vec<_>>())
}

/// The error for a limit of the language that the numbering of slots runs into.
fn past_limit(message: String, span: Span) -> Diagnostic {
    Diagnostic::error(E0766, message).at(span)
}

/// For an error of naga's that no check of ours has foreseen.
fn inexpressible(language: Language, cause: impl std::fmt::Display) -> Diagnostic {
    let language = language.name();
    Diagnostic::error(E0766, format!("naga cannot write this shader as {language}")).note(cause.to_string())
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

/// What naga knows the resource with this index by.
fn key_of(resource: usize) -> naga::ResourceBinding {
    naga::ResourceBinding { group: 0, binding: resource as u32 }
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

/// Gives each entry point the name that the writer chose, after `prefix`.
fn rename_entries<E: std::fmt::Display>(
    language: Language,
    prefix: &str,
    names: &[Result<String, E>],
    entries: &mut [Entry],
) -> Result<(), Diagnostic> {
    for (entry, name) in entries.iter_mut().zip(names) {
        let name = name.as_ref().map_err(|cause| inexpressible(language, cause))?;
        entry.symbol = format!("{prefix}{name}").into();
    }
    Ok(())
}
