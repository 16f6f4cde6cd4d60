//! A shader module, its pipelines, and binding a call's arguments to them.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::ffi::CString;
use std::rc::Rc;

use ash::vk;
use kiln_interp::{Address, Compare, Filter, Sampler};
use kiln_ir::reflect::Entry;
use kiln_ir::{Name, Stage};
use rspirv::spirv::ExecutionModel;

use super::context::{Context, Owned};
use super::descriptors::{Descriptors, descriptors};
use super::memory::Texels;
use super::{Checked, Vulkan, lacks};
use crate::driver::spirv::Spirv;
use crate::driver::{Argument, Call, Code};
use crate::error::{self, Result};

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
        let lanes = code.job.subgroup_size.unwrap_or(context.support.widest_subgroup());
        let has_matrices = capabilities.iter().any(|name| name == "CooperativeMatrixKHR");
        if has_matrices {
            check_matrix_width(&code, lanes)?;
        }
        // Code with the device's matrices has shared out its work for subgroups of this size.
        let subgroup_size = code.job.subgroup_size.or(has_matrices.then_some(lanes));
        // SAFETY: the words are whole instructions, and need nothing that the device lacks.
        let shader = unsafe {
            context.device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
        };
        let shader = context.own("load the code", shader, ash::Device::destroy_shader_module)?;
        Ok(Program {
            pipelines: HashMap::new(),
            module: Module { shader, entry_points },
            subgroup_size: subgroup_size.filter(|_| context.support.has_many_subgroup_sizes()),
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
fn check_matrix_width(code: &Code, lanes: u32) -> Result<()> {
    let [entry] = &code.reflection.entry_points[..] else { return Ok(()) };
    let width = entry.workgroup_size[0];
    if width.is_multiple_of(lanes) {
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
fn push_constants(call: &Call<Vulkan>) -> Vec<u8> {
    let given = call
        .resources()
        .find_map(|(_, argument)| if let Argument::Bytes(bytes) = argument { Some(bytes) } else { None });
    let mut bytes = given.cloned().unwrap_or_default();
    bytes.resize(bytes.len().next_multiple_of(16), 0);
    bytes
}

impl Layout {
    pub fn new(context: &Rc<Context>, call: &Call<Vulkan>) -> Result<Layout> {
        let stages = match call.entries[0].stage {
            Stage::Compute => vk::ShaderStageFlags::COMPUTE,
            _ => vk::ShaderStageFlags::VERTEX | vk::ShaderStageFlags::FRAGMENT,
        };
        let (mut sets, mut pool_sizes) = (Vec::<Vec<_>>::new(), Vec::new());
        let size = push_constants(call).len() as u32;
        let ranges = Vec::from_iter(
            (size > 0).then(|| vk::PushConstantRange::default().stage_flags(stages).size(size)),
        );
        for Descriptors { at, resource, ty, elements, textures } in descriptors(call) {
            let most = context.support.limits.max_bound_descriptor_sets;
            if at.set >= most {
                return Err(error::past_limit(format!(
                    "`{}` is in set {}, and the device has {most} sets",
                    resource.name, at.set
                )));
            }
            sets.resize_with(sets.len().max(at.set as usize + 1), Vec::new);
            let stages = if ty == vk::DescriptorType::INPUT_ATTACHMENT {
                vk::ShaderStageFlags::FRAGMENT
            } else {
                stages
            };
            let (binding, count) =
                (vk::DescriptorSetLayoutBinding::default().binding(at.binding), elements.len() as u32);
            // Without the flag, each descriptor must suit every view, and not only those through which it is read.
            let flags = match textures {
                0 | 1 => vk::DescriptorBindingFlags::empty(),
                _ if context.support.binds_partially() => vk::DescriptorBindingFlags::PARTIALLY_BOUND,
                _ => return Err(lacks("descriptorBindingPartiallyBound")),
            };
            sets[at.set as usize]
                .push((binding.stage_flags(stages).descriptor_type(ty).descriptor_count(count), flags));
            pool_sizes.push(vk::DescriptorPoolSize { ty, descriptor_count: count });
        }
        let create_set = |set: &Vec<_>| {
            let (bindings, flags): (Vec<_>, Vec<_>) = set.iter().copied().unzip();
            let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
            let description =
                vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings).push_next(&mut flags);
            // SAFETY: no binding number appears twice, and each binding has its flags.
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
        let mut bindings = Bindings {
            layout: self,
            sets,
            push_constants: push_constants(call),
            _pool: pool,
            samplers: Vec::new(),
        };
        descriptors(call).iter().try_for_each(|descriptors| bindings.write(descriptors))?;
        Ok(bindings)
    }
}

impl Bindings<'_> {
    fn write(&mut self, Descriptors { at, ty, elements, .. }: &Descriptors) -> Result<()> {
        let context = &self.layout.layout.context;
        let (mut buffers, mut images, mut views) = (Vec::new(), Vec::new(), Vec::new());
        for element in elements {
            buffers.extend(element.range);
            let Some((settings, compares)) = element.sampler else { continue };
            let image_view = match element.texels {
                Some(Texels::Buffer(view, _)) => {
                    views.push(view.handle);
                    continue;
                }
                Some(Texels::Image(image)) => image.view.handle,
                None => vk::ImageView::null(),
            };
            let sampler = self.samplers.push_mut(create_sampler(context, settings, compares)?).handle;
            images.push(vk::DescriptorImageInfo {
                sampler,
                image_view,
                image_layout: vk::ImageLayout::GENERAL,
            });
        }
        let mut write = vk::WriteDescriptorSet::default()
            .dst_set(self.sets[at.set as usize])
            .dst_binding(at.binding)
            .descriptor_type(*ty)
            .buffer_info(&buffers)
            .image_info(&images)
            .texel_buffer_view(&views);
        write.descriptor_count = elements.len() as u32;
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
