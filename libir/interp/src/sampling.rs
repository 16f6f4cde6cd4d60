//! Filters textures as Vulkan and WebGPU describe it, with exact weights where hardware has eight bits.

use kiln_ir::{Dimension, Op, Scalar, eval};

use crate::{Address, Compare, Filter, Image, Sampler};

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
    Gradients([[f32; 3]; 2]),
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
            Level::Gradients(both) => log2(self.texels_along(both[0]).max(self.texels_along(both[1]))),
        };
        let is_float = self.image.format.scalar() == Scalar::F32;
        let filter = if detail > 0.0 { self.sampler.min } else { self.sampler.mag };
        let filter = if is_float { filter } else { Filter::Nearest };
        let detail = detail.max(0.0).min((self.image.levels.len() - 1) as f32);
        if self.sampler.mip == Filter::Nearest || !is_float {
            return self.filter((detail + 0.5).ceil() as usize - 1, filter);
        }
        blend(detail.fract(), |further| self.filter(detail as usize + further as usize, filter))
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
            lowest[axis] = i64::from(position.floor() as i32) + i64::from(self.offset[axis]);
            if filter == Filter::Linear {
                weights[axis] = (position - position.floor()).max(0.0);
            } else if self.dimension == Dimension::Cube {
                lowest[axis] = lowest[axis].clamp(0, i64::from(size[axis]) - 1);
            }
        }
        (face, lowest, weights)
    }

    /// The texel at a position that may lie past an edge, or its comparison.
    fn texel(&self, level: usize, mut face: usize, mut position: [i64; 3]) -> [u32; 4] {
        let size = self.image.level_size(level).map(i64::from);
        let (mut modes, mut layer) = (self.sampler.address, self.layer.min(self.image.layers - 1));
        if self.dimension == Dimension::Cube {
            // Past a face's edge lies its neighbour, in the direction of the texel's centre.
            let [u, v] = [0, 1].map(|axis| (2 * position[axis] + 1) as f32 / size[axis] as f32 - 1.0);
            let mut direction = [0.0; 3];
            FACES[face]
                .iter()
                .zip([1.0, u, v])
                .for_each(|(&(axis, sign), along)| direction[axis] = sign * along);
            let coordinate;
            (face, coordinate) = project(direction);
            position = [0, 1, 2].map(|axis| (coordinate[axis] * size[axis] as f32) as i64);
            (modes, layer) =
                ([Address::Clamp; 3], self.layer.min(self.image.layers / 6 - 1) * 6 + face as u32);
        }
        let position = [0, 1, 2].map(|axis| wrap(modes[axis], position[axis], size[axis]) as u32);
        let index =
            self.image.texel_index(level, position, layer, 0).expect("a texel that is wrapped into range");
        let texel = self.image.texel(level, index);
        let Some(reference) = self.reference else { return texel };
        [f32::from(passes(self.sampler.compare, reference, f32::from_bits(texel[0]))).to_bits(); 4]
    }

    /// How many texels of level 0 a step of the coordinate crosses.
    fn texels_along(&self, mut step: [f32; 3]) -> f32 {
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
            .sum::<f32>()
            .sqrt()
    }

    fn axes(&self) -> usize {
        match self.dimension {
            Dimension::D1 => 1,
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

/// The evaluator's, which is the same on every host.
fn log2(number: f32) -> f32 {
    eval::scalar(Op::Log2, Scalar::F32, &[number.to_bits().into()])
        .map_or(0.0, |bits| f32::from_bits(bits as u32))
}

fn wrap(mode: Address, position: i64, size: i64) -> i64 {
    match mode {
        Address::Clamp => position.clamp(0, size - 1),
        Address::Repeat => position.rem_euclid(size),
        Address::Mirror => position.rem_euclid(2 * size).min((-1 - position).rem_euclid(2 * size)),
    }
}

fn passes(compare: Compare, reference: f32, depth: f32) -> bool {
    match compare {
        Compare::Never => false,
        Compare::Less => reference < depth,
        Compare::Equal => reference == depth,
        Compare::LessEqual => reference <= depth,
        Compare::Greater => reference > depth,
        Compare::NotEqual => reference != depth,
        Compare::GreaterEqual => reference >= depth,
        Compare::Always => true,
    }
}
