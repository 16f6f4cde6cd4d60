//! Our GLSL on OpenGL.

mod context;
mod draw;
mod program;
mod texture;

use std::any::Any;
use std::rc::Rc;
use std::time::Duration;

use glow::HasContext;
use kiln_interp::Image;
use kiln_ir::{Diagnostic, Texture};

use self::context::{Context, Owned};
use self::program::Sources;
use self::texture::DeviceImage;
use super::{Call, Code, Driver, EMPTY_BUFFER_BYTES, Pass, Properties};
use crate::error::{self, Result};
use crate::job::Job;

pub struct OpenGl {
    context: Rc<Context>,
    properties: Properties,
}

type Buffer = Owned<glow::Buffer>;

impl OpenGl {
    pub fn open() -> Result<OpenGl> {
        let context = Context::open()?;
        let _entered = context.enter()?;
        let gl = context.current();
        // SAFETY: the context is current, and these limits have an index for each axis.
        let (description, [workgroup_count, workgroup_size]) = unsafe {
            let names = [glow::RENDERER, glow::VERSION].map(|name| gl.get_parameter_string(name));
            let by_axis = |name| [0, 1, 2].map(|axis| gl.get_parameter_indexed_i32(name, axis) as u32);
            (
                names.join(", OpenGL "),
                [glow::MAX_COMPUTE_WORK_GROUP_COUNT, glow::MAX_COMPUTE_WORK_GROUP_SIZE].map(by_axis),
            )
        };
        let uniform_bytes = context.limit(glow::MAX_UNIFORM_BLOCK_SIZE).into();
        let has_subgroups = gl.supported_extensions().contains("GL_KHR_shader_subgroup");
        let properties = Properties {
            name: "opengl",
            description,
            buffer_bytes: context.limit(glow::MAX_SHADER_STORAGE_BLOCK_SIZE).into(),
            uniform_bytes,
            push_constant_bytes: uniform_bytes,
            workgroup_count,
            workgroup_size,
            workgroup_invocations: context.limit(glow::MAX_COMPUTE_WORK_GROUP_INVOCATIONS),
            workgroup_memory_bytes: context.limit(glow::MAX_COMPUTE_SHARED_MEMORY_SIZE).into(),
            texture_extent: [glow::MAX_TEXTURE_SIZE, glow::MAX_TEXTURE_SIZE, glow::MAX_3D_TEXTURE_SIZE]
                .map(|name| context.limit(name)),
            texture_layers: context.limit(glow::MAX_ARRAY_TEXTURE_LAYERS),
            texel_buffer_length: context.limit(glow::MAX_TEXTURE_BUFFER_SIZE),
            subgroup_sizes: has_subgroups.then(|| context.limit(SUBGROUP_SIZE)).map(|size| size..=size),
        };
        Ok(OpenGl { context, properties })
    }

    /// Issues what `work` calls, and waits until the host and all later work can see its results.
    fn submit(
        &self,
        call: &Call<OpenGl>,
        action: &str,
        work: impl FnOnce(&glow::Context),
    ) -> Result<Duration> {
        let (context, gl) = (&self.context, self.context.current());
        // SAFETY: the context is current, and the query has ended when its result is read.
        unsafe {
            let clock = context.own(|gl| gl.create_query(), glow::Context::delete_query)?;
            gl.begin_query(glow::TIME_ELAPSED, clock.handle);
            work(gl);
            gl.end_query(glow::TIME_ELAPSED);
            gl.memory_barrier(glow::ALL_BARRIER_BITS);
            context.check(action)?;
            let fence = context
                .own(|gl| gl.fence_sync(glow::SYNC_GPU_COMMANDS_COMPLETE, 0), glow::Context::delete_sync)?;
            call.poll(|| {
                Ok(gl.client_wait_sync(fence.handle, glow::SYNC_FLUSH_COMMANDS_BIT, 0)
                    != glow::TIMEOUT_EXPIRED)
            })?;
            let time = Duration::from_nanos(gl.get_query_parameter_u64(clock.handle, glow::QUERY_RESULT));
            context.check(action).map(|()| time)
        }
    }
}

/// GLSL sees only whole ones of a buffer.
const WORD: u64 = 4;

/// `GL_SUBGROUP_SIZE_KHR`.
const SUBGROUP_SIZE: u32 = 0x9532;

fn lacks(feature: impl std::fmt::Display) -> Diagnostic {
    error::unsupported(format!("the opengl device has no {feature}"))
}

/// OpenGL counts bytes in 31 bits here.
fn signed(bytes: u64) -> Result<i32> {
    bytes
        .try_into()
        .map_err(|_| error::past_limit(format!("{bytes} bytes are more than the opengl device takes")))
}

impl Driver for OpenGl {
    type Program = Sources;
    type Buffer = Buffer;
    type Image = DeviceImage;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn enter(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(self.context.enter()?))
    }

    fn configure(&self, options: &mut kiln::Options, _: &Job) -> kiln::Target {
        // `glClipControl` would turn the picture over too, but with it the rule for pixels on an edge.
        options.target.flip_y ^= true;
        options.glsl.choice = kgen_glsl::Choice::All;
        kiln::Target::Glsl
    }

    fn load(&self, code: Code) -> Result<Sources> {
        Sources::new(self, &code)
    }

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<Buffer> {
        let size = if size == 0 { EMPTY_BUFFER_BYTES } else { size.next_multiple_of(WORD) };
        signed(size)?;
        let mut contents = bytes.to_vec();
        contents.resize(size as usize, 0);
        // SAFETY: the context is current.
        let buffer = unsafe {
            let buffer = self.context.own(|gl| gl.create_named_buffer(), glow::Context::delete_buffer)?;
            self.context.current().named_buffer_data_u8_slice(buffer.handle, &contents, glow::DYNAMIC_COPY);
            buffer
        };
        self.context.check("make a buffer").map(|()| buffer)
    }

    fn write_buffer(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: OpenGL checks the range.
        unsafe {
            self.context.current().named_buffer_sub_data_u8_slice(buffer.handle, signed(offset)?, bytes)
        };
        self.context.check("write a buffer")
    }

    fn read_buffer(&self, buffer: &Buffer, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let gl = self.context.current();
        // SAFETY: OpenGL checks the range.
        unsafe {
            gl.bind_buffer(glow::COPY_READ_BUFFER, Some(buffer.handle));
            gl.get_buffer_sub_data(glow::COPY_READ_BUFFER, signed(offset)?, bytes);
        }
        self.context.check("read a buffer")
    }

    fn create_image(&self, texture: Texture, image: &Image) -> Result<DeviceImage> {
        if texture.multisampled {
            return draw::create_multisampled(self, texture, image);
        }
        DeviceImage::new(&self.context, texture, image)
    }

    fn read_image(&self, source: &DeviceImage, image: &mut Image) -> Result<()> {
        source.read(&self.context, image)
    }

    fn launch(&self, sources: &mut Sources, call: &Call<Self>, workgroups: [u32; 3]) -> Result<Duration> {
        let _bound = sources.bind(self, call)?;
        let [x, y, z] = call.entries[0].grid(workgroups);
        // SAFETY: a compute program is in use, with all that it needs.
        self.submit(call, "launch the kernel", |gl| unsafe { gl.dispatch_compute(x, y, z) })
    }

    fn draw(&self, sources: &mut Sources, call: &Call<Self>, pass: &mut Pass) -> Result<Duration> {
        draw::draw(self, sources, call, pass)
    }
}
