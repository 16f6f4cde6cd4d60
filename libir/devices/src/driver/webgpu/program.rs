//! A shader module, its pipelines, and binding a call's arguments to them.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use kiln_interp::{Filter, Sampler};
use kiln_ir::reflect::{DataType, Entry, Resource};
use kiln_ir::{Access, Name, Scalar, Space, Stage, TextureClass};
use wgpu::{BindingResource, BindingType, ShaderStages};

use super::depth_levels::RoundedLevels;
use super::stand_ins::StandIns;
use super::{WORD, WebGpu, texture};
use crate::data::layout::{self, compares, handle_type};
use crate::driver::{Argument, Call, Code, Driver};
use crate::error::{self, Result};

/// Each resource that ends in padding, and how many bytes that is.
type Paddings = Vec<(usize, u32)>;

pub struct Program {
    pub module: Module,
    /// By entry point.
    pipelines: HashMap<(Name, Paddings), (wgpu::ComputePipeline, Layout)>,
}

pub struct Module {
    pub shader: wgpu::ShaderModule,
    entry_points: Vec<(naga::ShaderStage, String)>,
    /// What `-D` sets, by the keys that WebGPU takes.
    overrides: Vec<(String, f64)>,
    /// The override that counts the padding of a buffer of `f16`, for each resource that has one.
    paddings: HashMap<usize, String>,
    pub rounded_levels: RoundedLevels,
}

impl Program {
    pub fn new(gpu: &WebGpu, code: &Code) -> Result<Program> {
        let text = str::from_utf8(code.bytes)
            .map_err(|_| error::bad_data("the code is not WGSL: it is not UTF-8 text"))?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parsed = naga::front::wgsl::parse_str(text).map_err(|error| {
            error::device("wgpu cannot read the WGSL").note(error.emit_to_string(text).trim_end())
        })?;
        let mut overrides = Vec::new();
        for (_, declared) in parsed.overrides.iter() {
            let (name, id) = (declared.name.clone().unwrap_or_default(), declared.id.map(u32::from));
            if let Some(scalar) = parsed.types[declared.ty].inner.scalar().and_then(scalar_of)
                && let Some(bits) = code.define_for(&name, id, scalar)?
            {
                overrides.push((id.map_or(name, |id| id.to_string()), scalar.decode(bits)));
            }
        }
        let padding = |(index, resource): (usize, &Resource)| {
            let name = kgen_wgsl::padding_override(resource.binding?);
            let is_declared =
                parsed.overrides.iter().any(|(_, declared)| declared.name.as_ref() == Some(&name));
            is_declared.then_some((index, name))
        };
        let paddings = code.reflection.resources.iter().enumerate().filter_map(padding).collect();
        let rounded_levels = RoundedLevels::new(&parsed);
        let entry_points = parsed.entry_points.into_iter().map(|entry| (entry.stage, entry.name)).collect();
        let description =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(text.into()) };
        let shader = gpu.checked(|| gpu.device.create_shader_module(description))?;
        Ok(Program {
            module: Module { shader, entry_points, overrides, paddings, rounded_levels },
            pipelines: HashMap::new(),
        })
    }

    pub fn compute_pipeline(
        &mut self,
        gpu: &WebGpu,
        call: &Call<WebGpu>,
    ) -> Result<&(wgpu::ComputePipeline, Layout)> {
        self.module.rounded_levels.check(call)?;
        let padded = self.module.padded_buffers(call);
        let slot = match self.pipelines.entry((call.entries[0].symbol.clone(), padded.clone())) {
            Slot::Occupied(made) => return Ok(made.into_mut()),
            Slot::Vacant(slot) => slot,
        };
        let (layout, constants) = (Layout::new(gpu, call)?, self.module.constants(&padded));
        let description = wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout.layout),
            module: &self.module.shader,
            entry_point: Some(self.module.symbol(call.entries[0])?),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                ..Default::default()
            },
            cache: None,
        };
        let pipeline = gpu.checked(|| gpu.device.create_compute_pipeline(&description))?;
        Ok(slot.insert((pipeline, layout)))
    }
}

impl Module {
    /// The resources of `call` that could seem longer than they are, each with the bytes that fill its last word.
    pub fn padded_buffers(&self, call: &Call<WebGpu>) -> Vec<(usize, u32)> {
        let padding = |(index, argument): &(usize, Argument<WebGpu>)| match argument {
            Argument::Buffer(_, size) if size % WORD != 0 && self.paddings.contains_key(index) => {
                Some((*index, (WORD - size % WORD) as u32))
            }
            _ => None,
        };
        call.arguments.iter().filter_map(padding).collect()
    }

    /// The overrides to set, where `padded` is what [`Module::padded_buffers`] gave.
    pub fn constants(&self, padded: &[(usize, u32)]) -> Vec<(&str, f64)> {
        let paddings = padded.iter().map(|(index, bytes)| (self.paddings[index].as_str(), f64::from(*bytes)));
        self.overrides.iter().map(|(key, value)| (key.as_str(), *value)).chain(paddings).collect()
    }

    pub fn symbol(&self, entry: &Entry) -> Result<&str> {
        let wanted = wgpu_stage(entry.stage).0;
        let symbols =
            self.entry_points.iter().filter(|(stage, _)| *stage == wanted).map(|(_, name)| name.as_str());
        Call::<WebGpu>::symbol(entry, symbols)
    }
}

fn scalar_of(scalar: naga::Scalar) -> Option<Scalar> {
    Some(match scalar {
        naga::Scalar::BOOL => Scalar::Bool,
        naga::Scalar::I32 => Scalar::I32,
        naga::Scalar::U32 => Scalar::U32,
        naga::Scalar::F16 => Scalar::F16,
        naga::Scalar::F32 => Scalar::F32,
        naga::Scalar::F64 => Scalar::F64,
        _ => return None,
    })
}

fn wgpu_stage(stage: Stage) -> (naga::ShaderStage, ShaderStages) {
    match stage {
        Stage::Vertex => (naga::ShaderStage::Vertex, ShaderStages::VERTEX),
        Stage::Fragment => (naga::ShaderStage::Fragment, ShaderStages::FRAGMENT),
        Stage::Compute => (naga::ShaderStage::Compute, ShaderStages::COMPUTE),
    }
}

pub struct Layout {
    pub layout: wgpu::PipelineLayout,
    groups: Vec<wgpu::BindGroupLayout>,
    stand_ins: StandIns,
}

/// The bind groups and the immediate data of one call.
pub struct Bindings<'a> {
    pub groups: Vec<wgpu::BindGroup>,
    pub immediates: Option<&'a [u8]>,
}

/// What one binding holds, until its group is made.
enum Bound {
    /// With the size that is bound.
    Buffer(wgpu::Buffer, u64),
    Samplers(Vec<wgpu::Sampler>),
    Views(Vec<wgpu::TextureView>),
}

impl Layout {
    pub fn new(gpu: &WebGpu, call: &Call<WebGpu>) -> Result<Layout> {
        let (mut groups, mut immediate_size) = (Vec::<Vec<_>>::new(), 0);
        let stand_ins = StandIns::new(gpu, call)?;
        let blanks = stand_ins.arguments(call);
        for (resource, argument) in
            call.resources().chain(blanks.iter().map(|(resource, blank)| (*resource, blank)))
        {
            let Some(at) = resource.binding else {
                immediate_size = if let Argument::Bytes(bytes) = argument { bytes.len() as u32 } else { 0 };
                continue;
            };
            let most = gpu.device.limits().max_bind_groups;
            if at.set >= most {
                return Err(error::past_limit(format!(
                    "`{}` is in group {}, and the device has {most} groups",
                    resource.name, at.set
                )));
            }
            groups.resize_with(groups.len().max(at.set as usize + 1), Vec::new);
            let count = match (argument, &resource.ty) {
                (Argument::Handles(handles), DataType::Array { .. }) => {
                    std::num::NonZero::new(handles.len() as u32)
                }
                _ => None,
            };
            let uses = |entry: &&&Entry| {
                entry.resources.iter().any(|&used| call.reflection.resources[used].binding == Some(at))
            };
            let visibility = call
                .entries
                .iter()
                .filter(uses)
                .fold(ShaderStages::NONE, |stages, entry| stages | wgpu_stage(entry.stage).1);
            let ty = binding_type(resource, argument);
            groups[at.set as usize].push(wgpu::BindGroupLayoutEntry {
                binding: at.binding,
                visibility,
                ty,
                count,
            });
        }
        gpu.checked(|| {
            let create = |entries: &Vec<_>| {
                gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
            };
            let groups: Vec<_> = groups.iter().map(create).collect();
            let bind_group_layouts = &groups.iter().map(Some).collect::<Vec<_>>();
            let description =
                wgpu::PipelineLayoutDescriptor { label: None, bind_group_layouts, immediate_size };
            Layout { layout: gpu.device.create_pipeline_layout(&description), groups, stand_ins }
        })
    }

    /// `call` is one of the entry points that this layout was made for.
    pub fn bind<'a>(&self, gpu: &WebGpu, call: &'a Call<WebGpu>) -> Result<Bindings<'a>> {
        let (mut bound, mut immediates) = (Vec::new(), None);
        for (resource, argument) in call.resources() {
            match (resource.binding, argument) {
                (Some(at), _) => bound.push((
                    at,
                    matches!(resource.ty, DataType::Array { .. }),
                    Bound::new(gpu, resource, argument)?,
                )),
                (None, Argument::Bytes(bytes)) => immediates = Some(bytes.as_slice()),
                (None, _) => {}
            }
        }
        for (resource, blank) in self.stand_ins.arguments(call) {
            let blank = Bound::new(gpu, resource, &blank)?;
            bound.extend(resource.binding.map(|at| (at, false, blank)));
        }
        let create_group = |(layout, set): (&wgpu::BindGroupLayout, u32)| {
            let bound: Vec<_> = bound.iter().filter(|(at, ..)| at.set == set).collect();
            let elements: Vec<(Vec<_>, Vec<_>)> = (bound.iter())
                .map(|(.., bound)| match bound {
                    Bound::Buffer(..) => Default::default(),
                    Bound::Samplers(samplers) => (samplers.iter().collect(), Vec::new()),
                    Bound::Views(views) => (Vec::new(), views.iter().collect()),
                })
                .collect();
            let entries = bound.iter().zip(&elements).map(|((at, is_array, bound), (samplers, views))| {
                let resource = match bound {
                    Bound::Buffer(buffer, size) => BindingResource::Buffer(wgpu::BufferBinding {
                        buffer,
                        offset: 0,
                        size: std::num::NonZero::new(*size),
                    }),
                    Bound::Samplers(_) if *is_array => BindingResource::SamplerArray(samplers),
                    Bound::Samplers(_) => BindingResource::Sampler(samplers[0]),
                    Bound::Views(_) if *is_array => BindingResource::TextureViewArray(views),
                    Bound::Views(_) => BindingResource::TextureView(views[0]),
                };
                wgpu::BindGroupEntry { binding: at.binding, resource }
            });
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout,
                entries: &entries.collect::<Vec<_>>(),
            })
        };
        gpu.checked(|| Bindings {
            groups: self.groups.iter().zip(0..).map(create_group).collect(),
            immediates,
        })
    }
}

impl Bound {
    fn new(gpu: &WebGpu, resource: &Resource, argument: &Argument<WebGpu>) -> Result<Bound> {
        Ok(match argument {
            Argument::Buffer(_, size)
                if *size < layout::size_with(&resource.ty, 1)
                    && layout::runtime_array(&resource.ty).is_some() =>
            {
                return Err(error::unsupported(format!(
                    "WebGPU needs at least one element in `{}`",
                    resource.name
                )));
            }
            Argument::Buffer(buffer, size) => Bound::Buffer((*buffer).clone(), size.next_multiple_of(WORD)),
            Argument::Bytes(bytes) => {
                let size = bytes.len().next_multiple_of(16) as u64;
                Bound::Buffer(gpu.create_buffer(size, bytes)?, size)
            }
            Argument::Handles(handles) if layout::texture_of(&resource.ty).is_some() => {
                Bound::Views(handles.iter().filter_map(|handle| handle.image.cloned()).collect())
            }
            Argument::Handles(handles) => Bound::Samplers(
                handles
                    .iter()
                    .map(|handle| texture::create_sampler(gpu, handle.sampler, compares(&resource.ty)))
                    .collect(),
            ),
        })
    }
}

fn binding_type(resource: &Resource, argument: &Argument<WebGpu>) -> BindingType {
    use wgpu::{SamplerBindingType as Kind, StorageTextureAccess, TextureSampleType};
    let Argument::Handles(handles) = argument else {
        let ty = match resource.space {
            Space::Storage(access) => wgpu::BufferBindingType::Storage { read_only: access == Access::Read },
            _ => wgpu::BufferBindingType::Uniform,
        };
        return BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    };
    let (DataType::Texture { texture }, Some(view)) = (handle_type(&resource.ty), handles[0].image) else {
        let filters = |Sampler { mag, min, mip, .. }| [mag, min, mip].contains(&Filter::Linear);
        return BindingType::Sampler(match handles.iter().any(|handle| filters(handle.sampler)) {
            _ if compares(&resource.ty) => Kind::Comparison,
            true => Kind::Filtering,
            false => Kind::NonFiltering,
        });
    };
    let view_dimension = texture::view_dimension(*texture);
    let sample_type = match (texture.class, texture.scalar()) {
        (TextureClass::Storage(_, access, _), _) => {
            let access = match access {
                _ if texture.atomic => StorageTextureAccess::Atomic,
                Access::Read => StorageTextureAccess::ReadOnly,
                Access::Write => StorageTextureAccess::WriteOnly,
                Access::ReadWrite => StorageTextureAccess::ReadWrite,
            };
            return BindingType::StorageTexture { access, format: view.texture().format(), view_dimension };
        }
        (TextureClass::External, _) => return BindingType::ExternalTexture,
        (TextureClass::Depth, _) => TextureSampleType::Depth,
        (_, Scalar::I32) => TextureSampleType::Sint,
        (_, Scalar::U32) => TextureSampleType::Uint,
        _ => TextureSampleType::Float { filterable: !texture.multisampled },
    };
    BindingType::Texture { sample_type, view_dimension, multisampled: texture.multisampled }
}
