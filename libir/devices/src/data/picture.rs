//! PNG files. Values pass unchanged: no gamma or colour profile is applied.

use std::io::Cursor;

use kiln_interp::Image;
use kiln_ir::{Channel, TexelFormat};
use npyz::TypeChar;

use super::npy::NdArray;
use super::number::Number;
use super::texture;

/// More than this is taken for a damaged header.
const MOST_BYTES: usize = 1 << 31;

/// Any kind of PNG as rows of RGBA pixels, of 8 or 16 bits a channel.
pub fn read(file: &[u8]) -> Result<NdArray, String> {
    let mut decoder = png::Decoder::new_with_limits(Cursor::new(file), png::Limits { bytes: MOST_BYTES });
    decoder.set_transformations(png::Transformations::EXPAND | png::Transformations::ALPHA);
    let mut reader = decoder.read_info().map_err(|error| error.to_string())?;
    let size = reader.output_buffer_size().filter(|&size| size <= MOST_BYTES).ok_or("it is too large")?;
    let mut pixels = vec![0; size];
    let frame = reader.next_frame(&mut pixels).map_err(|error| error.to_string())?;
    pixels.truncate(frame.buffer_size());

    let bytes = frame.bit_depth as usize / 8;
    if bytes == 2 {
        pixels.chunks_exact_mut(2).for_each(<[u8]>::reverse);
    }
    if frame.color_type == png::ColorType::GrayscaleAlpha {
        let to_rgba = |pixel: &[u8]| [&pixel[..bytes], &pixel[..bytes], pixel].concat();
        pixels = pixels.chunks_exact(2 * bytes).flat_map(to_rgba).collect();
    }
    let shape = vec![frame.height.into(), frame.width.into(), 4];
    Ok(NdArray::new(shape, Number { kind: TypeChar::Uint, bytes }, pixels))
}

/// The first level of `image`, with its slices from top to bottom. One channel is grey.
pub fn write(image: &Image) -> Result<Vec<u8>, String> {
    use TexelFormat::*;
    let channels = image.format.channel_bits();
    let (is_grey, is_deep) = (channels.len() == 1, channels[0] == 16);
    let (format, depth) = match (image.format.channel(), is_deep) {
        (Channel::Unorm, true) => (if is_grey { R16Unorm } else { Rgba16Unorm }, png::BitDepth::Sixteen),
        (Channel::Uint, true) => (if is_grey { R16Uint } else { Rgba16Uint }, png::BitDepth::Sixteen),
        (Channel::Uint, false) if channels[0] == 8 => {
            (if is_grey { R8Uint } else { Rgba8Uint }, png::BitDepth::Eight)
        }
        (Channel::Uint | Channel::Sint, _) => {
            return Err(format!("a PNG cannot hold {}", image.format.name()));
        }
        _ => (if is_grey { R8Unorm } else { Rgba8Unorm }, png::BitDepth::Eight),
    };
    let mut pixels = texture::convert(&image.levels[0], image.format, format);
    if depth == png::BitDepth::Sixteen {
        pixels.chunks_exact_mut(2).for_each(<[u8]>::reverse);
    }

    let [width, height, slices] = image.size;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width * image.samples, height * slices * image.layers);
    encoder.set_color(if is_grey { png::ColorType::Grayscale } else { png::ColorType::Rgba });
    encoder.set_depth(depth);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&pixels)?;
        writer.finish()
    });
    written.map(|()| file).map_err(|error| error.to_string())
}
