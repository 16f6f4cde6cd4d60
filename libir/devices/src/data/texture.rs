//! Images from data, and data from images.
//!
//! As an array a texture has the axes (slice, row, column, sample, channel), less those that its type lacks.
//! A slice is a layer, a face of a cube or a plane of a volume.

use kiln_interp::{Image, decode_texel, encode_texel};
use kiln_ir::reflect::DataType;
use kiln_ir::{Channel, Dimension, Scalar, TexelFormat, Texture, TextureClass};
use npyz::TypeChar;
use serde_json::Value;

use super::npy::NdArray;
use super::number::Number;
use super::{Data, json, layout};
use crate::job::TextureSettings;

/// The one count that every device has.
const SAMPLES: u32 = 4;

/// The image for a `texture` that holds `data`, if its first level is no more than `limit` bytes.
pub fn to_image(
    data: &Data,
    texture: Texture,
    settings: &TextureSettings,
    limit: u64,
) -> Result<Image, String> {
    let mut image =
        Reader { texture, format: wanted_format(texture, settings)?, settings, limit }.read(data)?;
    if texture.dimension == Dimension::Cube {
        let [width, height, _] = image.size;
        if width != height || image.layers % 6 != 0 || (image.layers != 6 && !texture.arrayed) {
            return Err(format!(
                "expected 6 square faces a cube, found {} of {width}x{height}",
                image.layers
            ));
        }
    }
    if (settings.mipmaps || image.levels.len() > 1) && !texture.has_levels() {
        return Err(format!("{} has no mipmaps", layout::display(&DataType::Texture { texture })));
    }
    while settings.mipmaps && image.levels.len() < full_level_count(&image) {
        image.levels.push(next_level(&image));
    }
    Ok(image)
}

/// `None` leaves it to the data.
fn wanted_format(texture: Texture, settings: &TextureSettings) -> Result<Option<TexelFormat>, String> {
    let declared = match texture.class {
        TextureClass::Storage(_, _, format) => format,
        TextureClass::Depth => Some(TexelFormat::R32Float),
        TextureClass::Sampled(_) | TextureClass::External => None,
    };
    match (declared, settings.format) {
        (Some(declared), Some(asked)) if declared != asked => {
            Err(format!("its format is {}, so it cannot be {}", declared.name(), asked.name()))
        }
        (None, Some(asked)) if asked.scalar() != texture.scalar() => {
            Err(format!("expected a format that gives {}, found {}", texture.scalar().name(), asked.name()))
        }
        // Loses nothing, and is what WGSL output declares.
        (None, None) if texture.is_storage() => Ok(Some(TexelFormat::widest(texture.scalar()))),
        _ => Ok(declared.or(settings.format)),
    }
}

/// One texel of zeros, for an element that only another view of its binding has a value for.
pub fn blank(texture: Texture) -> Image {
    let extents = axis_names(texture).into_iter().map(|axis| if axis == "faces" { 6 } else { 1 });
    to_image(&Data::Zeros(extents.collect()), texture, &TextureSettings::default(), u64::MAX)
        .expect("the least size")
}

struct Reader<'a> {
    texture: Texture,
    format: Option<TexelFormat>,
    settings: &'a TextureSettings,
    limit: u64,
}

impl Reader<'_> {
    fn read(&self, data: &Data) -> Result<Image, String> {
        match data {
            Data::Zeros(extents) => {
                self.zeros(extents, self.format.unwrap_or(TexelFormat::widest(self.texture.scalar())))
            }
            Data::Random(random) => {
                let widest = TexelFormat::widest(self.texture.scalar());
                let mut image = self.zeros(&random.extents, widest)?;
                random.fill_texels(widest.scalar(), &mut image.levels[0])?;
                image.format = self.format.unwrap_or(widest);
                image.levels[0] = convert(&image.levels[0], widest, image.format);
                Ok(image)
            }
            Data::Bytes(bytes) => self.read_bytes(bytes),
            Data::Array(array) => self.read_array(array, &array.shape, false),
            Data::Picture(picture) => self.read_array(picture, &self.picture_shape(picture)?, true),
            Data::Json(value) => self.read_json(value),
            Data::Same(_) | Data::Memory(..) | Data::Lent(_) => {
                Err("only buffers can share their memory".into())
            }
        }
    }

    /// The extents are the width, then whichever of the height and the number of slices the type has.
    fn zeros(&self, extents: &[u64], format: TexelFormat) -> Result<Image, String> {
        let axes = axis_names(self.texture);
        let mut extents = extents.to_vec();
        if self.texture.dimension == Dimension::Cube && extents.len() == 2 {
            extents.push(6);
        }
        let found = || extents.iter().map(u64::to_string).collect::<Vec<_>>().join("x");
        if extents.len() != axes.len()
            || extents.iter().any(|&extent| extent == 0 || extent > u32::MAX.into())
        {
            return Err(format!(
                "expected a size of {}, found {}",
                axes.join("x").to_uppercase().replace("X", "x"),
                found()
            ));
        }
        let samples = if self.texture.multisampled { SAMPLES } else { 1 };
        let bytes = extents
            .iter()
            .fold(u64::from(format.bytes() * samples), |bytes, &extent| bytes.saturating_mul(extent));
        if bytes > self.limit {
            return Err(format!(
                "{} texels need {bytes} bytes, and the device's limit is {}",
                found(),
                self.limit
            ));
        }
        let (mut size, mut layers) = ([1; 3], 1);
        for (axis, &extent) in extents.iter().enumerate() {
            *if axis < self.texture.size_lanes().into() { &mut size[axis] } else { &mut layers } =
                extent as u32;
        }
        Ok(Image { format, size, layers, samples, levels: vec![vec![0; bytes as usize]] })
    }

    fn read_bytes(&self, bytes: &[u8]) -> Result<Image, String> {
        let (Some(extents), Some(format)) = (&self.settings.size, self.format) else {
            return Err("raw texels need a size and a format, as in `--texture NAME=64x64,rgba8unorm`".into());
        };
        let mut image = self.zeros(extents, format)?;
        if image.levels[0].len() != bytes.len() {
            return Err(format!(
                "expected {} bytes of {}, found {}",
                image.levels[0].len(),
                format.name(),
                bytes.len()
            ));
        }
        image.levels[0].copy_from_slice(bytes);
        Ok(image)
    }

    /// A picture has its slices from top to bottom: squares, unless the settings give a size.
    fn picture_shape(&self, picture: &NdArray) -> Result<Vec<u64>, String> {
        let (height, width) = (picture.shape[0], picture.shape[1]);
        let mut shape = match (&self.settings.size, self.texture.dimension, axis_names(self.texture).len()) {
            (Some(size), Dimension::Cube, _) if size.len() == 2 => vec![6, size[1], size[0]],
            (Some(size), ..) => size.iter().rev().copied().collect(),
            (None, _, 1) => vec![width],
            (None, _, 2) => vec![height, width],
            (None, ..) if height % width == 0 => vec![height / width, width, width],
            (None, ..) => vec![1, height, width],
        };
        let pixels = shape.iter().fold(1u64, |pixels, &extent| pixels.saturating_mul(extent));
        if shape.last() != Some(&width) || pixels != width * height {
            let wide = shape.last().copied().unwrap_or(1).max(1);
            return Err(format!("expected a picture of {wide}x{}, found {width}x{height}", pixels / wide));
        }
        shape.push(4);
        Ok(shape)
    }

    fn read_array(&self, array: &NdArray, shape: &[u64], is_picture: bool) -> Result<Image, String> {
        let mut axes = axis_names(self.texture);
        axes.reverse();
        let rank = axes.len();
        axes.extend(self.texture.multisampled.then_some("4"));
        let channels = match shape.get(axes.len()..) {
            _ if self.texture.multisampled && shape.get(rank) != Some(&SAMPLES.into()) => None,
            Some([]) => Some(1),
            Some(&[channels @ 1..=4]) => Some(channels as usize),
            _ => None,
        };
        let channels = channels.ok_or_else(|| {
            let (axes, found) = (axes.join(", "), array.display_shape());
            format!("expected the shape ({axes}) with up to 4 channels after it, found {found}")
        })?;
        let scalar = self.texture.scalar();
        let number = array.number().ok_or("expected numbers, found records")?;
        if scalar.bits() == 64 && channels > 1 {
            return Err(format!("found {channels} channels, and a format of 64 bits has 1"));
        }
        let stored = if channels == 3 { 4 } else { channels };
        let Some(own_format) = format_of(number, stored, scalar) else {
            if is_picture || number == Number::of(scalar) {
                let (expected, scalar) = (Number::of(scalar), scalar.name());
                return Err(format!("expected {expected} for a texture of {scalar}, found {number}"));
            }
            return self.read_array(&array.converted(scalar)?, shape, false);
        };
        let format = self.format.unwrap_or(own_format);
        if !is_picture && format.channel_bits().len() < channels {
            return Err(format!(
                "found {channels} channels, and {1} has {0}",
                format.channel_bits().len(),
                format.name()
            ));
        }

        let extents: Vec<u64> = shape[..rank].iter().rev().copied().collect();
        let mut image = self.zeros(&extents, format)?;
        let with_fourth = (channels == 3).then(|| with_alpha(&array.bytes, own_format));
        let texels = with_fourth.as_deref().unwrap_or(&array.bytes);
        image.levels[0] = convert(texels, own_format, format);
        if format != own_format {
            check_values_kept(texels, own_format, &image, channels)?;
        }
        Ok(image)
    }

    fn read_json(&self, value: &Value) -> Result<Image, String> {
        match value {
            Value::String(text)
                if text.starts_with("zeros:") || super::FileFormat::of(text.as_ref()).is_some() =>
            {
                // One JSON file naming another could go round for ever.
                match Data::parse(text)? {
                    Data::Json(_) => Err(format!("{text} is JSON; put its value in place of its name")),
                    data => self.read(&data),
                }
            }
            Value::Object(fields) => match fields.get("levels").and_then(Value::as_array) {
                Some(levels) if fields.len() == 1 && !levels.is_empty() => self.read_levels(levels),
                _ => Err("expected an object with only `levels`, an array of images".into()),
            },
            Value::Array(slices) if self.has_slices() && slices.first().is_some_and(Value::is_string) => {
                self.read_slices(slices)
            }
            Value::Array(_) => {
                let lengths = std::iter::successors(value.as_array(), |parts| parts.first()?.as_array());
                let shape: Vec<u64> = lengths.map(|parts| parts.len() as u64).collect();
                let ty = nested_arrays(self.texture.scalar(), &shape);
                let bytes = Data::Json(value.clone()).to_bytes(&ty, self.limit)?;
                self.read(&Data::Array(NdArray::new(shape, Number::of(self.texture.scalar()), bytes)))
            }
            _ => Err(format!("expected rows of texels, found {}", json::describe(value))),
        }
    }

    fn has_slices(&self) -> bool {
        axis_names(self.texture).len() == 3
    }

    fn read_slices(&self, slices: &[Value]) -> Result<Image, String> {
        let flat = Texture { dimension: Dimension::D2, arrayed: false, ..self.texture };
        let mut image = Reader { texture: flat, ..*self }.read_json(&slices[0])?;
        let reader = Reader { texture: flat, format: Some(image.format), ..*self };
        for slice in &slices[1..] {
            let next = reader.read_json(slice)?;
            if next.size != image.size {
                return Err(format!(
                    "expected slices of {}, found {}",
                    display_size(image.size),
                    display_size(next.size)
                ));
            }
            image.levels[0].extend_from_slice(&next.levels[0]);
        }
        *if self.texture.dimension == Dimension::D3 { &mut image.size[2] } else { &mut image.layers } =
            slices.len() as u32;
        Ok(image)
    }

    fn read_levels(&self, levels: &[Value]) -> Result<Image, String> {
        let mut image = self.read_json(&levels[0])?;
        if levels.len() > full_level_count(&image) || image.levels.len() > 1 {
            return Err(format!(
                "expected at most {} levels, found {}",
                full_level_count(&image),
                levels.len()
            ));
        }
        let reader = Reader { format: Some(image.format), settings: &TextureSettings::default(), ..*self };
        for (value, level) in levels[1..].iter().zip(1..) {
            let (mut next, size) = (reader.read_json(value)?, image.level_size(level));
            if (next.size, next.layers) != (size, image.layers) {
                let (size, layers, found) = (display_size(size), image.layers, display_size(next.size));
                return Err(format!(
                    "expected {layers} of {size} in level {level}, found {} of {found}",
                    next.layers
                ));
            }
            image.levels.push(next.levels.swap_remove(0));
        }
        Ok(image)
    }
}

/// From the axis along which texels are neighbours in memory.
fn axis_names(texture: Texture) -> Vec<&'static str> {
    let mut axes = ["width", "height", "depth"][..texture.size_lanes().into()].to_vec();
    match texture.dimension {
        Dimension::Cube => axes.push("faces"),
        _ if texture.arrayed => axes.push("layers"),
        _ => {}
    }
    axes
}

fn display_size([width, height, depth]: [u32; 3]) -> String {
    if depth == 1 { format!("{width}x{height}") } else { format!("{width}x{height}x{depth}") }
}

fn nested_arrays(scalar: Scalar, shape: &[u64]) -> DataType {
    shape.iter().rev().fold(DataType::Scalar { scalar }, |element, &length| DataType::Array {
        stride: element.size().try_into().unwrap_or(u32::MAX),
        element: Box::new(element),
        length: Some(length as u32),
    })
}

/// The format that stores such numbers as they are, and gives a shader `scalar`.
fn format_of(number: Number, channels: usize, scalar: Scalar) -> Option<TexelFormat> {
    TexelFormat::ALL.iter().copied().find(|&format| {
        format.scalar() == scalar
            && format.channel_bits().len() == channels
            && number_of(format) == Some(number)
    })
}

/// `None` if the channels are not whole numbers of bytes in RGBA order.
fn number_of(format: TexelFormat) -> Option<Number> {
    let kind = match format.channel() {
        Channel::Unorm | Channel::Uint => TypeChar::Uint,
        Channel::Snorm | Channel::Sint => TypeChar::Int,
        Channel::Float => TypeChar::Float,
    };
    let bits = format.channel_bits()[0] as usize;
    (bits.is_multiple_of(8) && format != TexelFormat::Bgra8Unorm).then_some(Number { kind, bytes: bits / 8 })
}

/// Texels of `format` from their first three channels.
fn with_alpha(colours: &[u8], format: TexelFormat) -> Vec<u8> {
    let mut opaque = vec![0; format.bytes() as usize];
    encode_texel(
        format,
        [0, 0, 0, if format.scalar() == Scalar::F32 { 1f32.to_bits() } else { 1 }],
        &mut opaque,
    );
    let colour = opaque.len() / 4 * 3;
    colours.chunks_exact(colour).flat_map(|texel| texel.iter().chain(&opaque[colour..])).copied().collect()
}

/// Fails if the format of `image` could not hold one of the first `channels` values of one of `texels`. A float may
/// round.
fn check_values_kept(texels: &[u8], from: TexelFormat, image: &Image, channels: usize) -> Result<(), String> {
    let to = image.format;
    let channels = channels.min(to.channel_bits().len());
    let is_kept = |given: u32, kept: u32| match (to.channel(), f32::from_bits(given), f32::from_bits(kept)) {
        (Channel::Uint | Channel::Sint, ..) => given == kept,
        (Channel::Unorm, given, _) => (0.0..=1.0).contains(&given),
        (Channel::Snorm, given, _) => (-1.0..=1.0).contains(&given),
        (Channel::Float, given, kept) => {
            given.is_finite() == kept.is_finite()
                && (given >= 0.0 || kept.is_sign_negative() || given.is_nan())
        }
    };
    let pairs =
        texels.chunks_exact(from.bytes() as usize).zip(image.levels[0].chunks_exact(to.bytes() as usize));
    for (index, (given, kept)) in pairs.enumerate() {
        let (given, kept) = (decode_texel(from, given), decode_texel(to, kept));
        if let Some(channel) = (0..channels).find(|&channel| !is_kept(given[channel], kept[channel])) {
            let value = to.scalar().decode(given[channel].into());
            return Err(format!("in texel {index}, {value} does not fit {}", to.name()));
        }
    }
    Ok(())
}

/// Both formats give a shader the same scalar.
pub fn convert(texels: &[u8], from: TexelFormat, to: TexelFormat) -> Vec<u8> {
    if from == to {
        return texels.to_vec();
    }
    let (from_bytes, to_bytes) = (from.bytes() as usize, to.bytes() as usize);
    let mut converted = vec![0; texels.len() / from_bytes * to_bytes];
    for (source, target) in texels.chunks_exact(from_bytes).zip(converted.chunks_exact_mut(to_bytes)) {
        encode_texel(to, decode_texel(from, source), target);
    }
    converted
}

fn full_level_count(image: &Image) -> usize {
    image.size.into_iter().fold(1, u32::max).ilog2() as usize + 1
}

/// Halves the last level: floats are averaged, and integers keep the first texel of each block.
fn next_level(image: &Image) -> Vec<u8> {
    let (format, level) = (image.format, image.levels.len());
    let [from, to] = [level - 1, level].map(|level| image.level_size(level).map(|extent| extent as usize));
    let bytes = format.bytes() as usize;
    let mut texels = vec![0; to.iter().product::<usize>() * image.layers as usize * bytes];
    for (index, target) in texels.chunks_exact_mut(bytes).enumerate() {
        let slice = index / (to[0] * to[1]);
        let (layer, place) = (slice / to[2], [index % to[0], index / to[0] % to[1], slice % to[2]]);
        let corner = |corner: usize| {
            let [x, y, z] =
                [0, 1, 2].map(|axis| (place[axis] * 2 + (corner >> axis & 1)).min(from[axis] - 1));
            let offset = (((layer * from[2] + z) * from[1] + y) * from[0] + x) * bytes;
            decode_texel(format, &image.levels[level - 1][offset..][..bytes])
        };
        let block: [[u32; 4]; 8] = std::array::from_fn(corner);
        let mean =
            |lane: usize| block.iter().map(|texel| f32::from_bits(texel[lane]) / 8.0).sum::<f32>().to_bits();
        encode_texel(
            format,
            if format.scalar() == Scalar::F32 { std::array::from_fn(mean) } else { block[0] },
            target,
        );
    }
    texels
}

fn shape_of(texture: Texture, image: &Image, channels: usize) -> Vec<u64> {
    let mut shape = image.size[..texture.size_lanes().into()].to_vec();
    shape.resize(axis_names(texture).len(), image.layers);
    shape.reverse();
    shape.extend(texture.multisampled.then_some(image.samples));
    shape.extend((channels > 1).then_some(channels as u32));
    shape.into_iter().map(u64::from).collect()
}

/// The first level, with the numbers that its format stores.
pub fn to_array(texture: Texture, image: &Image) -> NdArray {
    let format = match image.format {
        TexelFormat::Bgra8Unorm => TexelFormat::Rgba8Unorm,
        format if number_of(format).is_none() => TexelFormat::widest(format.scalar()),
        format => format,
    };
    let number = number_of(format).expect("a format of whole bytes");
    NdArray::new(
        shape_of(texture, image, format.channel_bits().len()),
        number,
        convert(&image.levels[0], image.format, format),
    )
}

/// Whether an array of `number` can take the texels of a texture that gives `scalar`.
pub fn holds_texels(number: Number, scalar: Scalar) -> bool {
    format_of(number, 1, scalar).is_some()
}

/// The first level, with the numbers and the channels of the `array` that the image was made from.
pub fn as_array_like(image: &Image, array: &NdArray) -> Result<Vec<u8>, String> {
    let number = array.number().expect("an image is made from numbers");
    let texels = image.levels[0].len() / image.format.bytes() as usize;
    let channels = array.bytes.len() / number.bytes / texels;
    let stored = if channels == 3 { 4 } else { channels };
    let format = format_of(number, stored, image.format.scalar())
        .ok_or_else(|| format!("an array of {number} cannot hold texels of {}", image.format.name()))?;
    let converted = convert(&image.levels[0], image.format, format);
    Ok(converted
        .chunks_exact(format.bytes() as usize)
        .flat_map(|texel| &texel[..channels * number.bytes])
        .copied()
        .collect())
}

/// Those that `zeros:` takes for an image of this size.
pub fn extents(texture: Texture, image: &Image) -> Vec<u64> {
    let size = image.size[..texture.size_lanes().into()].iter().copied();
    size.chain([image.layers]).take(axis_names(texture).len()).map(u64::from).collect()
}

/// The first level as nested arrays, with the numbers that a shader reads.
pub fn as_read(texture: Texture, image: &Image) -> (DataType, Vec<u8>) {
    let (scalar, channels) = (image.format.scalar(), image.format.channel_bits().len());
    let widest = TexelFormat::widest(scalar);
    let wide = convert(&image.levels[0], image.format, widest);
    let texels = wide.chunks_exact(widest.bytes() as usize);
    let bytes: Vec<u8> =
        texels.flat_map(|texel| &texel[..channels * scalar.bytes() as usize]).copied().collect();
    (nested_arrays(scalar, &shape_of(texture, image, channels)), bytes)
}
