//! Textures and samplers.

use kiln_interp::{Address, Compare, Filter, Image, Sampler};
use kiln_ir::{Dimension, TexelFormat, Texture, TextureClass};
use wgpu::{TextureFormat, TextureUsages, TextureViewDimension};

use super::WebGpu;
use crate::driver::fill;
use crate::error::Result;

pub const DEPTH_FORMAT: TextureFormat = TextureFormat::Depth32Float;

pub fn create(gpu: &WebGpu, texture: Texture, image: &Image) -> Result<wgpu::TextureView> {
    let is_depth = texture.class == TextureClass::Depth;
    let is_drawn = is_depth || texture.multisampled;
    let usage = match texture.is_storage() {
        _ if is_drawn => TextureUsages::TEXTURE_BINDING | TextureUsages::RENDER_ATTACHMENT,
        true => storage_usage(texture) | TextureUsages::COPY_DST | TextureUsages::COPY_SRC,
        false => TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST,
    };
    let format = if is_depth { DEPTH_FORMAT } else { format_of(image.format) };
    let created = gpu.checked(|| allocate(gpu, texture.dimension, image, format, usage))?;
    if is_drawn {
        fill_by_drawing(gpu, &created, image)?;
    } else {
        gpu.checked(|| upload(gpu, &created, image))?;
    }
    gpu.checked(|| {
        created.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(view_dimension(texture)),
            ..Default::default()
        })
    })
}

/// A texture of the shape of `image`, still without its texels.
pub fn allocate(
    gpu: &WebGpu,
    dimension: Dimension,
    image: &Image,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::Texture {
    gpu.device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: extent(image, 0),
        mip_level_count: image.levels.len() as u32,
        sample_count: image.samples,
        dimension: match dimension {
            Dimension::D1 => wgpu::TextureDimension::D1,
            Dimension::D2 | Dimension::Cube => wgpu::TextureDimension::D2,
            Dimension::D3 => wgpu::TextureDimension::D3,
            Dimension::Buffer => unreachable!("WGSL holds those in buffers"),
        },
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn upload(gpu: &WebGpu, texture: &wgpu::Texture, image: &Image) {
    for (texels, mip_level) in image.levels.iter().zip(0..) {
        let size = extent(image, mip_level);
        let target = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
        gpu.queue.write_texture(target, texels, rows(size.width * image.format.bytes(), size), size);
    }
}

/// WebGPU cannot copy into depths or samples, so each slice is drawn from a plain texture of them.
fn fill_by_drawing(gpu: &WebGpu, target: &wgpu::Texture, image: &Image) -> Result<()> {
    let is_depth = target.format() == DEPTH_FORMAT;
    let code = fill::shader(image, is_depth);
    gpu.submit(None, |encoder| {
        let module = &gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(code.into()),
        });
        let targets = &[(!is_depth).then(|| target.format().into())];
        let pipeline = gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            primitive: Default::default(),
            depth_stencil: is_depth.then(|| depth_state(Compare::Always)),
            multisample: wgpu::MultisampleState { count: image.samples, ..Default::default() },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets,
            }),
            multiview_mask: None,
            cache: None,
        });
        for level in 0..image.levels.len() as u32 {
            for layer in 0..image.layers {
                let slice = fill::source(image, level, layer);
                let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST;
                let source = allocate(gpu, Dimension::D2, &slice, format_of(image.format), usage);
                upload(gpu, &source, &slice);
                let view = target.create_view(&wgpu::TextureViewDescriptor {
                    dimension: Some(TextureViewDimension::D2),
                    base_mip_level: level,
                    mip_level_count: Some(1),
                    base_array_layer: layer,
                    array_layer_count: Some(1),
                    ..Default::default()
                });
                let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: None,
                    layout: &pipeline.get_bind_group_layout(0),
                    entries: &[wgpu::BindGroupEntry {
                        binding: 0,
                        resource: wgpu::BindingResource::TextureView(
                            &source.create_view(&Default::default()),
                        ),
                    }],
                });
                let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                    color_attachments: &[(!is_depth).then(|| color_attachment(&view, [0.0; 4]))],
                    depth_stencil_attachment: is_depth.then(|| depth_attachment(&view, 0.0)),
                    ..Default::default()
                });
                pass.set_pipeline(&pipeline);
                pass.set_bind_group(0, &group, &[]);
                pass.draw(0..3, 0..1);
            }
        }
    })
    .map(drop)
}

pub fn read(gpu: &WebGpu, texture: &wgpu::Texture, image: &mut Image) -> Result<()> {
    let size = extent(image, 0);
    let row = size.width * image.format.bytes();
    let pitch = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
    let bytes = u64::from(pitch) * u64::from(size.height) * u64::from(size.depth_or_array_layers);
    let padded = gpu.download(bytes, |encoder, buffer| {
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer, layout: rows(pitch, size) },
            size,
        );
    })?;
    for (target, source) in
        image.levels[0].chunks_exact_mut(row as usize).zip(padded.chunks_exact(pitch as usize))
    {
        target.copy_from_slice(&source[..row as usize]);
    }
    Ok(())
}

fn extent(image: &Image, level: u32) -> wgpu::Extent3d {
    let [width, height, depth] = image.level_size(level as usize);
    wgpu::Extent3d { width, height, depth_or_array_layers: depth * image.layers }
}

fn rows(pitch: u32, size: wgpu::Extent3d) -> wgpu::TexelCopyBufferLayout {
    wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row: Some(pitch), rows_per_image: Some(size.height) }
}

pub fn color_attachment(view: &wgpu::TextureView, clear: [f32; 4]) -> wgpu::RenderPassColorAttachment<'_> {
    let [r, g, b, a] = clear.map(f64::from);
    let ops = wgpu::Operations {
        load: wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a }),
        store: wgpu::StoreOp::Store,
    };
    wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops }
}

pub fn depth_attachment(view: &wgpu::TextureView, clear: f32) -> wgpu::RenderPassDepthStencilAttachment<'_> {
    let depth_ops = Some(wgpu::Operations { load: wgpu::LoadOp::Clear(clear), store: wgpu::StoreOp::Store });
    wgpu::RenderPassDepthStencilAttachment { view, depth_ops, stencil_ops: None }
}

pub fn depth_state(compare: Compare) -> wgpu::DepthStencilState {
    wgpu::DepthStencilState {
        format: DEPTH_FORMAT,
        depth_write_enabled: Some(true),
        depth_compare: Some(compare_function(compare)),
        stencil: Default::default(),
        bias: Default::default(),
    }
}

pub fn view_dimension(texture: Texture) -> TextureViewDimension {
    match (texture.dimension, texture.arrayed) {
        (Dimension::D1, _) => TextureViewDimension::D1,
        (Dimension::D2, false) => TextureViewDimension::D2,
        (Dimension::D2, true) => TextureViewDimension::D2Array,
        (Dimension::D3, _) => TextureViewDimension::D3,
        (Dimension::Buffer, _) => unreachable!("WGSL holds those in buffers"),
        (Dimension::Cube, false) => TextureViewDimension::Cube,
        (Dimension::Cube, true) => TextureViewDimension::CubeArray,
    }
}

pub fn create_sampler(gpu: &WebGpu, sampler: Sampler, compares: bool) -> wgpu::Sampler {
    let filter =
        |filter| if filter == Filter::Linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
    let [address_mode_u, address_mode_v, address_mode_w] = sampler.address.map(|address| match address {
        Address::Clamp => wgpu::AddressMode::ClampToEdge,
        Address::Repeat => wgpu::AddressMode::Repeat,
        Address::Mirror => wgpu::AddressMode::MirrorRepeat,
    });
    gpu.device.create_sampler(&wgpu::SamplerDescriptor {
        address_mode_u,
        address_mode_v,
        address_mode_w,
        mag_filter: filter(sampler.mag),
        min_filter: filter(sampler.min),
        mipmap_filter: if sampler.mip == Filter::Linear {
            wgpu::MipmapFilterMode::Linear
        } else {
            wgpu::MipmapFilterMode::Nearest
        },
        compare: compares.then(|| compare_function(sampler.compare)),
        ..Default::default()
    })
}

/// Maps the variants that have one name on both sides.
macro_rules! by_name {
    ($value:expr, $from:ident to $to:ident: $($name:ident)* $(; $other:ident => $result:expr)?) => {
        match $value {
            $($from::$name => $to::$name,)*
            $($from::$other => $result,)?
        }
    };
}

fn compare_function(compare: Compare) -> wgpu::CompareFunction {
    use wgpu::CompareFunction;
    by_name!(compare, Compare to CompareFunction: Never Less Equal LessEqual Greater NotEqual GreaterEqual Always)
}

pub fn storage_usage(texture: Texture) -> TextureUsages {
    let mut usage = TextureUsages::STORAGE_BINDING;
    usage.set(TextureUsages::STORAGE_ATOMIC, texture.atomic);
    usage
}

pub fn format_of(format: TexelFormat) -> TextureFormat {
    by_name!(format, TexelFormat to TextureFormat:
        R8Unorm Rg8Unorm Rgba8Unorm Bgra8Unorm R8Snorm Rg8Snorm Rgba8Snorm R8Uint Rg8Uint Rgba8Uint
        R8Sint Rg8Sint Rgba8Sint R16Unorm Rg16Unorm Rgba16Unorm R16Snorm Rg16Snorm Rgba16Snorm R16Uint
        Rg16Uint Rgba16Uint R16Sint Rg16Sint Rgba16Sint R16Float Rg16Float Rgba16Float R32Uint Rg32Uint
        Rgba32Uint R32Sint Rg32Sint Rgba32Sint R32Float Rg32Float Rgba32Float Rgb10a2Unorm Rgb10a2Uint
        Rg11b10Ufloat R64Uint; R64Sint => unreachable!("WGSL holds those in buffers")
    )
}
