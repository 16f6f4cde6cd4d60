//! A band of rows of the targets, and how a fragment is merged into it.

use std::ops::Range;

use kiln_ir::{Channel, Scalar, TexelFormat};

use super::{Draw, Targets};
use crate::{Image, decode_texel, encode_texel};

/// With [`BATCH_LANES`](crate::program::BATCH_LANES), this makes a batch nearly square, so its pixels branch alike.
pub const BAND_ROWS: u32 = 8;

pub struct Band<'a> {
    pub rows: Range<u32>,
    width: u32,
    /// By location.
    colors: Vec<Option<(TexelFormat, &'a mut [u8])>>,
    depths: &'a mut [[u8; 4]],
}

impl Targets<'_> {
    /// From the top down.
    pub(super) fn bands(&mut self) -> Vec<Band<'_>> {
        fn split(image: &mut Image) -> impl Iterator<Item = (TexelFormat, &mut [u8])> {
            let (format, width) = (image.format, image.size[0] as usize);
            let bytes = width * (BAND_ROWS * format.bytes()) as usize;
            image.levels[0].chunks_mut(bytes).map(move |texels| (format, texels))
        }
        let [width, height, _] = self.depth.size;
        let mut colors: Vec<_> = self.colors.iter_mut().map(|image| image.as_mut().map(split)).collect();
        let bands = split(self.depth).zip((0..).step_by(BAND_ROWS as usize)).map(|((_, depths), top)| Band {
            rows: top..height.min(top + BAND_ROWS),
            width,
            colors: colors.iter_mut().map(|bands| bands.as_mut()?.next()).collect(),
            depths: depths.as_chunks_mut().0,
        });
        bands.collect()
    }
}

impl Band<'_> {
    pub fn clear(&mut self, draw: &Draw) {
        self.depths.fill(draw.clear_depth.to_le_bytes());
        for (format, texels) in self.colors.iter_mut().flatten() {
            let lanes = draw.clear_color.map(|channel| format.scalar().encode(channel.into()) as u32);
            let (first, rest) = texels.split_at_mut(format.bytes() as usize);
            encode_texel(*format, lanes, first);
            for texel in rest.chunks_exact_mut(first.len()) {
                texel.copy_from_slice(first);
            }
        }
    }

    pub fn passes_depth_test(&self, draw: &Draw, pixel: [u32; 2], depth: f32) -> bool {
        draw.depth_test.passes(depth, f32::from_le_bytes(self.depths[self.index(pixel)]))
    }

    pub fn write_depth(&mut self, pixel: [u32; 2], depth: f32) {
        self.depths[self.index(pixel)] = depth.to_le_bytes();
    }

    /// `lanes` are the bits of what the stage has given for the target at `location`, in the target's scalar.
    pub fn write_color(&mut self, draw: &Draw, location: u32, pixel: [u32; 2], mut lanes: [u32; 4]) {
        let index = self.index(pixel);
        let Some(Some((format, texels))) = self.colors.get_mut(location as usize) else { return };
        let texel = &mut texels[index * format.bytes() as usize..];
        if draw.blend && format.scalar() == Scalar::F32 {
            lanes = blend(*format, lanes, decode_texel(*format, texel));
        }
        encode_texel(*format, lanes, texel);
    }

    fn index(&self, [x, y]: [u32; 2]) -> usize {
        (y - self.rows.start) as usize * self.width as usize + x as usize
    }
}

/// Puts `source` over `target` by its alpha. It is first clamped to what a normalised format holds.
fn blend(format: TexelFormat, source: [u32; 4], target: [u32; 4]) -> [u32; 4] {
    let source = source.map(f32::from_bits).map(|channel| match format.channel() {
        Channel::Unorm | Channel::Snorm if channel.is_nan() => 0.0,
        Channel::Unorm => channel.clamp(0.0, 1.0),
        Channel::Snorm => channel.clamp(-1.0, 1.0),
        _ => channel,
    });
    let alpha = source[3];
    let factors = [alpha, alpha, alpha, 1.0];
    [0, 1, 2, 3].map(|at| (source[at] * factors[at] + f32::from_bits(target[at]) * (1.0 - alpha)).to_bits())
}
