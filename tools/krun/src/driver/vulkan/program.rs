//! A shader module, its pipelines, and binding a call's arguments to them.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::ffi::CString;
use std::rc::Rc;

use ash::vk;
use kiln_interp::{Address, Compare, Filter, Sampler};
use kiln_ir::reflect::{DataType, Entry, Resource};
use kiln_ir::{Name, Space, Stage};
use rspirv::spirv::ExecutionModel;

use super::context::{Context, Owned};
use super::{Checked, Vulkan, lacks};
use crate::data::layout::{compares, handle_type};
use crate::driver::spirv::Spirv;
use crate::driver::{Argument, Call, Code};
use crate::error::{self, Result};
use crate::interface::position_on_binding;

pub struct Program {
    pipelines: HashMap<Name, Pipeline>,
    pub module: Module,
    subgroup_size: Option<u32>,
}

pub struct Module {
    pub shader: Owned<vk::ShaderModule>,
    entry_points: Vec<(ExecutionModel, String)>,
}

pub struct Pipeline {
    pub pipeline: Owned<vk::Pipeline>,
    pub layout: Layout,
}

impl Program {
    pub fn new(context: &Rc<Context>, code: Code) -> Result<Program> {
        let Spirv { words, capabilities, entry_points } = Spirv::specialized(&code)?;
        let mut needs = capabilities.iter().chain(&code.reflection.features);
        if let Some(feature) = needs.find_map(|need| context.support.missing_feature(need)) {
            return Err(lacks(feature));
        }
        check_matrix_width(
            &code,
            &capabilities,
            code.job.subgroup_size.unwrap_or(context.support.widest_subgroup()),
        )?;
        // SAFETY: the words are whole instructions, and need nothing that the device lacks.
        let shader = unsafe {
            context.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
        };
        let shader = context.own("load the code", shader, ash::Device::destroy_shader_module)?;
        Ok(Program {
            pipelines: HashMap::new(),
            module: Module { shader, entry_points },
            subgroup_size: code.job.subgroup_size.filter(|_| context.support.has_many_subgroup_sizes()),
        })
    }

    pub fn compute_pipeline(&mut self, call: &Call<Vulkan>) -> Result<&Pipeline> {
        let entry = call.entries[0];
        let slot = match self.pipelines.entry(entry.symbol.clone()) {
            Slot::Occupied(made) => return Ok(made.into_mut()),
            Slot::Vacant(slot) => slot,
        };
        let context = &self.module.shader.context;
        let (layout, name) = (Layout::new(context, call)?, self.module.symbol(entry)?);
        let mut stage = self.module.stage(vk::ShaderStageFlags::COMPUTE, &name);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = self.subgroup_size {
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
        }
        let description = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.layout.handle);
        // SAFETY: the module has this entry point, and the layout has all that the reflection says it uses.
        let created =
            unsafe { context.device.create_compute_pipelines(Default::default(), &[description], None) };
        Ok(slot.insert(Pipeline { pipeline: own_pipeline(context, created)?, layout }))
    }
}

/// The device's matrices need whole subgroups, which the compiler cannot see to while an override sets the width.
/// With several entry points, the code does not say which have matrices.
fn check_matrix_width(code: &Code, capabilities: &[String], lanes: u32) -> Result<()> {
    let [entry] = &code.reflection.entry_points[..] else { return Ok(()) };
    let width = entry.workgroup_size[0];
    if width.is_multiple_of(lanes) || !capabilities.iter().any(|name| name == "CooperativeMatrixKHR") {
        return Ok(());
    }
    let error =
        lacks(format!("matrices for a workgroup that is {width} wide, since its subgroups have {lanes}"));
    Err(error.help("set the width with `-D`: plain arithmetic then takes their place"))
}

pub fn own_pipeline(
    context: &Rc<Context>,
    created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
) -> Result<Owned<vk::Pipeline>> {
    let created = created.map(|pipelines| pipelines[0]).map_err(|(_, status)| status);
    context.own("compile the code", created, ash::Device::destroy_pipeline)
}

impl Module {
    pub fn symbol(&self, entry: &Entry) -> Result<CString> {
        let wanted = match entry.stage {
            Stage::Vertex => ExecutionModel::Vertex,
            Stage::Fragment => ExecutionModel::Fragment,
            Stage::Compute => ExecutionModel::GLCompute,
        };
        let symbols =
            self.entry_points.iter().filter(|(model, _)| *model == wanted).map(|(_, name)| name.as_str());
        Call::<Vulkan>::symbol(entry, symbols).map(|symbol| CString::new(symbol).unwrap_or_default())
    }

    pub fn stage<'a>(
        &self,
        stage: vk::ShaderStageFlags,
        symbol: &'a CString,
    ) -> vk::PipelineShaderStageCreateInfo<'a> {
        vk::PipelineShaderStageCreateInfo::default().stage(stage).module(self.shader.handle).name(symbol)
    }
}

pub struct Layout {
    pub layout: Owned<vk::PipelineLayout>,
    sets: Vec<Owned<vk::DescriptorSetLayout>>,
    pool_sizes: Vec<vk::DescriptorPoolSize>,
    stages: vk::ShaderStageFlags,
}

/// The descriptor sets and push constants of one call.
pub struct Bindings<'a> {
    layout: &'a Layout,
    sets: Vec<vk::DescriptorSet>,
    push_constants: Vec<u8>,
    _pool: Option<Owned<vk::DescriptorPool>>,
    samplers: Vec<Owned<vk::Sampler>>,
}

/// Code from HLSL, as `--code` may give, fills the last register of its push constants.
fn padded_size(push_constants: &[u8]) -> usize {
    push_constants.len().next_multiple_of(16)
}

impl Layout {
    pub fn new(context: &Rc<Context>, call: &Call<Vulkan>) -> Result<Layout> {
        let stages = match call.entries[0].stage {
            Stage::Compute => vk::ShaderStageFlags::COMPUTE,
            _ => vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::FRAGMENT,
        };
        let (mut sets, mut pool_sizes, mut ranges) = (Vec::<Vec<_>>::new(), Vec::new(), Vec::new());
        for (resource, argument) in call.resources() {
            let count = match argument {
                Argument::Bytes(bytes) => {
                    let size = padded_size(bytes) as u32;
                    ranges.push(vk::PushConstantRange::default().stage_flags(stages).size(size));
                    continue;
                }
                Argument::Buffer(..) => 1,
                Argument::Handles(handles) => handles.len() as u32,
            };
            let Some(at) = resource.binding else { continue };
            let most = context.support.limits.max_bound_descriptor_sets;
            if at.set >= most {
                return Err(error::past_limit(format!(
                    "`{}` is in set {}, and the device has {most} sets",
                    resource.name, at.set
                )));
            }
            sets.resize_with(sets.len().max(at.set as usize + 1), Vec::new);
            let ty = descriptor_type(resource);
            let binding = vk::DescriptorSetLayoutBinding::default().binding(at.binding).stage_flags(stages);
            let set: &mut Vec<vk::DescriptorSetLayoutBinding> = &mut sets[at.set as usize];
            let position = position_on_binding(resource);
            match set.iter_mut().find(|first| position > 0 && first.binding == at.binding) {
                Some(first) => first.descriptor_count = first.descriptor_count.max(position + 1),
                None => set.push(binding.descriptor_type(ty).descriptor_count(count)),
            }
            pool_sizes.push(vk::DescriptorPoolSize { ty, descriptor_count: count });
        }
        let create_set = |bindings: &Vec<_>| {
            let description = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
            // SAFETY: no binding number appears twice.
            let created = unsafe { context.device.create_descriptor_set_layout(&description, None) };
            context.own("lay out a descriptor set", created, ash::Device::destroy_descriptor_set_layout)
        };
        let sets: Vec<_> = sets.iter().map(create_set).collect::<Result<_>>()?;
        let handles: Vec<_> = sets.iter().map(|set| set.handle).collect();
        let description =
            vk::PipelineLayoutCreateInfo::default().set_layouts(&handles).push_constant_ranges(&ranges);
        // SAFETY: the sets and the push constants are within the device's limits.
        let layout = unsafe { context.device.create_pipeline_layout(&description, None) };
        let layout = context.own("lay out a pipeline", layout, ash::Device::destroy_pipeline_layout)?;
        Ok(Layout { layout, sets, pool_sizes, stages })
    }

    /// `call` is one of the entry points that this layout was made for.
    pub fn bind<'a>(&'a self, call: &'a Call<Vulkan>) -> Result<Bindings<'a>> {
        let context = &self.layout.context;
        let device = &context.device;
        let (mut sets, mut pool) = (Vec::new(), None);
        if !self.sets.is_empty() {
            let layouts: Vec<_> = self.sets.iter().map(|set| set.handle).collect();
            let description = vk::DescriptorPoolCreateInfo::default()
                .max_sets(layouts.len() as u32)
                .pool_sizes(&self.pool_sizes);
            // SAFETY: the pool has room for exactly these sets.
            unsafe {
                let created = device.create_descriptor_pool(&description, None);
                let pool = pool.insert(context.own(
                    "make a descriptor pool",
                    created,
                    ash::Device::destroy_descriptor_pool,
                )?);
                let description = vk::DescriptorSetAllocateInfo::default()
                    .descriptor_pool(pool.handle)
                    .set_layouts(&layouts);
                sets = device.allocate_descriptor_sets(&description).checked("make descriptor sets")?;
            }
        }
        let mut bindings =
            Bindings { layout: self, sets, push_constants: Vec::new(), _pool: pool, samplers: Vec::new() };
        for (resource, argument) in call.resources() {
            bindings.write(resource, argument)?;
        }
        Ok(bindings)
    }
}

impl Bindings<'_> {
    fn write(&mut self, resource: &Resource, argument: &Argument<Vulkan>) -> Result<()> {
        let context = &self.layout.layout.context;
        let (mut buffers, mut images) = (Vec::new(), Vec::new());
        match argument {
            Argument::Bytes(bytes) => {
                self.push_constants.clone_from(bytes);
                self.push_constants.resize(padded_size(bytes), 0);
            }
            // A range cannot be empty, but one byte holds no element.
            Argument::Buffer(buffer, size) => {
                buffers
                    .push(vk::DescriptorBufferInfo::default().buffer(buffer.handle()).range((*size).max(1)));
            }
            Argument::Handles(handles) => {
                for handle in handles {
                    let sampler = create_sampler(context, handle.sampler, compares(&resource.ty))?;
                    images.push(vk::DescriptorImageInfo {
                        sampler: sampler.handle,
                        image_view: handle.image.map(|image| image.view.handle).unwrap_or_default(),
                        image_layout: vk::ImageLayout::GENERAL,
                    });
                    self.samplers.push(sampler);
                }
            }
        }
        let Some(at) = resource.binding else { return Ok(()) };
        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.sets[at.set as usize])
            .dst_binding(at.binding)
            .dst_array_element(position_on_binding(resource))
            .descriptor_type(descriptor_type(resource));
        let write = if images.is_empty() { write.buffer_info(&buffers) } else { write.image_info(&images) };
        // SAFETY: the set has this binding, with this type and count.
        unsafe { context.device.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }

    /// # Safety
    /// `commands` must be recording, and this value must outlive its submission.
    pub unsafe fn record(&self, commands: vk::CommandBuffer, point: vk::PipelineBindPoint) {
        let Owned { handle, context, .. } = &self.layout.layout;
        // SAFETY: the sets and the push constants were made for this layout.
        unsafe {
            if !self.sets.is_empty() {
                context.device.cmd_bind_descriptor_sets(commands, point, *handle, 0, &self.sets, &[]);
            }
            if !self.push_constants.is_empty() {
                context.device.cmd_push_constants(
                    commands,
                    *handle,
                    self.layout.stages,
                    0,
                    &self.push_constants,
                );
            }
        }
    }
}

fn descriptor_type(resource: &Resource) -> vk::DescriptorType {
    match handle_type(&resource.ty) {
        DataType::Texture { texture } if texture.is_storage() => vk::DescriptorType::STORAGE_IMAGE,
        DataType::Texture { .. } => vk::DescriptorType::SAMPLED_IMAGE,
        DataType::Sampler { .. } => vk::DescriptorType::SAMPLER,
        DataType::CombinedSampler { .. } => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        _ if resource.space == Space::Uniform => vk::DescriptorType::UNIFORM_BUFFER,
        _ => vk::DescriptorType::STORAGE_BUFFER,
    }
}

fn create_sampler(context: &Rc<Context>, sampler: Sampler, compares: bool) -> Result<Owned<vk::Sampler>> {
    let filter = |filter| if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
    let [u, v, w] = sampler.address.map(|address| match address {
        Address::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        Address::Repeat => vk::SamplerAddressMode::REPEAT,
        Address::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
    });
    let description = vk::SamplerCreateInfo::default()
        .mag_filter(filter(sampler.mag))
        .min_filter(filter(sampler.min))
        .mipmap_mode(if sampler.mip == Filter::Linear {
            vk::SamplerMipmapMode::LINEAR
        } else {
            vk::SamplerMipmapMode::NEAREST
        })
        .address_mode_u(u)
        .address_mode_v(v)
        .address_mode_w(w)
        .compare_enable(compares)
        .compare_op(compare_op(sampler.compare))
        .max_lod(vk::LOD_CLAMP_NONE);
    // SAFETY: the description uses no optional feature.
    let created = unsafe { context.device.create_sampler(&description, None) };
    context.own("make a sampler", created, ash::Device::destroy_sampler)
}

pub fn compare_op(compare: Compare) -> vk::CompareOp {
    match compare {
        Compare::Never => vk::CompareOp::NEVER,
        Compare::Less => vk::CompareOp::LESS,
        Compare::Equal => vk::CompareOp::EQUAL,
        Compare::LessEqual => vk::CompareOp::LESS_OR_EQUAL,
        Compare::Greater => vk::CompareOp::GREATER,
        Compare::NotEqual => vk::CompareOp::NOT_EQUAL,
        Compare::GreaterEqual => vk::CompareOp::GREATER_OR_EQUAL,
        Compare::Always => vk::CompareOp::ALWAYS,
    }
}
