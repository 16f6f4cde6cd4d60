//! The slope of a sample along its coordinates and its level.
//!
//! The sampler is the host's, so its filters and its borders are not known. But whatever they are, a sample is linear
//! along an axis within each half of a texel: a linear filter bends at the centres, and a nearest one jumps at the edges,
//! where the next level's centres also lie. So two more samples in that half give the slope.

use kiln_ir::{
    Axis, Body, Builder, Dimension, Module, Op, Precision, SampleLevel, Texture, TextureArgs, TextureOp,
};
use kiln_ir::{Type, Value};

use super::{Dependence, Linear, Site, Term, zero_where};

/// Where the two samples are taken, in texels from the start of the half. Devices have eight bits for a weight, so
/// each lies just past a 256th, where those that round and those that truncate agree.
const NEAR: f64 = 4.25 / 256.0;
const FAR: f64 = 124.25 / 256.0;

pub(super) fn dependence(
    module: &Module,
    body: &Body,
    op: TextureOp,
    args: &[Value],
    operand: usize,
) -> Dependence {
    match op {
        TextureOp::Sample { .. } => {}
        TextureOp::Lod { .. } => return Dependence::Unknown,
        _ => return Dependence::Flat,
    }
    let first = module.type_of(body, args[0]);
    let is_filtered = module.types.as_texture(first).is_some_and(|texture| texture.scalar().is_float());
    match role(module, first, op, args.len(), operand) {
        Role::Coordinate | Role::Level if is_filtered => Dependence::Smooth,
        Role::ChoosesLevel if is_filtered => Dependence::Unknown,
        _ => Dependence::Flat,
    }
}

enum Role {
    Coordinate,
    Level,
    ChoosesLevel,
    Other,
}

fn role(module: &Module, texture: Type, op: TextureOp, count: usize, operand: usize) -> Role {
    // Operands may be equal, so positions stand in for them.
    let marks: Vec<Value> = (0..count).map(|at| Value::Local(kiln_ir::Id::from_index(at))).collect();
    let named = TextureArgs::decode(op, module.types.kind(texture), &marks).expect("verified operands");
    let mark = Some(marks[operand]);
    let is_exact = matches!(op, TextureOp::Sample { level: SampleLevel::Exact, .. });
    if mark == named.coordinate {
        Role::Coordinate
    } else if mark == named.level && is_exact {
        Role::Level
    } else if mark == named.level
        || mark == named.least_level
        || named.gradients.is_some_and(|it| it.contains(&marks[operand]))
    {
        Role::ChoosesLevel
    } else {
        Role::Other
    }
}

pub(super) fn terms(site: &mut Site, b: &mut Builder, op: TextureOp, operand: usize) -> Vec<Term> {
    let args: Vec<Value> = (0..site.inst.args.len()).map(|position| site.raw(b, position)).collect();
    let first = b.type_of(args[0]);
    let args = TextureArgs::decode(op, b.module.types.kind(first), &args).expect("verified operands");
    let texture = b.module.types.as_texture(first).expect("a texture");
    let mut sample = Sample { op, args, texture };
    let texel = site.result_type(b);
    if let Role::Level = role(b.module, first, op, site.inst.args.len(), operand) {
        let level = args.level.expect("an exact level");
        let slope = slope(b, level, |b, level| sample.take(b, TextureArgs { level: Some(level), ..args }));
        return vec![Term::new([Linear::Spread(texel), Linear::Times(slope)])];
    }
    sample.fix_level(b);
    let coordinate = args.coordinate.expect("a sample's coordinate");
    let ty = b.type_of(coordinate);
    let size = sample.size(b);
    let slopes = match texture.dimension {
        Dimension::Cube => sample.slopes_on_cube(b, coordinate, size),
        _ => (0..ty.lanes().into())
            .map(|axis| {
                let texels = b.extract(size, axis);
                sample.slope_along(b, coordinate, axis, texels, 0.0)
            })
            .collect(),
    };
    let term =
        |(axis, slope)| Term::new([Linear::Lane(ty, axis), Linear::Spread(texel), Linear::Times(slope)]);
    (0..).zip(slopes).map(term).collect()
}

struct Sample {
    op: TextureOp,
    args: TextureArgs,
    texture: Texture,
}

impl Sample {
    fn take(&self, b: &mut Builder, args: TextureArgs) -> Value {
        b.texture(self.op, &args).expect("a texel")
    }

    /// The two samples must read the levels that the coordinate's own derivatives choose.
    fn fix_level(&mut self, b: &mut Builder) {
        let TextureOp::Sample { level: level @ (SampleLevel::Auto | SampleLevel::Bias), .. } = &mut self.op
        else {
            return;
        };
        *level = SampleLevel::Gradient;
        let coordinate = self.args.coordinate.expect("a sample's coordinate");
        let scale = self.args.level.take().map(|bias| b.op(Op::Exp2, &[bias]));
        self.args.gradients = Some([Axis::X, Axis::Y].map(|axis| {
            let step = b.op(Op::Derivative(axis, Precision::Any), &[coordinate]);
            let Some(scale) = scale else { return step };
            let scale = b.splat(scale, b.type_of(step));
            b.op(Op::Mul, &[step, scale])
        }));
    }

    /// Of the finest level that the sample reads, in `f32`.
    fn size(&self, b: &mut Builder) -> Value {
        let mut query = TextureArgs::new(self.args.texture);
        query.level = self.texture.has_levels().then(|| match self.args.level {
            None => b.u32(0),
            Some(level) => {
                let levels = b.texture(TextureOp::Levels, &query).expect("a count");
                let limits = [b.convert(level, Type::U32), b.with_number(Op::Sub, levels, 1.0)];
                b.op(Op::Min, &limits)
            }
        });
        let size = b.texture(TextureOp::Size, &query).expect("a size");
        b.convert(size, b.type_of(size).with_scalar(kiln_ir::Scalar::F32))
    }

    /// There are `texels` to each unit of the coordinate, and one starts at `origin`.
    fn slope_along(
        &self,
        b: &mut Builder,
        coordinate: Value,
        axis: u32,
        texels: Value,
        origin: f64,
    ) -> Value {
        let along = b.extract(coordinate, axis);
        let along = b.with_number(Op::Sub, along, origin);
        let position = b.op(Op::Mul, &[along, texels]);
        let per_texel = slope(b, position, |b, position| {
            let moved = b.op(Op::Div, &[position, texels]);
            let moved = b.with_number(Op::Add, moved, origin);
            let moved = if b.type_of(coordinate).is_vector() {
                b.op(Op::Insert(axis), &[coordinate, moved])
            } else {
                moved
            };
            self.take(b, TextureArgs { coordinate: Some(moved), ..self.args })
        });
        scaled(b, per_texel, texels)
    }

    /// On the face at `direction / max(abs(direction))`, and from there by the chain rule.
    fn slopes_on_cube(&self, b: &mut Builder, direction: Value, size: Value) -> Vec<Value> {
        let lengths = b.op(Op::Abs, &[direction]);
        let lengths = b.parts(lengths);
        let [x, y, z] = lengths[..] else { unreachable!("a direction has three lanes") };
        let wider = b.op(Op::Max, &[x, y]);
        let major = b.op(Op::Max, &[wider, z]);
        let is_z = b.op(Op::Ge, &[z, wider]);
        let (is_x_or_y, y_wins) = (b.op(Op::Not, &[is_z]), b.op(Op::Ge, &[y, x]));
        let x_wins = b.op(Op::Not, &[y_wins]);
        let is_major = [b.op(Op::And, &[is_x_or_y, x_wins]), b.op(Op::And, &[is_x_or_y, y_wins]), is_z];

        let reciprocal = super::onto(b, Op::Div, 1.0, major);
        let on_face = scaled(b, direction, reciprocal);
        let texels = b.extract(size, 0);
        let texels = b.with_number(Op::Mul, texels, 0.5);
        let mut slopes = Vec::new();
        let mut outward = b.zero(self.texture.texel());
        for (axis, is_major) in (0..).zip(is_major) {
            let slope = self.slope_along(b, on_face, axis, texels, -1.0);
            let slope = zero_where(b, is_major, slope);
            let along = b.extract(on_face, axis);
            let moved = scaled(b, slope, along);
            outward = b.op(Op::Sub, &[outward, moved]);
            slopes.push(slope);
        }
        for ((axis, is_major), slope) in (0..).zip(is_major).zip(&mut slopes) {
            let sign = b.extract(on_face, axis);
            let outward = scaled(b, outward, sign);
            let chosen = b.op(Op::Select, &[is_major, outward, *slope]);
            *slope = scaled(b, chosen, reciprocal);
        }
        slopes
    }
}

/// Of a function that is linear between the multiples of a half.
fn slope(b: &mut Builder, position: Value, sample_at: impl Fn(&mut Builder, Value) -> Value) -> Value {
    let halves = b.with_number(Op::Mul, position, 2.0);
    let halves = b.op(Op::Floor, &[halves]);
    let start = b.with_number(Op::Mul, halves, 0.5);
    let samples = [FAR, NEAR].map(|offset| {
        let position = b.with_number(Op::Add, start, offset);
        sample_at(b, position)
    });
    let rise = b.op(Op::Sub, &samples);
    b.with_number(Op::Mul, rise, 1.0 / (FAR - NEAR))
}

fn scaled(b: &mut Builder, value: Value, factor: Value) -> Value {
    let factor = b.splat(factor, b.type_of(value));
    b.op(Op::Mul, &[value, factor])
}
