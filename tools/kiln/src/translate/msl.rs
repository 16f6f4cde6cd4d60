//! Metal has a table each of buffers, textures and samplers for every stage. An entry point's resources fill
//! them from 0, in binding order.

use kiln_ir::Diagnostic;
use kiln_ir::reflect::{Entry, Reflection, Resource, Slot};
use naga::back::msl::{self, BindSamplerTarget, BindTarget, EntryPointResources};

use super::{Kind, Language, Shader, binding_of, inexpressible, kind_of, rename_entries, resource_of, slot};

const VERSION: (u8, u8) = (2, 4);
const CLASSES: [(&str, u32); 3] = [("buffer", 31), ("texture", 128), ("sampler", 16)];
/// Metal takes a length of threadgroup memory in multiples of this.
const THREADGROUP_UNIT: u32 = 16;

pub fn write(shader: &Shader, reflection: &mut Reflection) -> Result<String, Diagnostic> {
    let mut options = msl::Options {
        lang_version: VERSION,
        fake_missing_bindings: false,
        bounds_check_policies: shader.policies,
        force_loop_bounding: false,
        zero_initialize_workgroup_memory: shader.clears_workgroup_memory,
        ..msl::Options::default()
    };
    for entry in &mut reflection.entry_points {
        let resources = assign_slots(shader, entry, &reflection.resources)?;
        options.per_entry_point_map.insert(entry.symbol.to_string(), resources);
    }
    let written = msl::write_string(&shader.module, &shader.info, &options, &msl::PipelineOptions::default());
    let (text, info) = written.map_err(|cause| inexpressible(Language::Msl, cause))?;
    rename_entries(Language::Msl, shader, &info.entry_point_names, reflection)?;
    Ok(text)
}

fn assign_slots(
    shader: &Shader,
    entry: &mut Entry,
    resources: &[Resource],
) -> Result<EntryPointResources, Diagnostic> {
    let (mut assigned, mut slots, mut counts) = (EntryPointResources::default(), Vec::new(), [0; 3]);
    let mut next = |class: usize, resource: Option<usize>| {
        let ((name, limit), index) = (CLASSES[class], counts[class]);
        counts[class] += 1;
        slots.push(slot(resource, name, index));
        let too_many = || {
            inexpressible(Language::Msl, format!("`{}` needs more than Metal's {limit} {name}s", entry.name))
        };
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
        assigned.resources.insert(binding_of(&resources[index]), target);
    }
    // Metal cannot ask a buffer for its size, so the host lists the sizes of those that end in an array.
    let module = &shader.module;
    let sized = module
        .global_variables
        .iter()
        .filter(|(_, global)| module.types[global.ty].inner.is_dynamically_sized(&module.types));
    let sizes = sized.zip(0..).filter_map(|((_, global), word)| {
        Some(slot(Some(resource_of(global, entry, resources)?), "size_word", word))
    });
    let sizes: Vec<Slot> = sizes.collect();
    if !sizes.is_empty() {
        assigned.sizes_buffer = Some(next(0, None)?);
    }
    entry.slots = [slots, sizes, threadgroup_lengths(shader, entry)].concat();
    Ok(assigned)
}

/// Each workgroup variable is a parameter, which has no memory until the host gives it a length.
fn threadgroup_lengths(shader: &Shader, entry: &Entry) -> Vec<Slot> {
    let (module, uses) = (&shader.module, shader.info.get_entry_point(shader.position_of(entry)));
    let variables = module
        .global_variables
        .iter()
        .filter(|&(id, global)| global.space == naga::AddressSpace::WorkGroup && !uses[id].is_empty());
    let sizes = variables.map(|(_, global)| module.types[global.ty].inner.size(module.to_ctx()));
    let lengths = sizes.map(|size| Some(size.next_multiple_of(THREADGROUP_UNIT)));
    lengths.zip(0..).map(|(bytes, index)| Slot { bytes, ..slot(None, "threadgroup", index) }).collect()
}
