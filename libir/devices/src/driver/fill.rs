//! Filling a texture that takes no copies, by drawing over it from a plain one.

use kiln_filter::InputFile;
use kiln_interp::Image;
use kiln_ir::{Diagnostic, Dimension, Failed, Report, Texture, TextureClass};
use kiln_passes::Generated;

use super::{Argument, Call, Code, Driver, Handle, Pass};
use crate::error::Result;
use crate::job::Job;

/// Makes a multisampled texture. `render` draws a pass, and gives its colour target, or else its depths.
pub fn draw_samples<D: Driver>(
    driver: &D,
    texture: Texture,
    image: &Image,
    render: impl FnOnce(&mut D::Program, &Call<D>, &Pass) -> Result<D::Image>,
) -> Result<D::Image> {
    let (is_depth, job) = (texture.class == TextureClass::Depth, &Job::default());
    let mut options = kiln::Options::default();
    let target = driver.configure(&mut options, job);
    let Generated { code, reflection } = &compile(shader(image, is_depth), &options, target)
        .map_err(|Failed| Diagnostic::bug("the shader that fills samples is refused"))?;
    let mut program = driver.load(Code { bytes: code, reflection, job, options: &options })?;

    let plain = Texture::new(Dimension::D2, TextureClass::Sampled(texture.scalar()));
    let source = driver.create_image(plain, &source(image, 0, 0))?;
    let handles = vec![Handle { is_blank: false, image: Some(&source), sampler: Default::default() }];
    let entries = reflection.entry_points.iter().collect();
    let call =
        Call { reflection, entries, arguments: vec![(0, Argument::Handles(handles))], timeout: job.timeout };
    let pass = Pass {
        state: Default::default(),
        streams: Vec::new(),
        indices: None,
        vertices: 3,
        instances: 1,
        colors: vec![(!is_depth).then(|| image.clone())],
        depth: image.clone(),
    };
    render(&mut program, &call, &pass)
}

fn compile(wgsl: String, options: &kiln::Options, target: kiln::Target) -> Result<Generated, Failed> {
    let report = &mut Report::default();
    let input =
        options.parse_file(InputFile { name: "fill.wgsl".into(), bytes: wgsl.into_bytes() }, report)?;
    let module = options.resolve_inputs(vec![input], &options.library(), &[], report)?.module;
    options.generate(module, &|| None, target, report)
}

/// WGSL whose three vertices cover the target, and which gives each sample its texel from binding 0.
pub fn shader(image: &Image, is_depth: bool) -> String {
    let (scalar, samples) = (image.format.scalar().name(), image.samples);
    let (result, lanes) = if is_depth {
        ("@builtin(frag_depth) f32".into(), ".x")
    } else {
        (format!("@location(0) vec4<{scalar}>"), "")
    };
    format!(
        "@group(0) @binding(0) var texels: texture_2d<{scalar}>;
        @vertex fn cover(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{
            return vec4f(vec2f(vec2u(i & 1, i >> 1)) * 4 - 1, 0, 1);
        }}
        @fragment fn copy(@builtin(position) at: vec4f, @builtin(sample_index) i: u32) -> {result} {{
            return textureLoad(texels, vec2u(u32(at.x) * {samples} + i, u32(at.y)), 0){lanes};
        }}"
    )
}

/// The plain texture for one layer of one level: a texel's samples lie side by side.
pub fn source(image: &Image, level: u32, layer: u32) -> Image {
    let ([width, height, _], texels) = (image.level_size(level as usize), &image.levels[level as usize]);
    let bytes = texels.len() / image.layers as usize;
    let levels = vec![texels[layer as usize * bytes..][..bytes].to_vec()];
    Image { format: image.format, size: [width * image.samples, height, 1], layers: 1, samples: 1, levels }
}
