//! OpenGL numbers uniform blocks, storage blocks, texture units and image units apart, for a whole program.
//! So the resources of all the module's stages fill them from 0, in binding order.

use kiln_ir::reflect::{Reflection, Slot};
use kiln_ir::{Diagnostic, Stage};
use naga::back::glsl;

use super::{Kind, Language, Shader, binding_of, inexpressible, kind_of, resource_of, slot};

const VERSION: glsl::Version = glsl::Version::Desktop(450);
/// The `uint` uniform through which naga adds the base instance.
const FIRST_INSTANCE: &str = "naga_vs_first_instance";

pub fn write(shader: &Shader, reflection: &mut Reflection) -> Result<String, Diagnostic> {
    let Reflection { entry_points, resources, .. } = reflection;
    let [entry] = entry_points.as_mut_slice() else {
        let names: Vec<String> =
            entry_points.iter().map(|entry| format!("{} ({})", entry.name, entry.stage.name())).collect();
        let error = Diagnostic::error(
            "E0767",
            format!("GLSL holds one entry point, and there are {}", names.join(", ")),
        );
        return Err(error.help("pick one with `--stage` or `--entry`"));
    };
    let mut options = glsl::Options {
        version: VERSION,
        writer_flags: glsl::WriterFlags::empty(),
        zero_initialize_workgroup_memory: shader.clears_workgroup_memory,
        ..glsl::Options::default()
    };
    let mut order: Vec<usize> = (0..resources.len()).collect();
    order.sort_by_key(|&index| resources[index].binding);
    let mut slots = Vec::<Slot>::new();
    for index in order {
        let Some(class) = class_of(kind_of(&resources[index])) else { continue };
        let number = slots.iter().filter(|slot| slot.class == class).count();
        let number = u8::try_from(number)
            .map_err(|_| inexpressible(Language::Glsl, format!("it needs over 256 of {class}")))?;
        slots.push(slot(Some(index), class, number.into()));
        if entry.resources.contains(&index) {
            options.binding_map.insert(binding_of(&resources[index]), number);
        }
    }

    let shader_stage = match entry.stage {
        Stage::Vertex => naga::ShaderStage::Vertex,
        Stage::Fragment => naga::ShaderStage::Fragment,
        Stage::Compute => naga::ShaderStage::Compute,
    };
    let pipeline =
        glsl::PipelineOptions { shader_stage, entry_point: entry.symbol.to_string(), multiview: None };
    let mut text = String::new();
    let written =
        glsl::Writer::new(&mut text, &shader.module, &shader.info, &options, &pipeline, shader.policies)
            .and_then(|mut writer| writer.write())
            .map_err(|cause| inexpressible(Language::Glsl, cause))?;

    let resource = |variable| resource_of(&shader.module.global_variables[variable], entry, resources);
    slots.retain(|slot| slot.resource.is_some_and(|index| entry.resources.contains(&index)));
    let blocks = written.uniforms.iter().map(|(&variable, name)| (variable, name, None));
    let textures = written.texture_mapping.iter().map(|(name, pair)| (pair.texture, name, pair.sampler));
    for (variable, name, sampler) in blocks.chain(textures) {
        if let Some(slot) = slots.iter_mut().find(|slot| slot.resource == resource(variable)) {
            (slot.name, slot.sampler) = (name.clone(), sampler.and_then(resource));
        }
    }
    slots.extend(
        text.contains(FIRST_INSTANCE)
            .then(|| Slot { name: FIRST_INSTANCE.into(), ..slot(None, "uniform", 0) }),
    );
    (entry.slots, entry.symbol) = (slots, "main".into());
    Ok(text)
}

/// A sampler has no slot: it is part of its texture's unit.
fn class_of(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Uniforms => Some("uniform_block"),
        Kind::Storage { .. } => Some("storage_block"),
        Kind::Texture => Some("texture_unit"),
        Kind::StorageTexture => Some("image_unit"),
        Kind::Sampler => None,
    }
}
