//! Filling a texture that takes no copies, by drawing over it from a plain one.

use kiln_interp::Image;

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
