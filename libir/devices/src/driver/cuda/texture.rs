//! CUDA arrays, and the texture and surface objects over them.

use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self as cu, CUaddress_mode::*, CUarray_format::*, CUfilter_mode::*};
use cudarc::driver::sys::{CUmemorytype::*, CUresourcetype::*};
use kgen_ptx::SurfaceFormat;
use kiln_interp::{Address, Compare, Filter, Image, Sampler};
use kiln_ir::{Channel, Dimension, Scalar, TexelFormat, Texture, TextureClass};

use super::{Owned, cuda};
use crate::data::texture::convert;
use crate::error::{self, Result};
use crate::job::Job;

pub struct Array {
    texture: Texture,
    levels: usize,
    storage: Storage,
}

enum Storage {
    Plain(Owned<cu::CUarray>),
    Mipmapped(Owned<cu::CUmipmappedArray>),
}

impl Array {
    pub fn new(texture: Texture, image: &Image) -> Result<Array> {
        if texture.multisampled {
            return Err(error::unsupported("the cuda device has no multisampled textures"));
        }
        match texture.class {
            TextureClass::Storage(_, _, Some(format)) if format != image.format => {
                let (compiled, bound) = (format.name(), image.format.name());
                return Err(error::unsupported(format!(
                    "on cuda, a storage texture that is compiled for {compiled} cannot hold {bound}"
                )));
            }
            TextureClass::Storage(_, _, None) if is_packed(image.format) => {
                let name = image.format.name();
                return Err(error::unsupported(format!("CUDA has no array of {name}"))
                    .help(format!("compile the code with `--surface-format {name}`")));
            }
            _ => {}
        }
        let format = stored_format(texture, image.format);
        let descriptor = describe(texture, image, format);
        // SAFETY: each call reads the descriptor and writes the handle.
        let storage = unsafe {
            if image.levels.len() > 1 {
                let mut handle = null_mut();
                cuda!(cuMipmappedArrayCreate(&mut handle, &descriptor, image.levels.len() as u32))?;
                Storage::Mipmapped(Owned { handle, destroy: cu::cuMipmappedArrayDestroy })
            } else {
                let mut handle = null_mut();
                cuda!(cuArray3DCreate_v2(&mut handle, &descriptor))?;
                Storage::Plain(Owned { handle, destroy: cu::cuArrayDestroy })
            }
        };
        let array = Array { texture, levels: image.levels.len(), storage };
        for (texels, level) in image.levels.iter().zip(0..) {
            let texels =
                convert(texels, image.format, if texture.is_storage() { image.format } else { format });
            let mut copy = copy_of(image, level, format);
            (copy.srcHost, copy.dstMemoryType) = (texels.as_ptr().cast(), CU_MEMORYTYPE_ARRAY);
            copy.dstArray = array.level(level)?;
            // SAFETY: `texels` holds the whole level. The copy runs on the default stream, which no launch waits
            // for, so it is finished here.
            unsafe {
                cuda!(cuMemcpy3D_v2(&copy))?;
                cuda!(cuCtxSynchronize())?;
            }
        }
        Ok(array)
    }

    /// Only surfaces change.
    pub fn read(&self, image: &mut Image) -> Result<()> {
        if !self.texture.is_storage() {
            return Ok(());
        }
        let mut copy = copy_of(image, 0, image.format);
        (copy.srcArray, copy.srcMemoryType) = (self.level(0)?, CU_MEMORYTYPE_ARRAY);
        copy.dstHost = image.levels[0].as_mut_ptr().cast();
        // SAFETY: the level has room for all the texels, and a copy to the host returns when it is complete.
        unsafe { cuda!(cuMemcpy3D_v2(&copy)) }
    }

    fn level(&self, level: u32) -> Result<cu::CUarray> {
        match &self.storage {
            Storage::Plain(array) => Ok(array.handle),
            Storage::Mipmapped(levels) => {
                let mut array = null_mut();
                // SAFETY: the mipmapped array is alive, and owns what this gives.
                unsafe { cuda!(cuMipmappedArrayGetLevel(&mut array, levels.handle, level))? };
                Ok(array)
            }
        }
    }

    /// What a kernel takes for this array: a surface object, or a texture object that samples as `sampler` does.
    pub fn object(&self, sampler: Sampler) -> Result<Owned<u64>> {
        // SAFETY: all zeros is a valid descriptor, and the driver wants the unused part of the union so.
        let mut resource: cu::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
        match &self.storage {
            Storage::Plain(array) => {
                (resource.resType, resource.res.array.hArray) = (CU_RESOURCE_TYPE_ARRAY, array.handle)
            }
            Storage::Mipmapped(levels) => {
                resource.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
                resource.res.mipmap.hMipmappedArray = levels.handle;
            }
        }
        let mut handle = 0;
        // SAFETY: each call reads the descriptors and writes the handle.
        unsafe {
            if self.texture.is_storage() {
                cuda!(cuSurfObjectCreate(&mut handle, &resource))?;
                return Ok(Owned { handle, destroy: cu::cuSurfObjectDestroy });
            }
            cuda!(cuTexObjectCreate(&mut handle, &resource, &self.sampling(sampler)?, null()))?;
        }
        Ok(Owned { handle, destroy: cu::cuTexObjectDestroy })
    }

    fn sampling(&self, sampler: Sampler) -> Result<cu::CUDA_TEXTURE_DESC> {
        if sampler.min != sampler.mag {
            return Err(error::unsupported("the cuda device has one filter for both `min` and `mag`"));
        }
        let (is_float, is_cube) =
            (self.texture.scalar() == Scalar::F32, self.texture.dimension == Dimension::Cube);
        let filter = |filter| {
            if filter == Filter::Linear && is_float {
                CU_TR_FILTER_MODE_LINEAR
            } else {
                CU_TR_FILTER_MODE_POINT
            }
        };
        let mut flags = cu::CU_TRSF_NORMALIZED_COORDINATES | cu::CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
        flags |= if is_float { 0 } else { cu::CU_TRSF_READ_AS_INTEGER };
        flags |= if is_cube { cu::CU_TRSF_SEAMLESS_CUBEMAP } else { 0 };
        Ok(cu::CUDA_TEXTURE_DESC {
            addressMode: sampler.address.map(|address| match address {
                Address::Repeat if !is_cube => CU_TR_ADDRESS_MODE_WRAP,
                Address::Mirror if !is_cube => CU_TR_ADDRESS_MODE_MIRROR,
                _ => CU_TR_ADDRESS_MODE_CLAMP,
            }),
            filterMode: filter(sampler.mag),
            flags,
            maxAnisotropy: 1,
            mipmapFilterMode: filter(sampler.mip),
            mipmapLevelBias: 0.0,
            minMipmapLevelClamp: 0.0,
            maxMipmapLevelClamp: (self.levels - 1) as f32,
            borderColor: [0.0; 4],
            reserved: [0; 12],
        })
    }
}

/// The word that a kernel takes for a comparison sampler, as `docs/targets/ptx.md` lays it out.
pub fn comparison_settings(sampler: Sampler) -> u32 {
    let comparison = match sampler.compare {
        Compare::Never => 0,
        Compare::Less => 1,
        Compare::Equal => 2,
        Compare::LessEqual => 3,
        Compare::Greater => 4,
        Compare::NotEqual => 5,
        Compare::GreaterEqual => 6,
        Compare::Always => 7,
    };
    let [mag, min, mip] =
        [sampler.mag, sampler.min, sampler.mip].map(|filter| u32::from(filter == Filter::Linear));
    comparison | mag << 3 | min << 4 | mip << 5
}

/// What a storage texture holds if neither the source nor the job gives it a format.
pub fn widest_formats() -> [SurfaceFormat; 3] {
    [Scalar::F32, Scalar::I32, Scalar::U32]
        .map(|scalar| SurfaceFormat { name: None, format: TexelFormat::widest(scalar) })
}

/// The formats of `--texture`. One for an element counts for its whole array.
pub fn given_formats(job: &Job) -> impl Iterator<Item = SurfaceFormat> {
    job.textures.iter().filter_map(|(name, settings)| {
        Some(SurfaceFormat { name: name.split('[').next().map(String::from), format: settings.format? })
    })
}

fn is_packed(format: TexelFormat) -> bool {
    !format.channel_bits()[0].is_multiple_of(8) || format == TexelFormat::Bgra8Unorm
}

/// A kernel packs the texels of a surface itself. The texture unit knows no packed format, and reads a missing
/// alpha as 0.
fn stored_format(texture: Texture, format: TexelFormat) -> TexelFormat {
    let is_rgba_form = |other: &TexelFormat| {
        !is_packed(*other)
            && other.channel() == format.channel()
            && other.channel_bits() == [format.channel_bits()[0]; 4]
    };
    match texture.class {
        TextureClass::Storage(..) if is_packed(format) => TexelFormat::R32Uint,
        TextureClass::Storage(..) | TextureClass::Depth => format,
        _ => TexelFormat::ALL
            .iter()
            .copied()
            .find(is_rgba_form)
            .unwrap_or(TexelFormat::widest(format.scalar())),
    }
}

fn describe(texture: Texture, image: &Image, format: TexelFormat) -> cu::CUDA_ARRAY3D_DESCRIPTOR {
    let [width, height, depth] = image.size.map(|extent| extent as usize);
    let is_cube = texture.dimension == Dimension::Cube;
    let mut flags = if texture.arrayed { cu::CUDA_ARRAY3D_LAYERED } else { 0 };
    if texture.is_storage() {
        // A kernel addresses the faces of a cube as layers.
        flags |= cu::CUDA_ARRAY3D_SURFACE_LDST | if is_cube { cu::CUDA_ARRAY3D_LAYERED } else { 0 };
    } else if is_cube {
        flags |= cu::CUDA_ARRAY3D_CUBEMAP;
    } else if texture.dimension == Dimension::D2 && !texture.arrayed && image.levels.len() == 1 {
        flags |= cu::CUDA_ARRAY3D_TEXTURE_GATHER;
    }
    cu::CUDA_ARRAY3D_DESCRIPTOR {
        Width: width,
        // An extent of zero says that the array lacks that axis.
        Height: if texture.dimension == Dimension::D1 { 0 } else { height },
        Depth: match texture.dimension {
            Dimension::D3 => depth,
            _ if texture.arrayed || is_cube => image.layers as usize,
            _ => 0,
        },
        Format: array_format(texture, format),
        NumChannels: format.channel_bits().len() as u32,
        Flags: flags,
    }
}

fn array_format(texture: Texture, format: TexelFormat) -> cu::CUarray_format {
    // Where the hardware converts what is written, it has to know that the integers are normalised.
    let converts = matches!(texture.class, TextureClass::Storage(_, _, None));
    let by_channels = |[one, two, four]: [cu::CUarray_format; 3]| match format.channel_bits().len() {
        1 => one,
        2 => two,
        _ => four,
    };
    match (format.channel(), format.channel_bits()[0]) {
        (Channel::Unorm, 8) if converts => {
            by_channels([CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X2, CU_AD_FORMAT_UNORM_INT8X4])
        }
        (Channel::Unorm, _) if converts => {
            by_channels([CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X2, CU_AD_FORMAT_UNORM_INT16X4])
        }
        (Channel::Snorm, 8) if converts => {
            by_channels([CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X2, CU_AD_FORMAT_SNORM_INT8X4])
        }
        (Channel::Snorm, _) if converts => {
            by_channels([CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X2, CU_AD_FORMAT_SNORM_INT16X4])
        }
        (Channel::Float, 16) => CU_AD_FORMAT_HALF,
        (Channel::Float, _) => CU_AD_FORMAT_FLOAT,
        (Channel::Unorm | Channel::Uint, 8) => CU_AD_FORMAT_UNSIGNED_INT8,
        (Channel::Unorm | Channel::Uint, 16) => CU_AD_FORMAT_UNSIGNED_INT16,
        (Channel::Unorm | Channel::Uint, _) => CU_AD_FORMAT_UNSIGNED_INT32,
        (Channel::Snorm | Channel::Sint, 8) => CU_AD_FORMAT_SIGNED_INT8,
        (Channel::Snorm | Channel::Sint, 16) => CU_AD_FORMAT_SIGNED_INT16,
        (Channel::Snorm | Channel::Sint, _) => CU_AD_FORMAT_SIGNED_INT32,
    }
}

/// A copy of one whole level, which still lacks its two ends.
fn copy_of(image: &Image, level: u32, format: TexelFormat) -> cu::CUDA_MEMCPY3D {
    let [width, height, depth] = image.level_size(level as usize).map(|extent| extent as usize);
    let pitch = width * format.bytes() as usize;
    cu::CUDA_MEMCPY3D {
        srcXInBytes: 0,
        srcY: 0,
        srcZ: 0,
        srcLOD: 0,
        srcMemoryType: CU_MEMORYTYPE_HOST,
        srcHost: null(),
        srcDevice: 0,
        srcArray: null_mut(),
        reserved0: null_mut(),
        srcPitch: pitch,
        srcHeight: height,
        dstXInBytes: 0,
        dstY: 0,
        dstZ: 0,
        dstLOD: 0,
        dstMemoryType: CU_MEMORYTYPE_HOST,
        dstHost: null_mut(),
        dstDevice: 0,
        dstArray: null_mut(),
        reserved1: null_mut(),
        dstPitch: pitch,
        dstHeight: height,
        WidthInBytes: pitch,
        Height: height,
        Depth: depth * image.layers as usize,
    }
}
