//! Runs a kernel through wgpu. `build.rs` has compiled it, and written its structs and binding numbers.

use std::error::Error;

use wgpu::BufferUsages;
use wgpu::util::DeviceExt;

mod shader {
    include!(concat!(env!("OUT_DIR"), "/particles.rs"));
    pub const WGSL: &str = include_str!(concat!(env!("OUT_DIR"), "/particles.wgsl"));
}

use shader::{Particle, World};

const STEPS: u32 = 4;

fn main() -> Result<(), Box<dyn Error>> {
    let world = World { seconds: 0.25, gravity: [0.0, -8.0, 0.0], ..World::ZERO };
    let drop_from =
        |height| Particle { position: [0.0, height, 0.0], velocity: [1.0, 0.0, 0.0], ..Particle::ZERO };
    let particles = [1.0, 4.0, 16.0].map(drop_from);
    for particle in pollster::block_on(simulate(world, &particles))? {
        println!("at {:?} after {} bounces", particle.position, particle.bounces);
    }
    Ok(())
}

async fn simulate(world: World, particles: &[Particle]) -> Result<Vec<Particle>, Box<dyn Error>> {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await?;
    let (device, queue) = adapter.request_device(&Default::default()).await?;
    let source = wgpu::ShaderSource::Wgsl(shader::WGSL.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: Some(shader::ADVANCE_ENTRY),
        compilation_options: Default::default(),
        cache: None,
    });

    let buffer = |contents, usage| {
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    };
    let world = buffer(bytemuck::bytes_of(&world), BufferUsages::UNIFORM);
    let state = buffer(bytemuck::cast_slice(particles), BufferUsages::STORAGE | BufferUsages::COPY_SRC);
    let readback = buffer(bytemuck::cast_slice(particles), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(shader::WORLD_SET),
        entries: &[
            wgpu::BindGroupEntry { binding: shader::WORLD_BINDING, resource: world.as_entire_binding() },
            wgpu::BindGroupEntry { binding: shader::PARTICLES_BINDING, resource: state.as_entire_binding() },
        ],
    });

    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(shader::WORLD_SET, &group, &[]);
    let workgroups = u32::try_from(particles.len())?.div_ceil(shader::ADVANCE_WORKGROUP_SIZE[0]);
    (0..STEPS).for_each(|_| pass.dispatch_workgroups(workgroups, 1, 1));
    drop(pass);
    encoder.copy_buffer_to_buffer(&state, 0, &readback, 0, None);
    queue.submit([encoder.finish()]);

    // If the mapping fails, so does `get_mapped_range`.
    readback.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(bytemuck::cast_slice(&readback.get_mapped_range(..)?).to_vec())
}
