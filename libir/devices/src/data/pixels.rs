//! Buffers that hold a picture: an element for each pixel, row after row.

use kiln_interp::Image;
use kiln_ir::reflect::DataType;
use kiln_ir::{Scalar, TexelFormat};

use super::npy::NdArray;
use super::{layout, picture, texture};

/// The bytes of a `ty` that holds `picture`.
pub fn from_picture(picture: &NdArray, ty: &DataType) -> Result<Vec<u8>, String> {
    let format = pixel_format(ty)?;
    let width = picture.number().map_or(1, |number| number.bytes);
    let is_grey = |pixel: &[u8]| pixel[..2 * width] == pixel[width..3 * width];
    if format.channel_bits().len() == 1 && !picture.bytes.chunks_exact(4 * width).all(is_grey) {
        return Err(format!("{} takes a grey PNG, and this one has colours", layout::display(ty)));
    }
    let given = if width == 2 { TexelFormat::Rgba16Unorm } else { TexelFormat::Rgba8Unorm };
    Ok(texture::convert(&picture.bytes, given, format))
}

/// A PNG file of the `ty` that fills `bytes`. Its width and height are the first of `sizes` that fits.
pub fn to_picture(ty: &DataType, bytes: &[u8], sizes: &[[u64; 2]]) -> Result<Vec<u8>, String> {
    let format = pixel_format(ty)?;
    let count = bytes.len() as u64 / u64::from(format.bytes());
    let fits = |[width, height]: &&[u64; 2]| width.checked_mul(*height) == Some(count);
    let &[width, height] = sizes.iter().find(fits).ok_or_else(|| {
        format!("`--texture NAME=WIDTHxHEIGHT` must say how its {count} pixels make a picture")
    })?;
    let size = [width as u32, height as u32, 1];
    picture::write(&Image { format, size, layers: 1, samples: 1, levels: vec![bytes.to_vec()] })
}

/// How an element of `ty` stands for a pixel.
pub fn pixel_format(ty: &DataType) -> Result<TexelFormat, String> {
    let format = match layout::unwrapped(ty) {
        DataType::Array { element, .. } if layout::dense_scalar(layout::unwrapped(ty)).is_some() => {
            match layout::unwrapped(element) {
                DataType::Scalar { scalar: Scalar::U32 } => Some(TexelFormat::Rgba8Unorm),
                DataType::Scalar { scalar: Scalar::F16 } => Some(TexelFormat::R16Float),
                DataType::Scalar { scalar: Scalar::F32 } => Some(TexelFormat::R32Float),
                DataType::Vector { scalar: Scalar::F16, lanes: 4 } => Some(TexelFormat::Rgba16Float),
                DataType::Vector { scalar: Scalar::F32, lanes: 4 } => Some(TexelFormat::Rgba32Float),
                _ => None,
            }
        }
        _ => None,
    };
    format.ok_or_else(|| {
        let ty = layout::display(ty);
        format!(
            "a PNG goes with a texture, or an unpadded array of u32, floats or vec4 of floats, not with {ty}"
        )
    })
}
