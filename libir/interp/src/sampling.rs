//! Filters textures as Vulkan and WebGPU describe it, with exact weights where hardware has eight bits.

use kiln_ir::{Dimension, Scalar};

use crate::rows::floor;
use crate::{Address, Filter, Image, Sampler};

/// For each face of a cube: the axis and sign of its normal, of its `u` and of its `v`.
const FACES: [[(usize, f32); 3]; 6] = [
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, -1.0), (2, 1.0), (1, -1.0)],
    [(1, 1.0), (0, 1.0), (2, 1.0)],
    [(1, -1.0), (0, 1.0), (2, -1.0)],
    [(2, 1.0), (0, 1.0), (1, -1.0)],
    [(2, -1.0), (0, -1.0), (1, -1.0)],
];

pub enum Level {
    Exact(f32),
    Gradients { gradients: [[f32; 3]; 2], bias: f32, least: f32 },
}

/// One use of a sampler on an image.
pub struct Lookup<'a> {
    pub image: &'a Image,
    pub sampler: Sampler,
    pub dimension: Dimension,
    pub coordinate: [f32; 3],
    pub layer: u32,
    pub offset: [i32; 3],
    /// What to compare each texel with.
    pub reference: Option<f32>,
}

impl Lookup<'_> {
    pub fn sample(&self, level: Level) -> [u32; 4] {
        let detail = match level {
            Level::Exact(detail) => detail,
            Level::Gradients { gradients, bias, least } => (self.detail(gradients) + bias).max(least),
        };
        let is_float = self.image.format.scalar() == Scalar::F32;
        let filter = if detail > 0.0 { self.sampler.min } else { self.sampler.mag };
        let filter = if is_float { filter } else { Filter::Nearest };
        let level = self.level_at(detail);
        blend(level.fract(), |further| self.filter(level as usize + further as usize, filter))
    }

    /// The level of detail that these derivatives of the coordinate ask for.
    pub fn detail(&self, [x, y]: [[f32; 3]; 2]) -> f32 {
        0.5 * rough_log2(self.squared_texels(x).max(self.squared_texels(y)))
    }

    /// The level that is read, with the share of the next as its fraction.
    pub fn level_at(&self, detail: f32) -> f32 {
        let detail = detail.max(0.0).min((self.image.levels.len() - 1) as f32);
        let blends = self.sampler.mip == Filter::Linear && self.image.format.scalar() == Scalar::F32;
        if blends { detail } else { (detail + 0.5).ceil() - 1.0 }
    }

    pub fn gather(&self, component: usize) -> [u32; 4] {
        let (face, [x, y, _], _) = self.footprint(0, Filter::Linear);
        [[x, y + 1], [x + 1, y + 1], [x + 1, y], [x, y]]
            .map(|[x, y]| self.texel(0, face, [x, y, 0])[component])
    }

    fn filter(&self, level: usize, filter: Filter) -> [u32; 4] {
        let (face, [x, y, z], weights) = self.footprint(level, filter);
        let row = |y, z| blend(weights[0], |dx| self.texel(level, face, [x + dx, y, z]));
        blend(weights[2], |dz| blend(weights[1], |dy| row(y + dy, z + dz)))
    }

    /// The cube's face, the lowest texel that a filter uses, and the weight of the next along each axis.
    fn footprint(&self, level: usize, filter: Filter) -> (usize, [i64; 3], [f32; 3]) {
        let (face, coordinate) =
            if self.dimension == Dimension::Cube { project(self.coordinate) } else { (0, self.coordinate) };
        let (size, mut lowest, mut weights) = (self.image.level_size(level), [0; 3], [0.0; 3]);
        for axis in 0..self.axes() {
            let position =
                coordinate[axis] * size[axis] as f32 - if filter == Filter::Linear { 0.5 } else { 0.0 };
            lowest[axis] = i64::from(floor(position) as i32) + i64::from(self.offset[axis]);
            if filter == Filter::Linear {
                weights[axis] = (position - floor(position)).max(0.0);
            } else if self.dimension == Dimension::Cube {
                lowest[axis] = lowest[axis].clamp(0, i64::from(size[axis]) - 1);
            }
        }
        (face, lowest, weights)
    }

    /// The texel at a position that may lie past an edge, or its comparison.
    #[inline]
    fn texel(&self, level: usize, face: usize, position: [i64; 3]) -> [u32; 4] {
        let size = self.image.level_size(level).map(i64::from);
        if self.dimension == Dimension::Cube {
            return self.cube_texel(level, face, [position[0], position[1]], size[0]);
        }
        let position = [0, 1, 2].map(|axis| wrap(self.sampler.address[axis], position[axis], size[axis]));
        self.read(level, position, self.layer.min(self.image.layers - 1))
    }

    fn cube_texel(&self, level: usize, face: usize, position @ [x, y]: [i64; 2], size: i64) -> [u32; 4] {
        let layer = |face: usize| self.layer.min(self.image.layers / 6 - 1) * 6 + face as u32;
        let [inner_x, inner_y] = position.map(|along| along.clamp(0, size - 1));
        if [inner_x, inner_y] == position {
            return self.read(level, [x, y, 0], layer(face));
        }
        // Only three texels meet at a corner, and their mean stands for the fourth. A comparison takes one of them,
        // as it does on CUDA.
        let has_mean = self.image.format.scalar() == Scalar::F32 && self.reference.is_none();
        if inner_x != x && inner_y != y && has_mean {
            let three = [[inner_x, inner_y], [x, inner_y], [inner_x, y]];
            let texels =
                three.map(|position| self.cube_texel(level, face, position, size).map(f32::from_bits));
            let [own, beside, above] = texels;
            return [0, 1, 2, 3]
                .map(|lane| (own[lane] / 3.0 + beside[lane] / 3.0 + above[lane] / 3.0).to_bits());
        }
        // Past a face's edge lies its neighbour, in the direction of the texel's centre.
        let [u, v] = position.map(|along| (2 * along + 1) as f32 / size as f32 - 1.0);
        let mut direction = [0.0; 3];
        for (&(axis, sign), along) in FACES[face].iter().zip([1.0, u, v]) {
            direction[axis] = sign * along;
        }
        let (face, coordinate) = project(direction);
        self.read(
            level,
            coordinate.map(|along| ((along * size as f32) as i64).clamp(0, size - 1)),
            layer(face),
        )
    }

    /// A texel that is in range, or its comparison.
    #[inline]
    fn read(&self, level: usize, position: [i64; 3], layer: u32) -> [u32; 4] {
        let index = self.image.texel_index(level, position.map(|along| along as u32), layer, 0);
        let texel = self.image.texel(level, index.expect("a texel that is wrapped into range"));
        let Some(reference) = self.reference else { return texel };
        [f32::from(self.sampler.compare.passes(reference, f32::from_bits(texel[0]))).to_bits(); 4]
    }

    /// The square of how many texels of level 0 a step of the coordinate crosses.
    fn squared_texels(&self, mut step: [f32; 3]) -> f32 {
        if self.dimension == Dimension::Cube {
            let face = FACES[project(self.coordinate).0];
            let [[normal, u, v], [d_normal, du, dv]] =
                [self.coordinate, step].map(|vector| face.map(|(axis, sign)| sign * vector[axis]));
            step = [du * normal - u * d_normal, dv * normal - v * d_normal, 0.0]
                .map(|change| 0.5 * change / (normal * normal));
        }
        (0..self.axes())
            .map(|axis| step[axis] * self.image.size[axis] as f32)
            .map(|texels| texels * texels)
            .sum()
    }

    fn axes(&self) -> usize {
        match self.dimension {
            Dimension::D1 | Dimension::Buffer => 1,
            Dimension::D2 | Dimension::Cube => 2,
            Dimension::D3 => 3,
        }
    }
}

/// The face that a direction points at, and the coordinate on it.
fn project(direction: [f32; 3]) -> (usize, [f32; 3]) {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    let face = 2 * axis + usize::from(direction[axis] < 0.0);
    let [normal, u, v] = FACES[face].map(|(axis, sign)| sign * direction[axis]);
    (face, [0.5 * u / normal + 0.5, 0.5 * v / normal + 0.5, 0.0])
}

/// Mixes `texel(0)` with `weight` of `texel(1)`. With none of it the bits stay as they are, integers included.
fn blend(weight: f32, texel: impl Fn(i64) -> [u32; 4]) -> [u32; 4] {
    if weight == 0.0 {
        return texel(0);
    }
    let [low, high] = [0, 1].map(|further| texel(further).map(f32::from_bits));
    [0, 1, 2, 3].map(|lane| (low[lane] * (1.0 - weight) + high[lane] * weight).to_bits())
}

/// Exact at the powers of two, and linear between them, as on the software device that draws for `vulkan` and `webgpu`.
/// The APIs leave this much to the device: it moves the level by less than 0.05.
fn rough_log2(number: f32) -> f32 {
    // The bits of a float are its exponent, with the digits as a fraction.
    let above_one = i64::from(number.abs().to_bits()) - i64::from(1f32.to_bits());
    above_one as f32 / (1 << (f32::MANTISSA_DIGITS - 1)) as f32
}

fn wrap(mode: Address, position: i64, size: i64) -> i64 {
    match mode {
        _ if (0..size).contains(&position) => position,
        Address::Clamp => position.clamp(0, size - 1),
        Address::Repeat => position.rem_euclid(size),
        Address::Mirror => position.rem_euclid(2 * size).min((-1 - position).rem_euclid(2 * size)),
    }
}
