//! Two textures: `picture`, which is fetched, measured and sampled, and `canvas`, of which each invocation owns
//! a column. Outside either, a texel reads as zero and a write is dropped.

use kiln_ir::{Scalar, TexelFormat};

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind, Language};

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Flat,
    Layered,
    Volume,
}

pub struct Texture {
    pub shape: Shape,
    pub format: TexelFormat,
    /// Width, height, and unless it is flat the depth or the layers.
    pub extents: Vec<u32>,
    pub levels: u32,
}

pub struct Textures {
    pub picture: Texture,
    pub canvas: Texture,
    /// The picture's sampler, as `krun` spells it.
    pub sampler: &'static str,
    /// Whether coordinates may be outside.
    pub strays: bool,
}

impl Textures {
    pub const PICTURE_BINDING: u32 = 7;
    pub const CANVAS_BINDING: u32 = 8;

    pub(super) fn new(site: &mut Site, invocations: u32) -> Textures {
        use TexelFormat::*;
        let format = site.pick(&[Rgba32Uint, Rgba8Uint, Rgba16Sint, Rgba32Float, Rgba16Float, R32Float]);
        // With even extents, the middle of a texel is well inside a texel of the next level too.
        let extents = [site.pick(&[2, 4, 6]), site.pick(&[2, 4]), 2];
        let picture = Texture { levels: site.pick(&[1, 1, 2]), ..Texture::new(site, format, extents) };
        let format = site.pick(&[R32Uint, R32Uint, Rgba32Uint, Rgba8Uint]);
        Textures {
            picture,
            canvas: Texture::new(site, format, [invocations, 2, 2]),
            sampler: site.pick(&["nearest,clamp", "nearest,repeat", "nearest,mirror"]),
            strays: site.chance(60),
        }
    }
}

impl Texture {
    fn new(site: &mut Site, format: TexelFormat, extents: [u32; 3]) -> Texture {
        let shape = site.pick(&[Shape::Flat, Shape::Flat, Shape::Layered, Shape::Volume]);
        Texture {
            shape,
            format,
            extents: extents[..if shape == Shape::Flat { 2 } else { 3 }].into(),
            levels: 1,
        }
    }

    pub fn extents_at(&self, level: u32) -> Vec<u32> {
        let shrink = |(axis, &extent): (usize, &u32)| match (axis, self.shape) {
            (2, Shape::Layered) => extent,
            _ => extent >> level,
        };
        self.extents.iter().enumerate().map(shrink).collect()
    }

    /// WebGPU's core allows both kinds of access only to a format of one 32-bit channel.
    fn is_read_and_written(&self) -> bool {
        self.format == TexelFormat::R32Uint
    }
}

impl Generator<'_> {
    /// A value of this type that comes from `picture`, if one can.
    pub(super) fn picture_value(
        &mut self,
        site: &mut Site,
        context: &Context,
        scalar: Scalar,
        lanes: u32,
    ) -> Option<String> {
        let textures = self.plan.textures.as_ref().filter(|_| context.may_fetch)?;
        let (picture, context) = (&textures.picture, &Context { may_fetch: false, ..context.clone() });
        let stored = picture.format.scalar();
        // Only a texture of floats is sure to hold numbers as small as a float must be.
        if !(scalar == stored || matches!(scalar, Scalar::U32 | Scalar::I32)) {
            return None;
        }
        let (ty, level) = (self.spell(&Type::Lanes(scalar, lanes)), site.number(0..=picture.levels - 1));
        let texel = match site.number(0..=5) {
            0 => {
                let size =
                    self.by_language("picture.Size(", "textureDimensions(picture, ", "textureSize(picture, ");
                let level = self.coordinate(site, context, picture.levels, false);
                return Some(format!("{ty}({size}{level}).{})", swizzle(site, "xy", lanes)));
            }
            1..=3 if stored == Scalar::F32 => self.sample(site, context, picture, level),
            _ => self.fetch(site, context, textures, level),
        };
        let value = format!("{texel}.{}", swizzle(site, "xyzw", lanes));
        // A negative float would give an unsigned zero.
        let signed = self.spell(&Type::Lanes(Scalar::I32, lanes));
        Some(if scalar == stored { value } else { format!("{ty}({signed}({value}))") })
    }

    fn fetch(&mut self, site: &mut Site, context: &Context, textures: &Textures, level: u32) -> String {
        let Textures { picture, strays, .. } = textures;
        let extents = picture.extents_at(level).into_iter();
        let parts = extents.map(|extent| self.coordinate(site, context, extent, *strays)).collect();
        let at = self.position(picture, Scalar::I32, parts);
        let level = match *strays && site.chance(30) {
            true => self.coordinate(site, context, picture.levels, true),
            false => format!("{level}i"),
        };
        let call = self.by_language("picture.Fetch(", "textureLoad(picture, ", "texelFetch(picture, ");
        format!("{call}{at}, {level})")
    }

    /// Samples at the middle of a texel, where every device takes the same one. The sampler brings in those outside.
    fn sample(&mut self, site: &mut Site, context: &Context, picture: &Texture, level: u32) -> String {
        let mut parts = Vec::new();
        for (axis, &extent) in picture.extents.iter().enumerate() {
            parts.push(if axis == 2 && picture.shape == Shape::Layered {
                let layer = self.coordinate(site, context, extent, false);
                if self.language == Language::Wgsl { layer } else { format!("f32({layer})") }
            } else {
                format!("(f32({}) - 2.5f) / {extent}.0f", self.coordinate(site, context, extent + 6, false))
            });
        }
        let call = self.by_language(
            "picture.SampleLevel(",
            "textureSampleLevel(picture, nearest, ",
            "textureLod(picture, ",
        );
        format!("{call}{}, {level}.0f)", self.position(picture, Scalar::F32, parts))
    }

    /// Writes a texel of this invocation's column, or reads one back.
    pub(super) fn canvas_access(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let Textures { canvas, strays, .. } = self.plan.textures.as_ref().filter(|_| context.has_effects)?;
        let width =
            self.by_language("canvas.Size().x", "i32(textureDimensions(canvas).x)", "imageSize(canvas).x");
        let mut parts = vec![match site.number(0..=9) {
            0 if *strays => format!("{width} + i32(me)"),
            1 if *strays => "-1i - i32(me)".into(),
            _ => "i32(me)".into(),
        }];
        for &extent in &canvas.extents[1..] {
            parts.push(self.coordinate(site, context, extent, *strays));
        }
        let (at, ty) = (self.position(canvas, Scalar::I32, parts), Type::Lanes(Scalar::U32, 4));
        if canvas.is_read_and_written() && site.chance(35) {
            let call = self.by_language("canvas.Read(", "textureLoad(canvas, ", "imageLoad(canvas, ");
            return Some(self.declare(site, ty, Kind::ReadOnly, Some(&format!("{call}{at})"))));
        }
        let mut texel = self.expression(site.child(), context, &ty, 1);
        // Devices differ on a number that its channel cannot hold.
        if canvas.format == TexelFormat::Rgba8Uint {
            texel += &format!(" & {}", self.literal(Scalar::U32, 4, 255));
        }
        let call = self.by_language("canvas.Write(", "textureStore(canvas, ", "imageStore(canvas, ");
        Some(format!("{call}{at}, {texel});\n"))
    }

    /// An `i32` below `extent`, or with `strays` sometimes not.
    fn coordinate(&mut self, site: &mut Site, context: &Context, extent: u32, strays: bool) -> String {
        match site.number(0..=9) {
            0 if strays => self.expression(site.child(), context, &Type::I32, 0),
            1..=3 if strays => format!("i32({}) - 1i", self.index(site, context, extent + 2, 0)),
            _ => format!("i32({})", self.index(site, context, extent, 0)),
        }
    }

    /// The arguments that place a texel. WGSL takes the layer apart.
    fn position(&self, texture: &Texture, scalar: Scalar, mut parts: Vec<String>) -> String {
        let layer = parts.pop_if(|_| texture.shape == Shape::Layered && self.language == Language::Wgsl);
        let vector =
            format!("{}({})", self.spell(&Type::Lanes(scalar, parts.len() as u32)), parts.join(", "));
        layer.map_or(vector.clone(), |layer| format!("{vector}, {layer}"))
    }

    /// Declares those that `code` uses.
    pub(super) fn texture_declarations(&self, code: &str) -> String {
        let Some(Textures { picture, canvas, .. }) = &self.plan.textures else { return String::new() };
        let shape = |texture: &Texture| match texture.shape {
            Shape::Flat => self.by_language("2D", "2d", "2D"),
            Shape::Layered => self.by_language("2D_array", "2d_array", "2DArray"),
            Shape::Volume => self.by_language("3D", "3d", "3D"),
        };
        let mut text = String::new();
        if code.contains("picture") {
            let (binding, shape, scalar) =
                (Textures::PICTURE_BINDING, shape(picture), picture.format.scalar().name());
            let prefix = scalar[..1].replace('f', "");
            text += &self.by_language(
                format!("external {{ [binding({binding})] picture: sampler{shape}[{scalar}] }}\n"),
                format!("@group(0) @binding({binding}) var picture: texture_{shape}<{scalar}>;\n"),
                format!("layout(binding = {binding}) uniform {prefix}sampler{shape} picture;\n"),
            );
        }
        if code.contains("nearest") {
            text += "@group(0) @binding(9) var nearest: sampler;\n";
        }
        if code.contains("canvas") {
            let (binding, shape, format) = (Textures::CANVAS_BINDING, shape(canvas), canvas.format.name());
            let short = format.replace("uint", "ui");
            let access = match canvas.is_read_and_written() {
                true => self.by_language("readwrite", "read_write", ""),
                false => self.by_language("writeonly", "write", "writeonly "),
            };
            text += &self.by_language(
                format!(
                    "external {{ [binding({binding})] canvas: texture{shape}[u32, {access}, {short}] }}\n"
                ),
                format!(
                    "@group(0) @binding({binding}) var canvas: texture_storage_{shape}<{format}, {access}>;\n"
                ),
                format!("layout(binding = {binding}, {short}) uniform {access}uimage{shape} canvas;\n"),
            );
        }
        text
    }
}

fn swizzle(site: &mut Site, letters: &str, lanes: u32) -> String {
    (0..lanes).map(|_| char::from(site.pick(letters.as_bytes()))).collect()
}
