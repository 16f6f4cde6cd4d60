//! Depth comparisons. A texture object has none, so the code reads each texel, compares it, and filters the
//! answers, by the settings that the host passes for the sampler.
//!
//! A texel is read by sampling its centre, so the object's address modes apply and its filters do not matter.

use kiln_ir::{Dimension, Op, Scalar, Texture, TextureArgs};
use smallvec::{SmallVec, smallvec};

use super::cubes::Face;
use super::{Emitter, Operands};
use crate::code::Class::{B32, Pred};
use crate::code::{Operand, compute};

/// The bits of the settings. The first three say how the reference may lie to a texel that passes.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const LINEAR_MAG: u32 = 8;
const LINEAR_MIN: u32 = 16;
const LINEAR_MIP: u32 = 32;

/// Where each result of a gather is among the texels of a footprint, and the other way round.
const GATHER_ORDER: [usize; 4] = [2, 3, 1, 0];
const FOOTPRINT_ORDER: [usize; 4] = [3, 2, 0, 1];

/// One use of a comparison sampler.
pub struct Lookup<'l> {
    object: Operand,
    texture: Texture,
    args: &'l TextureArgs,
    settings: Operand,
    face: Option<Face>,
    /// Normalised; on the face, for a cube.
    position: Operands,
}

/// The texels of one level that a filter uses.
struct Footprint {
    /// 1.0 for each texel that passes, with x changing fastest.
    answers: Operands,
    /// Along each axis, of the further texel.
    weights: Operands,
}

impl Emitter<'_, '_> {
    pub(super) fn lookup<'l>(
        &mut self,
        object: Operand,
        settings: Operand,
        texture: Texture,
        args: &'l TextureArgs,
    ) -> Lookup<'l> {
        let mut position = self.operands(args.coordinate.expect("a coordinate"));
        let face = (texture.dimension == Dimension::Cube).then(|| self.face_of(&position));
        if let Some(face) = face {
            position = self.position_on(face, &position);
        }
        Lookup { object, texture, args, settings, face, position }
    }

    pub(super) fn gather_comparisons(&mut self, lookup: &Lookup) -> Operands {
        let is_linear = self.literal(Scalar::Bool, 1);
        let footprint = self.footprint(lookup, None, is_linear);
        GATHER_ORDER.map(|texel| footprint.answers[texel]).into()
    }

    /// The share of the texels that pass.
    pub(super) fn sample_comparison(&mut self, lookup: &Lookup) -> Operand {
        let magnifies_linearly = self.has_bits(lookup.settings, LINEAR_MAG);
        let detail = match (lookup.args.gradients, lookup.args.level) {
            (Some(gradients), _) => {
                let gradients = gradients.map(|gradient| self.operands(gradient));
                self.detail_of(lookup, gradients)
            }
            (None, Some(level)) if !self.module.is_zero(level) => self.operand(level),
            (None, _) => return self.filter(lookup, None, magnifies_linearly),
        };
        let is_minified = compute!(self, Pred, "setp.gt.f32 {detail}, {}", Operand::f32(0.0));
        let minifies_linearly = self.has_bits(lookup.settings, LINEAR_MIN);
        let is_linear = self.select(is_minified, minifies_linearly, magnifies_linearly);

        let (level, weight) = self.levels_around(lookup, detail);
        let finer = self.filter(lookup, Some(level), is_linear);
        let needs_coarser = compute!(self, Pred, "setp.gt.f32 {weight}, {}", Operand::f32(0.0));
        self.either(needs_coarser, |this, needs_coarser| {
            if !needs_coarser {
                return smallvec![finer];
            }
            let next = this.f32_op(Op::Add, &[level, Operand::f32(1.0)]);
            let coarser = this.filter(lookup, Some(next), is_linear);
            smallvec![this.mix(finer, coarser, weight)]
        })[0]
    }

    /// The level of detail, from how many texels of level 0 the longer gradient crosses.
    fn detail_of(&mut self, lookup: &Lookup, gradients: [Operands; 2]) -> Operand {
        let size = self.level_extents(lookup, None);
        let squares = gradients.map(|mut gradient| {
            if let Some(face) = lookup.face {
                let direction = self.operands(lookup.args.coordinate.expect("a coordinate"));
                gradient = self.gradient_on(face, &direction, &gradient);
            }
            gradient.iter().zip(&size).fold(Operand::f32(0.0), |sum, (&step, &extent)| {
                let texels = self.f32_op(Op::Mul, &[step, extent]);
                self.f32_op(Op::Fma, &[texels, texels, sum])
            })
        });
        let longest = self.f32_op(Op::Max, &squares);
        let doubled = self.f32_op(Op::Log2, &[longest]);
        self.f32_op(Op::Mul, &[doubled, Operand::f32(0.5)])
    }

    /// The first level to read, as an `f32`, and the weight of the next.
    fn levels_around(&mut self, lookup: &Lookup, detail: Operand) -> (Operand, Operand) {
        let count = self.levels(lookup.object);
        let count = self.convert(count, Scalar::U32, Scalar::F32);
        let last = self.f32_op(Op::Sub, &[count, Operand::f32(1.0)]);
        let detail = self.f32_op(Op::Max, &[detail, Operand::f32(0.0)]);
        let detail = self.f32_op(Op::Min, &[detail, last]);

        let lower = self.f32_op(Op::Floor, &[detail]);
        let fraction = self.f32_op(Op::Sub, &[detail, lower]);
        // A tie goes to the finer level.
        let shifted = self.f32_op(Op::Add, &[detail, Operand::f32(0.5)]);
        let above = self.f32_op(Op::Ceil, &[shifted]);
        let nearest = self.f32_op(Op::Sub, &[above, Operand::f32(1.0)]);
        let blends = self.has_bits(lookup.settings, LINEAR_MIP);
        (self.select(blends, lower, nearest), self.select(blends, fraction, Operand::f32(0.0)))
    }

    /// `None` stands for level 0.
    fn filter(&mut self, lookup: &Lookup, level: Option<Operand>, is_linear: Operand) -> Operand {
        let Footprint { mut answers, weights } = self.footprint(lookup, level, is_linear);
        for weight in weights {
            answers = answers.chunks(2).map(|pair| self.mix(pair[0], pair[1], weight)).collect();
        }
        answers[0]
    }

    /// For a filter that is not linear, the first texel is the nearest, and has all the weight.
    fn footprint(&mut self, lookup: &Lookup, level: Option<Operand>, is_linear: Operand) -> Footprint {
        let size = self.level_extents(lookup, level);
        let shift = self.select(is_linear, Operand::f32(0.5), Operand::f32(0.0));
        let offset = lookup.args.offset.map(|offset| self.operands(offset));
        let (mut lowest, mut weights) = (Operands::new(), Operands::new());
        for (axis, (&position, &extent)) in lookup.position.iter().zip(&size).enumerate() {
            let scaled = compute!(self, B32, "mul.rn.f32 {position}, {extent}");
            let texels = self.f32_op(Op::Sub, &[scaled, shift]);
            let mut first = self.f32_op(Op::Floor, &[texels]);
            let fraction = self.f32_op(Op::Sub, &[texels, first]);
            let fraction = self.f32_op(Op::Saturate, &[fraction]);
            weights.push(self.select(is_linear, fraction, Operand::f32(0.0)));
            if let Some(Operand::I32(offset)) = offset.as_ref().map(|offset| offset[axis]) {
                first = self.f32_op(Op::Add, &[first, Operand::f32(offset as f32)]);
            }
            if lookup.face.is_some() {
                // The very edge of a face is still on it.
                let last = self.f32_op(Op::Sub, &[extent, Operand::f32(1.0)]);
                first = self.f32_op(Op::Min, &[first, last]);
            }
            lowest.push(first);
        }
        let depths = match (lookup.texture.dimension, level) {
            (Dimension::D2, None) => self.gather_depths(lookup, &lowest, &size),
            _ => self.sample_depths(lookup, level, &lowest, &size),
        };
        Footprint { answers: self.compare(lookup, &depths), weights }
    }

    /// Gathers at the corner where the four texels meet, so that the hardware's rounding cannot pick others.
    fn gather_depths(&mut self, lookup: &Lookup, lowest: &[Operand], size: &[Operand]) -> Operands {
        let corner = (0..2).map(|axis| self.normalized(lowest[axis], 1.0, size[axis])).collect();
        let args = TextureArgs { offset: None, ..*lookup.args };
        let depths = self.gather(lookup.object, lookup.texture, 0, corner, &args);
        FOOTPRINT_ORDER.map(|result| depths[result]).into()
    }

    fn sample_depths(
        &mut self,
        lookup: &Lookup,
        level: Option<Operand>,
        lowest: &[Operand],
        size: &[Operand],
    ) -> Operands {
        let detail = format!(", {}", level.unwrap_or(Operand::f32(0.0)));
        let mut depths = Operands::new();
        for texel in 0..1 << lowest.len() {
            let steps: SmallVec<[f32; 3]> =
                (0..lowest.len()).map(|axis| (texel >> axis & 1) as f32).collect();
            let centre = match lookup.face {
                Some(face) => {
                    let texel =
                        [0, 1].map(|axis| self.f32_op(Op::Add, &[lowest[axis], Operand::f32(steps[axis])]));
                    self.direction_of_texel(face, texel, size[0])
                }
                None => (0..lowest.len())
                    .map(|axis| self.normalized(lowest[axis], steps[axis] + 0.5, size[axis]))
                    .collect(),
            };
            let coordinates = self.coordinates(centre, lookup.args);
            depths.push(self.tex(lookup.object, lookup.texture, "level", &coordinates, &detail)[0]);
        }
        depths
    }

    fn compare(&mut self, lookup: &Lookup, depths: &[Operand]) -> Operands {
        let reference = self.operand(lookup.args.reference.expect("a reference"));
        // NaN passes "not equal" and "always".
        let [if_less, if_equal, if_greater, if_nan] = [LESS, EQUAL, GREATER, LESS | GREATER].map(|bits| {
            let passes = self.has_bits(lookup.settings, bits);
            self.select(passes, Operand::f32(1.0), Operand::f32(0.0))
        });
        let outcomes = [("lt", if_less), ("eq", if_equal), ("gt", if_greater)];
        let answer_for = |depth: &Operand| {
            outcomes.iter().fold(if_nan, |otherwise, &(relation, answer)| {
                let holds = compute!(self, Pred, "setp.{relation}.f32 {reference}, {depth}");
                self.select(holds, answer, otherwise)
            })
        };
        depths.iter().map(answer_for).collect()
    }

    /// As `f32`.
    fn level_extents(&mut self, lookup: &Lookup, level: Option<Operand>) -> Operands {
        let level = level.map(|level| compute!(self, B32, "cvt.rzi.u32.f32 {level}"));
        let size = self.size(lookup.object, lookup.texture, level);
        size.iter().map(|&extent| self.convert(extent, Scalar::U32, Scalar::F32)).collect()
    }

    /// `(texel + further) / extent`.
    fn normalized(&mut self, texel: Operand, further: f32, extent: Operand) -> Operand {
        let texels = self.f32_op(Op::Add, &[texel, Operand::f32(further)]);
        self.divide_by_moderate(texels, extent)
    }

    fn mix(&mut self, from: Operand, to: Operand, weight: Operand) -> Operand {
        let change = self.f32_op(Op::Sub, &[to, from]);
        self.f32_op(Op::Fma, &[change, weight, from])
    }

    fn has_bits(&mut self, word: Operand, bits: u32) -> Operand {
        let masked = compute!(self, B32, "and.b32 {word}, {bits}");
        compute!(self, Pred, "setp.eq.b32 {masked}, {bits}")
    }
}
