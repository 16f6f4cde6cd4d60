//! WebGPU, through wgpu, with all the features and limits that the adapter has.

mod depth_levels;
mod draw;
mod program;
mod stand_ins;
mod texture;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use kiln_interp::Image;
use kiln_ir::{Diagnostic, Texture};
use wgpu::{BufferUsages, Features};

use super::{Call, Code, Driver, Pass, Properties};
use crate::error::{self, Result};
use crate::job::Job;
use program::Program;

/// Copies move whole words.
const WORD: u64 = wgpu::COPY_BUFFER_ALIGNMENT;

pub struct WebGpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// With the buffer that they resolve to.
    timestamps: Option<(wgpu::QuerySet, wgpu::Buffer)>,
    properties: Properties,
    /// Why the device was lost. No error scope hears of that: all that is made afterwards is merely "invalid".
    loss: Arc<OnceLock<String>>,
}

impl WebGpu {
    pub fn open() -> Result<WebGpu> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let wanted = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&wanted))
            .map_err(|_| error::unavailable("wgpu found no Vulkan driver"))?;
        let (limits, info) = (adapter.limits(), adapter.get_info());
        let mut unused = Features::MAPPABLE_PRIMARY_BUFFERS | Features::DEBUG_PRINTF;
        // With narrow subgroups lavapipe lists matrix shapes but lacks the feature, and wgpu panics when asked for it.
        unused.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, info.subgroup_max_size < 8);
        let experimental = Features::all_experimental_mask() - Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() - unused - experimental,
            required_limits: limits.clone(),
            // SAFETY: the one experimental feature, cooperative matrices, does nothing unless the code uses it.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        }))
        .map_err(|error| error::unavailable(error.to_string()))?;
        let loss = Arc::new(OnceLock::new());
        let shared = Arc::clone(&loss);
        device.set_device_lost_callback(move |_, reason| _ = shared.set(reason));

        let timestamps = device.features().contains(Features::TIMESTAMP_QUERY).then(|| {
            let set = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
            (
                device.create_query_set(&set),
                buffer(&device, 16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            )
        });
        let properties = Properties {
            name: "webgpu",
            description: format!("wgpu on {}, {}", info.name, info.driver_info),
            buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            uniform_bytes: limits.max_uniform_buffer_binding_size,
            // They go in a uniform buffer, unless the options ask for immediates.
            push_constant_bytes: limits.max_uniform_buffer_binding_size,
            workgroup_count: [limits.max_compute_workgroups_per_dimension; 3],
            workgroup_size: [
                limits.max_compute_workgroup_size_x,
                limits.max_compute_workgroup_size_y,
                limits.max_compute_workgroup_size_z,
            ],
            workgroup_invocations: limits.max_compute_invocations_per_workgroup,
            workgroup_memory_bytes: limits.max_compute_workgroup_storage_size.into(),
            texture_extent: [
                limits.max_texture_dimension_1d,
                limits.max_texture_dimension_2d,
                limits.max_texture_dimension_3d,
            ],
            texture_layers: limits.max_texture_array_layers,
            texel_buffer_length: 0,
            subgroup_sizes: (info.subgroup_min_size == info.subgroup_max_size)
                .then_some(info.subgroup_min_size..=info.subgroup_max_size),
        };
        Ok(WebGpu { device, queue, timestamps, properties, loss })
    }

    /// Runs `action`, and fails with what wgpu would otherwise panic on.
    fn checked<T>(&self, action: impl FnOnce() -> T) -> Result<T> {
        use wgpu::ErrorFilter::*;
        let scopes = [Internal, OutOfMemory, Validation].map(|filter| self.device.push_error_scope(filter));
        let result = action();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        if let Some(reason) = self.loss.get() {
            return Err(error::device("the driver failed, and wgpu lost the device").note(reason));
        }
        errors.first().map_or(Ok(result), |error| Err(refusal(&error.to_string())))
    }

    /// Whether the commands ended in time.
    fn submit(
        &self,
        timeout: Option<Duration>,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<bool> {
        self.checked(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            record(&mut encoder);
            self.queue.submit([encoder.finish()]);
        })?;
        match self.device.poll(wgpu::PollType::Wait { submission_index: None, timeout }) {
            Err(wgpu::PollError::Timeout) => Ok(false),
            polled => polled.map(|_| true).map_err(|error| refusal(&error.to_string())),
        }
    }

    /// `record` makes one pass, which writes its start and its end to the query set.
    fn submit_timed(
        &self,
        call: &Call<WebGpu>,
        record: impl FnOnce(&mut wgpu::CommandEncoder, Option<&wgpu::QuerySet>),
    ) -> Result<Duration> {
        let start = std::time::Instant::now();
        if !self.submit(Some(call.timeout), |encoder| {
            record(encoder, self.timestamps.as_ref().map(|(set, _)| set))
        })? {
            return Err(call.timed_out());
        }
        let Some((set, resolved)) = &self.timestamps else { return Ok(start.elapsed()) };
        let ticks: [u64; 2] = bytemuck::pod_read_unaligned(&self.download(16, |encoder, staging| {
            encoder.resolve_query_set(set, 0..2, resolved, 0);
            encoder.copy_buffer_to_buffer(resolved, 0, staging, 0, 16);
        })?);
        let nanoseconds =
            ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(self.queue.get_timestamp_period());
        Ok(Duration::from_nanos(nanoseconds as u64))
    }

    /// The `size` bytes that `copy` writes to the buffer that it is given.
    fn download(
        &self,
        size: u64,
        copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Result<wgpu::BufferView> {
        let staging =
            self.checked(|| buffer(&self.device, size, BufferUsages::MAP_READ | BufferUsages::COPY_DST))?;
        self.submit(None, |encoder| {
            copy(encoder, &staging);
            encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        })?;
        staging.get_mapped_range(..).map_err(|error| refusal(&error.to_string()))
    }
}

fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

fn refusal(reason: &str) -> Diagnostic {
    let lines = reason
        .lines()
        .map(str::trim_end)
        .filter(|line| !matches!(*line, "" | "Validation Error" | "Caused by:"));
    error::device("wgpu refuses the run").note(lines.collect::<Vec<_>>().join("\n").trim_start())
}

impl Driver for WebGpu {
    type Program = Program;
    type Buffer = wgpu::Buffer;
    type Image = wgpu::TextureView;

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn configure(&self, options: &mut kiln::Options, _: &Job) -> kiln::Target {
        options.wgsl.dialect = kgen_wgsl::Dialect::Wgpu;
        options.wgsl.padding_overrides = true;
        kiln::Target::Wgsl
    }

    fn load(&self, code: Code) -> Result<Program> {
        Program::new(self, &code)
    }

    fn create_buffer(&self, size: u64, bytes: &[u8]) -> Result<wgpu::Buffer> {
        let usage =
            BufferUsages::COPY_SRC | BufferUsages::COPY_DST | BufferUsages::STORAGE | BufferUsages::UNIFORM;
        let usage = usage | BufferUsages::VERTEX | BufferUsages::INDEX;
        let created = self.checked(|| buffer(&self.device, size.next_multiple_of(WORD), usage))?;
        self.write_buffer(&created, 0, bytes)?;
        Ok(created)
    }

    fn write_buffer(&self, buffer: &wgpu::Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        let (start, size) = whole_words(offset, bytes.len());
        if size == bytes.len() as u64 {
            return self.checked(|| self.queue.write_buffer(buffer, start, bytes));
        }
        let mut words = vec![0; size as usize];
        self.read_buffer(buffer, start, &mut words)?;
        words[(offset - start) as usize..][..bytes.len()].copy_from_slice(bytes);
        self.write_buffer(buffer, start, &words)
    }

    fn read_buffer(&self, buffer: &wgpu::Buffer, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if !bytes.is_empty() {
            let (start, size) = whole_words(offset, bytes.len());
            let words = self.download(size, |encoder, staging| {
                encoder.copy_buffer_to_buffer(buffer, start, staging, 0, size)
            })?;
            bytes.copy_from_slice(&words[(offset - start) as usize..][..bytes.len()]);
        }
        Ok(())
    }

    fn create_image(&self, texture: Texture, image: &Image) -> Result<wgpu::TextureView> {
        texture::create(self, texture, image)
    }

    fn read_image(&self, source: &wgpu::TextureView, image: &mut Image) -> Result<()> {
        texture::read(self, source.texture(), image)
    }

    fn launch(&self, program: &mut Program, call: &Call<WebGpu>, workgroups: [u32; 3]) -> Result<Duration> {
        let [x, y, z] = call.entries[0].grid(workgroups);
        let (pipeline, layout) = program.compute_pipeline(self, call)?;
        let bindings = layout.bind(self, call)?;
        self.submit_timed(call, |encoder, query_set| {
            let timestamp_writes = query_set.map(|query_set| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(0),
                end_of_pass_write_index: Some(1),
            });
            let mut pass =
                encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            pass.set_pipeline(pipeline);
            for (group, index) in bindings.groups.iter().zip(0..) {
                pass.set_bind_group(index, group, &[]);
            }
            if let Some(bytes) = bindings.immediates {
                pass.set_immediates(0, bytes);
            }
            pass.dispatch_workgroups(x, y, z);
        })
    }

    fn draw(&self, program: &mut Program, call: &Call<WebGpu>, pass: &mut Pass) -> Result<Duration> {
        draw::draw(self, program, call, pass)
    }
}

/// The start and the size of the words that cover a range.
fn whole_words(offset: u64, length: usize) -> (u64, u64) {
    let start = offset / WORD * WORD;
    (start, (offset + length as u64).next_multiple_of(WORD) - start)
}
