//! Sets what OpenGL and Shadertoy set for a shader without being asked.

use std::borrow::Cow;
use std::collections::HashSet;

use kiln_build::{SHADERTOY_TAG, TARGET_HEIGHT};
use kiln_interp::{Address, Sampler};
use kiln_ir::{Body, Dimension, Global, GlobalId, Module, Op, Placement, Texture};
use serde_json::json;

use crate::Data;
use crate::data::texture;
use crate::job::{Job, TextureSettings};

/// `job`, with defaults before its own settings. It stays as it is unless `module` comes from OpenGL's GLSL.
pub fn complete<'j>(job: &'j Job, module: &Module) -> Cow<'j, Job> {
    if module.globals.values().all(|global| global.placement == Placement::Fixed) {
        return Cow::Borrowed(job);
    }
    let mut job = job.clone();
    let bound = job.bindings.iter_mut().map(|(name, _)| name);
    let textures = job.textures.iter_mut().map(|(name, _)| name);
    for name in bound.chain(textures).chain(job.samplers.iter_mut().map(|(name, _)| name)) {
        respell_sampler(name, module);
    }
    let mut defaults = Vec::new();
    for (id, global) in module.globals.iter() {
        if global.placement == Placement::DefaultBlock {
            defaults.extend(uniform_defaults(&job, module, id));
        } else if let Some(texture) = as_channel(module, global) {
            defaults.push((global.name.to_string(), black(texture)));
            add_channel_settings(&mut job, &global.name);
        }
    }
    job.bindings.splice(..0, defaults);
    Cow::Owned(job)
}

/// OpenGL's `lights[1].shadow` is the module's `lights.shadow[1]`, if that is a sampler.
fn respell_sampler(name: &mut String, module: &Module) {
    let (mut members, mut indices) = (Vec::new(), String::new());
    for step in name.split('.') {
        let (member, index) = step.split_at(step.find('[').unwrap_or(step.len()));
        members.push(member);
        indices.push_str(index);
    }
    let sampler = members.join(".");
    if module.globals.values().any(|global| global.placement == Placement::Assigned && global.name == sampler)
    {
        *name = sampler + &indices;
    }
}

/// OpenGL starts each uniform at zero. Only one that the code reads and the job never names is left unbound, since
/// that is a slip.
fn uniform_defaults(job: &Job, module: &Module, block: GlobalId) -> Vec<(String, Data)> {
    let global = &module.globals[block];
    let members = module.types.as_struct(global.ty).map_or(&[][..], |block| &block.members);
    let named: HashSet<&str> = job.bound_names().flat_map(|name| name.split(['.', '[']).next()).collect();
    let read = members_read(module, block);
    let [width, height] = job.draw.as_ref().map_or([0; 2], |draw| draw.size);
    let mut defaults = Vec::new();
    for (index, member) in (0..).zip(members) {
        let is_sites = member.tag.as_deref() == Some(SHADERTOY_TAG);
        let value = match &*member.name {
            TARGET_HEIGHT => Data::Json(json!(height)),
            "iResolution" if is_sites => Data::Json(json!([width, height, 1])),
            "iChannelResolution" if is_sites => {
                Data::Json((0..4).map(|at| json!(channel_size(job, module, at))).collect())
            }
            "iTimeDelta" if is_sites => Data::Json(json!(1.0 / 60.0)),
            "iFrameRate" if is_sites => Data::Json(json!(60)),
            "iSampleRate" if is_sites => Data::Json(json!(44100)),
            name if is_sites || named.contains(name) || !read.contains(&index) => Data::Zeros(vec![1]),
            _ => continue,
        };
        defaults.push((format!("{}.{}", global.name, member.name), value));
    }
    defaults
}

fn members_read(module: &Module, block: GlobalId) -> HashSet<u32> {
    let mut read = HashSet::new();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Op::Member(index)) = inst.op()
                && inst.args[0] == block.into()
            {
                read.insert(index);
            }
        });
    }
    read
}

fn as_channel(module: &Module, global: &Global) -> Option<Texture> {
    module.types.as_texture(global.ty).filter(|_| global.tag.as_deref() == Some(SHADERTOY_TAG))
}

/// Zero for a channel without data, or whose data will be refused when it is bound.
fn channel_size(job: &Job, module: &Module, channel: u32) -> [u32; 3] {
    let name = format!("iChannel{channel}");
    let size = || {
        let texture = module
            .globals
            .values()
            .filter(|global| global.name == name)
            .find_map(|global| as_channel(module, global))?;
        let (_, data) = job.bindings.iter().rfind(|(bound, _)| *bound == name)?;
        let settings =
            job.textures.iter().rfind(|(set, _)| *set == name).map(|(_, settings)| settings.clone());
        let settings = TextureSettings { mipmaps: false, ..settings.unwrap_or_default() };
        Some(texture::to_image(data, texture, &settings, u32::MAX.into()).ok()?.size)
    };
    size().unwrap_or_default()
}

/// What a channel holds until it is bound.
fn black(texture: Texture) -> Data {
    let slice = json!([[[0, 0, 0, 1]]]);
    Data::Json(match texture.dimension {
        Dimension::Cube => json!(vec![slice; 6]),
        Dimension::D3 => json!([slice]),
        _ => slice,
    })
}

/// On the site a channel repeats and has mipmaps.
fn add_channel_settings(job: &mut Job, name: &str) {
    job.textures.insert(0, (name.into(), TextureSettings { mipmaps: true, ..TextureSettings::default() }));
    job.samplers.insert(0, (name.into(), Sampler { address: [Address::Repeat; 3], ..Sampler::default() }));
}
