//! Compares the resources of a SPIR-V module with those of its port.

use std::collections::BTreeMap;

use crate::{spirv, wgsl};

/// Where the default scheme puts the sampler of a combined sampler, from its texture.
const SAMPLER_OFFSET: u32 = 100;
/// Where push constants go as a uniform buffer.
const PUSH_CONSTANTS: Slot = (0, 201);
/// The buffers that Kiln adds, for prints and for draw parameters.
const ADDED: [Slot; 2] = [(0, 200), (0, 202)];
/// How many elements of a run-time array are compared: enough to see its stride.
pub const OPEN_ELEMENTS: u32 = 2;

/// A set and a binding.
pub type Slot = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Uniform,
    Storage,
    PushConstants,
    Texture,
    Sampler,
    CombinedSampler,
}

#[derive(Clone)]
pub struct Resource {
    pub name: String,
    pub kind: Kind,
    pub slot: Slot,
    /// Of an array of textures or samplers; 1 otherwise.
    pub count: u32,
    /// By byte offset.
    pub scalars: BTreeMap<u32, Scalar>,
    /// Whether any code names it.
    pub is_used: bool,
}

#[derive(Clone)]
pub struct Scalar {
    /// As WGSL spells it.
    pub ty: String,
    /// The members that lead to it, outermost first.
    pub path: Vec<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub bindings: usize,
    pub offsets: usize,
}

/// Each binding of `port` must be one of `input`'s, with each scalar where `input` has it. It may lack only
/// the resources that `optimized`, the same shader, does not use either.
pub fn compare(input: &[u8], optimized: &[u8], port: &[u8]) -> Result<Counts, String> {
    let (expected, found) = (on_webgpu(spirv::resources(input)?), wgsl::resources(port)?);
    let needed = on_webgpu(spirv::resources(optimized)?).into_iter().filter(|resource| resource.is_used);
    if let Some(lost) = needed.into_iter().find(|needed| found.iter().all(|found| found.slot != needed.slot))
    {
        return Err(format!("`{}` at {:?} is missing", lost.name, lost.slot));
    }
    let mut counts = Counts::default();
    for resource in &found {
        let is_same = |it: &&Resource| {
            (it.slot, it.kind) == (resource.slot, resource.kind) && is_named(&resource.name, &it.name)
        };
        let Some(original) = expected.iter().find(is_same) else {
            if ADDED.contains(&resource.slot) {
                continue;
            }
            return Err(format!(
                "the input has no {:?} `{}` at {:?}",
                resource.kind, resource.name, resource.slot
            ));
        };
        for (offset, scalar) in &original.scalars {
            let is_kept = |found: &Scalar| {
                found.ty == scalar.ty && scalar.path.iter().all(|name| is_named(&found.path.concat(), name))
            };
            if !resource.scalars.get(offset).is_some_and(is_kept) {
                return Err(format!(
                    "`{}` has no {} `{}` at byte {offset}",
                    resource.name,
                    scalar.ty,
                    scalar.path.join(".")
                ));
            }
        }
        counts = Counts { bindings: counts.bindings + 1, offsets: counts.offsets + original.scalars.len() };
    }
    Ok(counts)
}

/// What the manual promises for these resources.
fn on_webgpu(resources: Vec<Resource>) -> Vec<Resource> {
    let mut ported = Vec::new();
    for resource in resources {
        for element in 0..resource.count {
            let (set, binding) = (resource.slot.0, resource.slot.1 + element);
            let at = |kind, slot| Resource { kind, slot, ..resource.clone() };
            match resource.kind {
                Kind::PushConstants => ported.push(at(Kind::Uniform, PUSH_CONSTANTS)),
                Kind::CombinedSampler => {
                    // A texture that is only fetched from needs no sampler.
                    let sampler =
                        Resource { is_used: false, ..at(Kind::Sampler, (set, binding + SAMPLER_OFFSET)) };
                    ported.extend([at(Kind::Texture, (set, binding)), sampler]);
                }
                kind => ported.push(at(kind, (set, binding))),
            }
        }
    }
    ported
}

/// A port may add to a name, and move its underscores.
fn is_named(ported: &str, original: &str) -> bool {
    ported.replace('_', "").contains(&original.replace('_', ""))
}
