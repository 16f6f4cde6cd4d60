//! Spells the ops that a target lacks in simpler ones, with the same meaning at every edge.
//!
//! What an expansion makes is offered to the target too, and expands again if it lacks that as well.
//! These have no expansion, and stay whatever the target says:
//!
//! - `Add`, `Sub`, `Mul`, `Div`, `And`, `Or`, `Not`, shifts and `Select` on scalars and vectors;
//! - comparisons, but those that order `i64`;
//! - float `Neg`, `Abs`, `Min`, `Max`, `Floor`, `Ceil`, `Trunc`, `Sqrt`, `Exp2`, `Log2`, `Sin`, `Cos`;
//! - `Convert`, a `Bitcast` that keeps the number of lanes, and the ops that build and take apart values,
//!   but `ExtractDynamic`;
//! - memory, texture, cooperative-matrix, print and pipe ops, but `WorkgroupUniformLoad`;
//! - subgroup ops, but `SubgroupElect`, the quad ops, scans, clusters and those that are a `SubgroupShuffle` of a computed lane.
//!
//! A precise op that stands for several roundings, such as `Dot`, is always expanded, into the steps that the
//! interpreter takes.
//!
//! Lane-by-lane maths on `f16` that has no expansion of its own, or a transcendental one, is done in `f32`.

mod bits;
mod floats;
mod geometry;
mod packing;
mod subgroups;

use kiln_ir::{
    Axis, Barrier, Builder, Exit, Flags, Module, Op, Rewrite, Scalar, Signature, Type, Value, Values,
};

use super::scalar_of;

/// Expands each op for which `lacks(op, ty)` holds. `ty` is the type of the first operand: for `Select`, of
/// the second; for an op without operands, `u32`.
pub fn expand_ops(module: &mut Module, lacks: impl Fn(Op, Type) -> bool) {
    expand_ops_and(module, lacks, |_, _| false);
}

/// Also expands each op that `is_unfit` with its operands.
pub fn expand_ops_and(
    module: &mut Module,
    lacks: impl Fn(Op, Type) -> bool,
    is_unfit: impl Fn(Op, &[Value]) -> bool,
) {
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            let inst = &b.body[id];
            match inst.op() {
                Some(op) if must_expand(b, op, &inst.args, &lacks) || is_unfit(op, &inst.args) => {
                    let (args, result) = (inst.args.clone(), inst.result().map(|result| b.body[result].ty));
                    // Such a function is only promised to be near, and its series count on fused steps.
                    if op.is_transcendental() {
                        b.flags = b.flags.without(Flags::PRECISE);
                    }
                    let mut expander = Expander { b, lacks: &lacks };
                    let expansion = match (op, result) {
                        (Op::Bitcast, Some(ty)) => expander.regroup(args[0], ty),
                        _ => expander.expand(op, &args),
                    };
                    expansion.map_or(Rewrite::Keep, Rewrite::Replace)
                }
                _ => Rewrite::Keep,
            }
        });
    }
}

/// Whether each lane of `x` is NaN, by a test that no driver's fast maths can fold away.
pub(super) fn is_nan_by_bits(b: &mut Builder, x: Value) -> Value {
    Expander { b, lacks: &|op, _| op == Op::IsNan }.op(Op::IsNan, &[x])
}

fn must_expand(b: &Builder, op: Op, args: &[Value], lacks: &dyn Fn(Op, Type) -> bool) -> bool {
    let ty = subject(b, op, args);
    lacks(op, ty)
        || is_precise(b, ty) && (rounds_in_steps(op) || ty.as_matrix().is_some() && op.is_arithmetic())
}

/// Whether what is built now, on a `ty`, must round as written.
fn is_precise(b: &Builder, ty: Type) -> bool {
    b.flags.contains(Flags::PRECISE) && ty.scalar().is_some_and(Scalar::is_float)
}

/// Whether `op` is defined by a formula of several operations, which a target may fuse or order in its own way.
fn rounds_in_steps(op: Op) -> bool {
    use Op::*;
    matches!(op, Rem | Mod | Mix | SmoothStep | Dot | Length | Distance | Normalize | Cross)
        || matches!(op, Reflect | Refract | FaceForward | MatMul)
}

fn subject(b: &Builder, op: Op, args: &[Value]) -> Type {
    args.get(usize::from(op == Op::Select)).map_or(Type::U32, |&arg| b.type_of(arg))
}

struct Expander<'a, 'm> {
    b: &'a mut Builder<'m>,
    lacks: &'a dyn Fn(Op, Type) -> bool,
}

impl Expander<'_, '_> {
    /// Appends `op`, or its expansion.
    fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let expansion = must_expand(self.b, op, args, self.lacks).then(|| self.expand(op, args));
        expansion.flatten().unwrap_or_else(|| self.b.op(op, args))
    }

    /// Appends a `Bitcast`, or its expansion.
    fn bitcast(&mut self, x: Value, ty: Type) -> Value {
        let expansion = (self.lacks)(Op::Bitcast, self.ty(x)).then(|| self.regroup(x, ty));
        expansion.flatten().unwrap_or_else(|| self.b.bitcast(x, ty))
    }

    /// Builds nothing if it gives `None`.
    fn expand(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let ty = subject(self.b, op, args);
        if let Some(value) = self.on_any_type(op, args, ty).or_else(|| self.on_packed(op, args)) {
            return Some(value);
        }
        if let Some(value) = self.on_geometry(op, args, ty) {
            return Some(value);
        }
        match ty.as_lanes()?.0 {
            Scalar::Bool => (op == Op::Xor).then(|| self.op(Op::Ne, args)),
            scalar if scalar.is_integer() => self.on_integers(op, args, ty),
            Scalar::F16 if is_precise(self.b, ty) && rounds_in_steps(op) => self.on_floats(op, args, ty),
            Scalar::F16 => {
                let is_lanewise = matches!(op.signature(), Signature::Lanes(..) | Signature::Test(..));
                (is_lanewise || matches!(op, Op::Ldexp | Op::FrexpExponent))
                    .then(|| self.in_f32(op, args, ty))
            }
            Scalar::F64 if matches!(op, Op::Derivative(..)) => Some(self.in_f32(op, args, ty)),
            _ => self.on_floats(op, args, ty),
        }
    }

    fn on_any_type(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        Some(match (op, args) {
            (Op::Clamp, &[x, low, high]) => {
                let raised = self.op(Op::Max, &[x, low]);
                self.op(Op::Min, &[raised, high])
            }
            (Op::Sign, &[x]) if !scalar_of(ty).is_unsigned() => {
                let (positive, negative) = (self.with(Op::Gt, x, 0.0), self.with(Op::Lt, x, 0.0));
                let (one, minus_one) = (self.like(x, 1.0), self.like(x, -1.0));
                let rest = self.select(negative, minus_one, x);
                self.select(positive, one, rest)
            }
            (Op::Select, &[condition, yes, no]) if ty.as_lanes().is_none() => {
                self.b.if_else(condition, |_| Exit::yielding(&[yes]), |_| Exit::yielding(&[no]))[0]
            }
            (Op::Select, &[condition, yes, no]) if self.ty(condition).lanes() != ty.lanes() => {
                let condition = self.b.splat(condition, ty.with_scalar(Scalar::Bool));
                self.b.op(op, &[condition, yes, no])
            }
            (Op::All | Op::Any, &[x]) => {
                let lanes = self.b.parts(x);
                self.fold(if op == Op::All { Op::And } else { Op::Or }, &lanes)
            }
            (Op::ExtractDynamic, &[whole, index]) => self.extract_dynamic(whole, index),
            (Op::WorkgroupUniformLoad, &[pointer]) => {
                self.b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
                let value = self.b.load(pointer);
                self.b.effect(Op::Barrier(Barrier::WORKGROUP), &[]);
                value
            }
            (Op::Derivative(Axis::Width, precision), _) if scalar_of(ty) == Scalar::F32 => {
                let slopes = [Axis::X, Axis::Y].map(|axis| {
                    let slope = self.op(Op::Derivative(axis, precision), args);
                    self.op(Op::Abs, &[slope])
                });
                self.op(Op::Add, &slopes)
            }
            _ => return self.on_subgroup(op, args),
        })
    }

    fn extract_dynamic(&mut self, whole: Value, index: Value) -> Value {
        let ty = self.ty(whole);
        if !ty.is_builtin() {
            let copy = self.b.var(ty, Some(whole));
            let part = self.b.index(copy, index);
            return self.b.load(part);
        }
        let parts = self.b.parts(whole);
        parts[1..].iter().zip(1..).fold(parts[0], |chosen, (&part, position)| {
            let is_this = self.with_bits(Op::Eq, index, position);
            self.select(is_this, part, chosen)
        })
    }

    /// Does `op` in `f32` where its operands have the type `ty`.
    fn in_f32(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let wide = ty.with_scalar(Scalar::F32);
        let args: Values = args
            .iter()
            .map(|&arg| if self.ty(arg) == ty { self.b.convert(arg, wide) } else { arg })
            .collect();
        let result = self.op(op, &args);
        if self.ty(result) == wide { self.b.convert(result, ty) } else { result }
    }
}

/// Shorthands.
impl Expander<'_, '_> {
    fn ty(&self, value: Value) -> Type {
        self.b.type_of(value)
    }

    /// A constant of the type of `x`.
    fn like(&mut self, x: Value, number: f64) -> Value {
        self.b.number(self.ty(x), number)
    }

    /// `op(x, number)`.
    fn with(&mut self, op: Op, x: Value, number: f64) -> Value {
        let constant = self.like(x, number);
        self.op(op, &[x, constant])
    }

    /// `op(number, x)`.
    fn onto(&mut self, op: Op, number: f64, x: Value) -> Value {
        let constant = self.like(x, number);
        self.op(op, &[constant, x])
    }

    /// `op(x, bits)`.
    fn with_bits(&mut self, op: Op, x: Value, bits: u64) -> Value {
        let constant = self.b.bits(self.ty(x), bits);
        self.op(op, &[x, constant])
    }

    fn shift(&mut self, op: Op, x: Value, count: u32) -> Value {
        let count = self.b.bits(self.ty(x).with_scalar(Scalar::U32), count.into());
        self.op(op, &[x, count])
    }

    fn add(&mut self, x: Value, y: Value) -> Value {
        self.op(Op::Add, &[x, y])
    }

    fn sub(&mut self, x: Value, y: Value) -> Value {
        self.op(Op::Sub, &[x, y])
    }

    fn mul(&mut self, x: Value, y: Value) -> Value {
        self.op(Op::Mul, &[x, y])
    }

    /// `x * y + addend`, fused unless the op that is expanded is precise.
    fn multiply_add(&mut self, x: Value, y: Value, addend: Value) -> Value {
        let ty = self.ty(x);
        if scalar_of(ty).is_float() && !is_precise(self.b, ty) {
            return self.op(Op::Fma, &[x, y, addend]);
        }
        let product = self.mul(x, y);
        self.add(addend, product)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(Op::Select, &[condition, yes, no])
    }

    /// Combines `values` from the left.
    fn fold(&mut self, op: Op, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |all, &value| self.op(op, &[all, value]))
    }

    /// As many lanes of `scalar` as `x` has, with the same value.
    fn convert(&mut self, x: Value, scalar: Scalar) -> Value {
        self.b.convert(x, self.ty(x).with_scalar(scalar))
    }
}
