//! One draw call, with WebGPU's conventions.

use std::time::Duration;

use glow::HasContext;
use kgen_glsl::ClipDepth;
use kiln_interp::{Compare, Image};
use kiln_ir::reflect::{DataType, Entry};
use kiln_ir::{Dimension, Output, Scalar, Texture, TextureClass};

use super::context::Owned;
use super::program::Sources;
use super::texture::{DeviceImage, compare_function};
use super::{Buffer, OpenGl, lacks, signed};
use crate::driver::{Attribute, Call, Driver, Pass, fill};
use crate::error::{self, Result};
use crate::job::{Cull, DrawState, Topology};

/// How many clip distances every OpenGL has.
const CLIP_DISTANCES: u32 = 8;

pub fn draw(
    device: &OpenGl,
    sources: &mut Sources,
    call: &Call<OpenGl>,
    pass: &mut Pass,
) -> Result<Duration> {
    let targets = Targets::new(device, pass)?;
    let time = render(device, sources, call, pass, &targets)?;
    for (target, image) in targets.colors.iter().flatten().zip(pass.colors.iter_mut().flatten()) {
        target.read(&device.context, image)?;
    }
    targets.depth.read(&device.context, &mut pass.depth)?;
    Ok(time)
}

/// OpenGL cannot copy into samples, so they are drawn.
pub fn create_multisampled(device: &OpenGl, texture: Texture, image: &Image) -> Result<DeviceImage> {
    fill::draw_samples(device, texture, image, |sources, call, pass| {
        let mut targets = Targets::new(device, pass)?;
        render(device, sources, call, pass, &targets)?;
        Ok(targets.colors.swap_remove(0).unwrap_or(targets.depth))
    })
}

struct Targets {
    colors: Vec<Option<DeviceImage>>,
    depth: DeviceImage,
}

impl Targets {
    fn new(device: &OpenGl, pass: &Pass) -> Result<Targets> {
        let target = |class, image: &Image| {
            let texture = Texture { multisampled: image.samples > 1, ..Texture::new(Dimension::D2, class) };
            DeviceImage::new(&device.context, texture, image)
        };
        let color = |image: &Image| target(TextureClass::Sampled(image.format.scalar()), image);
        let colors = pass.colors.iter().map(|image| image.as_ref().map(color).transpose());
        Ok(Targets {
            colors: colors.collect::<Result<_>>()?,
            depth: target(TextureClass::Depth, &pass.depth)?,
        })
    }

    /// Makes them the targets of the next draw, and clears them.
    fn attach(&self, device: &OpenGl, pass: &Pass) -> Result<Owned<glow::Framebuffer>> {
        let (gl, clear) = (device.context.current(), pass.state.clear);
        // SAFETY: the context is current, and each clear value has the four channels that OpenGL reads.
        unsafe {
            let framebuffer =
                device.context.own(|gl| gl.create_framebuffer(), glow::Context::delete_framebuffer)?;
            gl.bind_framebuffer(glow::FRAMEBUFFER, Some(framebuffer.handle));
            gl.framebuffer_texture(
                glow::FRAMEBUFFER,
                glow::DEPTH_ATTACHMENT,
                Some(self.depth.texture.handle),
                0,
            );
            let mut attachments = Vec::new();
            for (target, attachment) in self.colors.iter().zip(glow::COLOR_ATTACHMENT0..) {
                gl.framebuffer_texture(
                    glow::FRAMEBUFFER,
                    attachment,
                    target.as_ref().map(|it| it.texture.handle),
                    0,
                );
                attachments.push(if target.is_some() { attachment } else { glow::NONE });
            }
            gl.draw_buffers(&attachments);
            if gl.check_framebuffer_status(glow::FRAMEBUFFER) != glow::FRAMEBUFFER_COMPLETE {
                let formats = error::list(pass.colors.iter().flatten().map(|image| image.format.name()));
                return Err(lacks(format!("targets of {formats}")));
            }
            for (image, index) in pass.colors.iter().zip(0..) {
                let integers = clear.map(|channel| channel as i32);
                match image.as_ref().map(|image| image.format.scalar()) {
                    Some(Scalar::F32) => gl.clear_buffer_f32_slice(glow::COLOR, index, &clear),
                    Some(Scalar::I32) => gl.clear_buffer_i32_slice(glow::COLOR, index, &integers),
                    Some(_) => {
                        gl.clear_buffer_u32_slice(glow::COLOR, index, &integers.map(i32::cast_unsigned))
                    }
                    None => {}
                }
            }
            gl.clear_buffer_f32_slice(glow::DEPTH, 0, &[pass.state.clear_depth()]);
            Ok(framebuffer)
        }
    }
}

fn render(
    device: &OpenGl,
    sources: &mut Sources,
    call: &Call<OpenGl>,
    pass: &Pass,
    targets: &Targets,
) -> Result<Duration> {
    let _bound = sources.bind(device, call)?;
    let _framebuffer = targets.attach(device, pass)?;
    let _vertices = bind_vertices(device, pass)?;
    set_conventions(device, sources, call.entries[0]);
    set_state(device, pass.state, pass.depth.size);
    let mode = match pass.state.topology {
        Topology::Points => glow::POINTS,
        Topology::Lines => glow::LINES,
        Topology::LineStrip => glow::LINE_STRIP,
        Topology::Triangles => glow::TRIANGLES,
        Topology::TriangleStrip => glow::TRIANGLE_STRIP,
    };
    let (vertices, instances) = (signed(pass.vertices.into())?, signed(pass.instances.into())?);
    // SAFETY: the streams hold every vertex that is drawn, and the indices are in a buffer.
    device.submit(call, "draw", |gl| unsafe {
        match pass.indices {
            Some(_) => gl.draw_elements_instanced(mode, vertices, glow::UNSIGNED_INT, 0, instances),
            None => gl.draw_arrays_instanced(mode, 0, vertices, instances),
        }
    })
}

fn bind_vertices(device: &OpenGl, pass: &Pass) -> Result<(Owned<glow::VertexArray>, Vec<Buffer>)> {
    let (gl, mut buffers) = (device.context.current(), Vec::new());
    // SAFETY: the context is current, and a buffer is bound whenever an attribute's offset is given.
    unsafe {
        let array = device.context.own(|gl| gl.create_vertex_array(), glow::Context::delete_vertex_array)?;
        gl.bind_vertex_array(Some(array.handle));
        let mut upload = |target, bytes: &[u8]| {
            let buffer = device.create_buffer(bytes.len() as u64, bytes)?;
            gl.bind_buffer(target, Some(buffer.handle));
            buffers.push(buffer);
            Result::Ok(())
        };
        for stream in &pass.streams {
            upload(glow::ARRAY_BUFFER, &stream.bytes)?;
            for &Attribute { location, offset, scalar, lanes } in &stream.attributes {
                let (lanes, stride, offset) = (lanes.into(), stream.stride as i32, offset as i32);
                match scalar {
                    Scalar::F32 => {
                        gl.vertex_attrib_pointer_f32(location, lanes, glow::FLOAT, false, stride, offset)
                    }
                    Scalar::I32 => gl.vertex_attrib_pointer_i32(location, lanes, glow::INT, stride, offset),
                    Scalar::U32 => {
                        gl.vertex_attrib_pointer_i32(location, lanes, glow::UNSIGNED_INT, stride, offset)
                    }
                    other => return Err(lacks(format!("vertex data of {}", other.name()))),
                }
                gl.vertex_attrib_divisor(location, stream.per_instance.into());
                gl.enable_vertex_attrib_array(location);
            }
        }
        if let Some(indices) = &pass.indices {
            upload(glow::ELEMENT_ARRAY_BUFFER, bytemuck::cast_slice(indices))?;
        }
        device.context.check("bind the vertices").map(|()| (array, buffers))
    }
}

/// What the manual asks of every host.
fn set_conventions(device: &OpenGl, sources: &Sources, vertex: &Entry) {
    let output = |slot| vertex.outputs.iter().find(|output| output.slot == slot);
    let clip_distances = match output(Output::ClipDistances).map(|output| &output.ty) {
        Some(DataType::Array { length, .. }) => length.unwrap_or(0),
        _ => 0,
    };
    let depth = if sources.clip_depth == ClipDepth::ZeroToOne {
        glow::ZERO_TO_ONE
    } else {
        glow::NEGATIVE_ONE_TO_ONE
    };
    let (origin, front) =
        if sources.is_flipped { (glow::LOWER_LEFT, glow::CW) } else { (glow::UPPER_LEFT, glow::CCW) };
    let (gl, conventions) = (device.context.current(), &device.context.conventions);
    // SAFETY: the context is current.
    unsafe {
        (conventions.clip_control)(origin, depth);
        gl.front_face(front);
        (conventions.provoking_vertex)(glow::FIRST_VERTEX_CONVENTION);
        // That is the first row in memory, which is the top.
        (conventions.point_parameter)(glow::POINT_SPRITE_COORD_ORIGIN, glow::LOWER_LEFT as i32);
    }
    switch(gl, glow::PROGRAM_POINT_SIZE, output(Output::PointSize).is_some());
    (0..CLIP_DISTANCES).for_each(|index| switch(gl, glow::CLIP_DISTANCE0 + index, index < clip_distances));
}

fn set_state(device: &OpenGl, state: DrawState, [width, height, _]: [u32; 3]) {
    let gl = device.context.current();
    switch(gl, glow::DITHER, false);
    switch(gl, glow::DEPTH_TEST, true);
    switch(gl, glow::CULL_FACE, state.cull != Cull::None);
    switch(gl, glow::BLEND, state.blend);
    // SAFETY: the context is current.
    unsafe {
        gl.viewport(0, 0, width as i32, height as i32);
        gl.depth_func(compare_function(state.depth_test.unwrap_or(Compare::Always)));
        gl.cull_face(if state.cull == Cull::Front { glow::FRONT } else { glow::BACK });
        gl.blend_func_separate(
            glow::SRC_ALPHA,
            glow::ONE_MINUS_SRC_ALPHA,
            glow::ONE,
            glow::ONE_MINUS_SRC_ALPHA,
        );
    }
}

fn switch(gl: &glow::Context, capability: u32, is_on: bool) {
    // SAFETY: `gl` is of the current context.
    unsafe { if is_on { gl.enable(capability) } else { gl.disable(capability) } }
}
