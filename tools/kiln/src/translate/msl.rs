//! Metal has a table each of buffers, textures and samplers for every stage. An entry point's resources fill
//! them from 0, in binding order.

use kgen_wgsl::{Lowered, NagaModule};
use kiln_ir::reflect::{Entry, Reflection, Resource, Slot};
use kiln_ir::{Diagnostic, FuncId, Span};
use naga::back::msl::{self, BindSamplerTarget, BindTarget, EntryPointResources};
use naga::valid::FunctionInfo;

use super::{Kind, Language, inexpressible, key_of, kind_of, past_limit, rename_entries, slot, to_naga};

const VERSION: (u8, u8) = (2, 4);
const CLASSES: [(&str, u32); 3] = [("buffer", 31), ("texture", 128), ("sampler", 16)];
/// Metal takes a length of threadgroup memory in multiples of this.
const THREADGROUP_UNIT: u32 = 16;
/// naga names the whole module anew for each entry point. So it is given no more than this at once, and each further
/// part goes in a namespace.
const ENTRIES_PER_PART: usize = 256;

/// `functions` are those of the reflection's entry points.
pub fn write(
    lowered: &Lowered,
    functions: &[FuncId],
    reflection: &mut Reflection,
) -> Result<String, Diagnostic> {
    let parts = functions.chunks(ENTRIES_PER_PART).zip(reflection.entry_points.chunks_mut(ENTRIES_PER_PART));
    let mut text = String::new();
    for (number, (functions, entries)) in parts.enumerate() {
        if number == 0 {
            text = write_part(lowered, functions, entries, &reflection.resources, "")?;
            continue;
        }
        // The first part has included the headers, so this one's `#include`s do nothing.
        let namespace = format!("kiln_part_{number}");
        let part = write_part(lowered, functions, entries, &reflection.resources, &format!("{namespace}::"))?;
        text += &format!("\nnamespace {namespace} {{\n{part}}}\n");
    }
    Ok(text)
}

fn write_part(
    lowered: &Lowered,
    functions: &[FuncId],
    entries: &mut [Entry],
    resources: &[Resource],
    prefix: &str,
) -> Result<String, Diagnostic> {
    // The code has its own guards, and clears its own workgroup memory.
    let mut options = msl::Options {
        lang_version: VERSION,
        fake_missing_bindings: false,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        zero_initialize_workgroup_memory: false,
        ..msl::Options::default()
    };
    let shader = to_naga(lowered, functions, entries)?;
    for (index, entry) in entries.iter_mut().enumerate() {
        let span = lowered.module.functions[functions[index]].span;
        let assigned = assign_slots(&shader, shader.info.get_entry_point(index), entry, resources, span)?;
        options.per_entry_point_map.insert(entry.symbol.to_string(), assigned);
    }
    let written = msl::write_string(&shader.module, &shader.info, &options, &msl::PipelineOptions::default());
    let (text, info) = written.map_err(|cause| inexpressible(Language::Msl, cause))?;
    rename_entries(Language::Msl, prefix, &info.entry_point_names, entries)?;
    Ok(text)
}

fn assign_slots(
    shader: &NagaModule,
    uses: &FunctionInfo,
    entry: &mut Entry,
    resources: &[Resource],
    span: Span,
) -> Result<EntryPointResources, Diagnostic> {
    let (mut assigned, mut slots, mut counts) = (EntryPointResources::default(), Vec::new(), [0; 3]);
    let mut next = |class: usize, resource: Option<usize>| {
        let ((name, limit), index) = (CLASSES[class], counts[class]);
        counts[class] += 1;
        slots.push(slot(resource, name, index));
        let too_many =
            || past_limit(format!("`{}` needs more than Metal's {limit} {name}s", entry.name), span);
        (index < limit).then_some(index as u8).ok_or_else(too_many)
    };
    for &index in &entry.resources {
        let (kind, none) = (kind_of(&resources[index]), BindTarget::default());
        let target = match kind {
            Kind::Uniforms => BindTarget { buffer: Some(next(0, Some(index))?), ..none },
            Kind::Storage { is_writable } => {
                BindTarget { buffer: Some(next(0, Some(index))?), mutable: is_writable, ..none }
            }
            Kind::Texture | Kind::StorageTexture => BindTarget {
                texture: Some(next(1, Some(index))?),
                mutable: kind == Kind::StorageTexture,
                ..none
            },
            Kind::Sampler => {
                BindTarget { sampler: Some(BindSamplerTarget::Resource(next(2, Some(index))?)), ..none }
            }
        };
        assigned.resources.insert(key_of(index), target);
    }
    let sizes = size_words(&shader.module, uses);
    if !sizes.is_empty() {
        assigned.sizes_buffer = Some(next(0, None)?);
    }
    entry.slots = [slots, sizes, threadgroup_lengths(&shader.module, uses)].concat();
    Ok(assigned)
}

/// Metal cannot ask a buffer for its size, so the host lists the sizes of those that end in an array.
fn size_words(module: &naga::Module, uses: &FunctionInfo) -> Vec<Slot> {
    let sized = module
        .global_variables
        .iter()
        .filter(|(_, global)| module.types[global.ty].inner.is_dynamically_sized(&module.types));
    let used = sized.zip(0..).filter(|&((id, _), _)| !uses[id].is_empty());
    used.map(|((_, global), word)| slot(global.binding.map(|key| key.binding as usize), "size_word", word))
        .collect()
}

/// Each workgroup variable is a parameter, which has no memory until the host gives it a length.
fn threadgroup_lengths(module: &naga::Module, uses: &FunctionInfo) -> Vec<Slot> {
    let variables = module
        .global_variables
        .iter()
        .filter(|&(id, global)| global.space == naga::AddressSpace::WorkGroup && !uses[id].is_empty());
    let sizes = variables.map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx()));
    let lengths = sizes.map(|size| Some(size.next_multiple_of(THREADGROUP_UNIT)));
    lengths.zip(0..).map(|(bytes, index)| Slot { bytes, ..slot(None, "threadgroup", index) }).collect()
}
