//! Links the sources of a call, and gives their slots the call's arguments.

use super::WORD;
use crate::interface::position_on_binding;
use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};

use glow::HasContext;
use kgen_glsl::{ClipDepth, SlotClass, Version};
use kiln_interp::Sampler;
use kiln_ir::reflect::{Entry, Slot};
use kiln_ir::{Diagnostic, Stage};

use super::context::{Context, Owned};
use super::texture::create_sampler;
use super::{Buffer, OpenGl, lacks, signed};
use crate::data::layout;
use crate::driver::{Argument, Call, Code, Driver, Handle, misfit};
use crate::error::{self, Result};

const FIRST_LINE: &str = "#version";

pub struct Sources {
    /// One for each entry point of the reflection, or for each of the one call.
    texts: Vec<String>,
    /// By the positions of their texts.
    programs: HashMap<Vec<usize>, Owned<glow::Program>>,
    version: Version,
    pub clip_depth: ClipDepth,
    /// Whether the code puts the top in the first row by itself. Code from elsewhere does not.
    pub is_flipped: bool,
}

/// What must live until a call has ended.
#[derive(Default)]
pub struct Bound {
    buffers: Vec<Buffer>,
    samplers: Vec<Owned<glow::Sampler>>,
}

impl Sources {
    pub fn new(device: &OpenGl, code: &Code) -> Result<Sources> {
        let extensions = device.context.current().supported_extensions();
        for feature in &code.reflection.features {
            // The API has one name for all of GLSL's extensions for subgroups.
            let name = if feature.starts_with("GL_KHR_shader_subgroup") {
                "GL_KHR_shader_subgroup"
            } else {
                feature
            };
            if !extensions.contains(name) {
                return Err(lacks(format!("{name}, which the code needs")));
            }
        }
        let text = kiln_filter::decode_text(code.bytes);
        let texts = text.split(FIRST_LINE).skip(1).map(|rest| [FIRST_LINE, rest].concat()).collect();
        let options = &code.options.glsl;
        Ok(Sources {
            texts,
            programs: HashMap::new(),
            version: options.glsl_version,
            clip_depth: options.clip_depth(),
            is_flipped: code.job.code.is_none(),
        })
    }

    /// Puts the program of `call` in use, with its arguments.
    pub fn bind(&mut self, device: &OpenGl, call: &Call<OpenGl>) -> Result<Bound> {
        let program = self.program(&device.context, call)?;
        // SAFETY: the program is linked.
        unsafe { device.context.current().use_program(Some(program)) };
        let mut binder = Binder { device, call, program, version: self.version, bound: Bound::default() };
        for slot in call.entries.iter().flat_map(|entry| &entry.slots) {
            binder.bind(slot)?;
        }
        device.context.check("bind the resources").map(|()| binder.bound)
    }

    fn program(&mut self, context: &std::rc::Rc<Context>, call: &Call<OpenGl>) -> Result<glow::Program> {
        let all = &call.reflection.entry_points;
        let positions: Vec<usize> = match self.texts.len() {
            count if count == all.len() => call
                .entries
                .iter()
                .filter_map(|&entry| all.iter().position(|other| std::ptr::eq(entry, other)))
                .collect(),
            count if count == call.entries.len() => (0..count).collect(),
            count => {
                let message =
                    format!("the code has {count} sources, where {} are needed", call.entries.len());
                return Err(
                    error::bad_data(message).note("each starts with `#version`; a vertex stage comes first")
                );
            }
        };
        Ok(match self.programs.entry(positions) {
            Occupied(known) => known.get().handle,
            Vacant(vacant) => {
                let stages = call
                    .entries
                    .iter()
                    .zip(vacant.key())
                    .map(|(&entry, &at)| (entry, self.texts[at].as_str()));
                let program = link(context, stages)?;
                vacant.insert(program).handle
            }
        })
    }
}

fn link<'a>(
    context: &std::rc::Rc<Context>,
    stages: impl Iterator<Item = (&'a Entry, &'a str)>,
) -> Result<Owned<glow::Program>> {
    let gl = context.current();
    let refusal =
        |action: String, log: String| error::device(format!("OpenGL cannot {action}")).note(log.trim());
    // SAFETY: the context is current. A shader that is deleted lives on while a program has it.
    unsafe {
        let program = context.own(|gl| gl.create_program(), glow::Context::delete_program)?;
        let mut names = Vec::new();
        for (entry, text) in stages {
            let kind = match entry.stage {
                Stage::Vertex => glow::VERTEX_SHADER,
                Stage::Fragment => glow::FRAGMENT_SHADER,
                Stage::Compute => glow::COMPUTE_SHADER,
            };
            let shader = context.own(|gl| gl.create_shader(kind), glow::Context::delete_shader)?;
            gl.shader_source(shader.handle, text);
            gl.compile_shader(shader.handle);
            if !gl.get_shader_compile_status(shader.handle) {
                let action = format!("compile the {} stage `{}`", entry.stage.name(), entry.name);
                return Err(refusal(action, gl.get_shader_info_log(shader.handle)));
            }
            gl.attach_shader(program.handle, shader.handle);
            names.push(&entry.name);
        }
        gl.link_program(program.handle);
        if !gl.get_program_link_status(program.handle) {
            return Err(refusal(
                format!("link {}", error::list(names)),
                gl.get_program_info_log(program.handle),
            ));
        }
        Ok(program)
    }
}

struct Binder<'a> {
    device: &'a OpenGl,
    call: &'a Call<'a, OpenGl>,
    program: glow::Program,
    version: Version,
    bound: Bound,
}

impl<'a> Binder<'a> {
    fn bind(&mut self, slot: &Slot) -> Result<()> {
        let class =
            SlotClass::named(&slot.class).ok_or_else(|| Diagnostic::bug("a slot has an unknown class"))?;
        // The one draw starts at the first instance, and a uniform starts at zero.
        let Some(resource) = slot.resource else { return Ok(()) };
        self.check_index(class, slot)?;
        let gl = self.device.context.current();
        // SAFETY: the program is in use, and each object lives until the call has ended.
        unsafe {
            let location = || gl.get_uniform_location(self.program, &slot.name);
            match class {
                SlotClass::UniformBlock => {
                    let block = gl.get_uniform_block_index(self.program, &slot.name);
                    if let Some(block) = block.filter(|_| !self.version.states_bindings()) {
                        gl.uniform_block_binding(self.program, block, slot.index);
                    }
                    self.bind_buffer(glow::UNIFORM_BUFFER, slot, resource)?;
                }
                SlotClass::StorageBlock => self.bind_buffer(glow::SHADER_STORAGE_BUFFER, slot, resource)?,
                SlotClass::TextureUnit => {
                    if !self.version.states_bindings() {
                        gl.uniform_1_i32(location().as_ref(), slot.index as i32);
                    }
                    let image = self.handle(resource)?.image.ok_or_else(|| misfit(resource))?;
                    // A fetch has no sampler, and a stage that only asks for a size may name that of an absent one.
                    let settings = self
                        .handle(slot.sampler.unwrap_or(resource))
                        .map_or(Sampler::default(), |it| it.sampler);
                    let sampler = create_sampler(&self.device.context, settings, image, slot.compares)?;
                    gl.bind_texture_unit(slot.index, Some(image.texture.handle));
                    gl.bind_sampler(slot.index, Some(sampler.handle));
                    self.bound.samplers.push(sampler);
                }
                SlotClass::ImageUnit => {
                    let image = self.handle(resource)?.image.ok_or_else(|| misfit(resource))?;
                    let texture = Some(image.texture.handle);
                    gl.bind_image_texture(
                        slot.index,
                        texture,
                        0,
                        true,
                        0,
                        glow::READ_WRITE,
                        image.format.internal,
                    );
                }
                SlotClass::LevelCount | SlotClass::SampleCount => {
                    let image = self.handle(resource)?.image.ok_or_else(|| misfit(resource))?;
                    let count = if class == SlotClass::LevelCount { image.levels } else { image.samples };
                    gl.uniform_1_u32(location().as_ref(), count);
                }
                SlotClass::ElementCount => {
                    let &Argument::Buffer(_, size) = self.argument(resource)? else {
                        return Err(misfit(resource));
                    };
                    let array = layout::runtime_array(&self.call.reflection.resources[resource].ty);
                    let layout::RuntimeArray { offset, stride, .. } =
                        array.ok_or_else(|| misfit(resource))?;
                    gl.uniform_1_u32(location().as_ref(), (size.saturating_sub(offset) / stride) as u32);
                }
                SlotClass::Padding => {
                    let &Argument::Buffer(_, size) = self.argument(resource)? else {
                        return Err(misfit(resource));
                    };
                    gl.uniform_1_u32(location().as_ref(), (size.next_multiple_of(WORD) - size) as u32);
                }
                SlotClass::BaseInstance => {}
            }
        }
        Ok(())
    }

    fn check_index(&self, class: SlotClass, slot: &Slot) -> Result<()> {
        let limit = self.device.context.limit(match class {
            SlotClass::UniformBlock => glow::MAX_UNIFORM_BUFFER_BINDINGS,
            SlotClass::StorageBlock => glow::MAX_SHADER_STORAGE_BUFFER_BINDINGS,
            SlotClass::TextureUnit => glow::MAX_COMBINED_TEXTURE_IMAGE_UNITS,
            SlotClass::ImageUnit => glow::MAX_IMAGE_UNITS,
            SlotClass::BaseInstance
            | SlotClass::LevelCount
            | SlotClass::SampleCount
            | SlotClass::ElementCount
            | SlotClass::Padding => return Ok(()),
        });
        if slot.index < limit {
            return Ok(());
        }
        let Slot { name, class, index, .. } = slot;
        Err(error::past_limit(format!("`{name}` is at {class} {index}, and the opengl device has {limit}")))
    }

    /// Two stages may each declare what is at one binding, and the call has it once.
    fn argument(&self, resource: usize) -> Result<&'a Argument<'a, OpenGl>> {
        let own = &self.call.reflection.resources[resource];
        let at_binding = self.call.resources().find(|(other, _)| {
            (other.binding, position_on_binding(other)) == (own.binding, position_on_binding(own))
        });
        self.call.argument(resource).or_else(|error| at_binding.map(|(_, argument)| argument).ok_or(error))
    }

    fn handle(&self, resource: usize) -> Result<&'a Handle<'a, OpenGl>> {
        let Argument::Handles(handles) = self.argument(resource)? else { return Err(misfit(resource)) };
        handles.first().ok_or_else(|| misfit(resource))
    }

    /// A buffer that lasts for the call.
    fn temporary(&mut self, size: u64, bytes: &[u8]) -> Result<(glow::Buffer, u64)> {
        let buffer = self.device.create_buffer(size, bytes)?;
        Ok((self.bound.buffers.push_mut(buffer).handle, size))
    }

    fn bind_buffer(&mut self, target: u32, slot: &Slot, resource: usize) -> Result<()> {
        let (buffer, size) = match (self.argument(resource)?, slot.bytes.map(u64::from)) {
            (&Argument::Buffer(_, size), Some(room)) if size > room => {
                let name = &self.call.reflection.resources[resource].name;
                let message =
                    format!("`{name}` has {size} bytes, and the uniform block that stands for it has {room}");
                return Err(error::past_limit(message).help("`--uniform-block-bytes` gives more"));
            }
            (&Argument::Buffer(buffer, size), Some(room)) => {
                let mut bytes = vec![0; size as usize];
                self.device.read_buffer(buffer, 0, &mut bytes)?;
                self.temporary(room, &bytes)?
            }
            (&Argument::Buffer(buffer, size), None) => (buffer.handle, size.next_multiple_of(WORD)),
            (Argument::Bytes(bytes), _) => self.temporary(bytes.len().next_multiple_of(16) as u64, bytes)?,
            (Argument::Handles(_), _) => return Err(misfit(resource)),
        };
        // A range cannot be empty, but one byte holds no element either.
        let size = signed(size.max(1))?;
        // SAFETY: OpenGL checks the range.
        unsafe { self.device.context.current().bind_buffer_range(target, slot.index, Some(buffer), 0, size) };
        Ok(())
    }
}
