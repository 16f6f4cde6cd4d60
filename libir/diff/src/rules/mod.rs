//! The derivative of each op, stated once for both modes.
//!
//! The derivative with respect to an operand is a sum of [`Term`]s, each a chain of linear steps. Forward mode runs a
//! tangent through the steps. Reverse mode runs a gradient through their transposes, from the last to the first.
//!
//! ```text
//! dot(a, b), with respect to a:    multiply by b, then sum the lanes
//! its transpose:                   repeat in each lane, then multiply by b
//! ```
//!
//! The ops that only build and take apart values, memory and calls are left to each mode.

mod arithmetic;
mod linear;
mod subgroups;
mod textures;

use kiln_ir::{Body, Builder, Inst, Module, Op, Scalar, Type, Value};

use self::linear::Linear;
pub(crate) use self::linear::Term;
use crate::tangent;

/// How the result of an op depends on one operand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dependence {
    /// It has a derivative, or it is a copy.
    Smooth,
    /// The derivative is zero wherever there is one.
    Flat,
    /// On the operand's bits.
    Bits,
    Unknown,
}

/// For an op that is no access to a buffer or a variable, and no call.
pub(crate) fn dependence(module: &Module, body: &Body, inst: &Inst, operand: usize) -> Dependence {
    use Op::*;
    let (Some(op), Some(result)) = (inst.op(), inst.result()) else { return Dependence::Flat };
    let (from, to) = (module.type_of(body, inst.args[operand]), body[result].ty);
    let [is_from_float, is_to_float] = [from, to].map(|ty| ty.scalar().is_some_and(Scalar::is_float));
    match op {
        Select | Construct | Splat | Extract(_) | Insert(_) | Swizzle(_) => Dependence::Smooth,
        ExtractDynamic if operand == 0 => Dependence::Smooth,
        ExtractDynamic => Dependence::Flat,
        Texture(op) => textures::dependence(module, body, op, &inst.args, operand),
        StopGradient | Sign | Floor | Ceil | Trunc | Round | Step | FrexpExponent => Dependence::Flat,
        Derivative(..) | Interpolate(..) if is_from_float => Dependence::Unknown,
        Bitcast if from == to => Dependence::Smooth,
        Bitcast | Pack4x8Snorm | Pack4x8Unorm | Pack2x16Snorm | Pack2x16Unorm | Pack2x16Float => {
            Dependence::Bits
        }
        Unpack4x8Snorm | Unpack4x8Unorm | Unpack2x16Snorm | Unpack2x16Unorm | Unpack2x16Float => {
            Dependence::Bits
        }
        Convert if is_to_float && is_whole_of_bits(body, inst.args[0]) => Dependence::Bits,
        _ if is_from_float && is_to_float => Dependence::Smooth,
        _ if is_from_float || is_to_float => Dependence::Flat,
        _ => Dependence::Bits,
    }
}

/// Such an integer rises with its float, as in a quick logarithm. A hash or an exponent of the bits is flat.
fn is_whole_of_bits(body: &Body, integer: Value) -> bool {
    match body.def_op(integer) {
        Some((Op::Add | Op::Sub, &[Value::Const(_), other] | &[other, Value::Const(_)])) => {
            is_whole_of_bits(body, other)
        }
        defined => matches!(defined, Some((Op::Bitcast, _))),
    }
}

/// Whether the derivative with respect to some operand is zero for some values, since the op picks another.
pub(crate) fn picks_an_operand(op: Op) -> bool {
    use Op::*;
    matches!(op, Select | Min | Max | Clamp | Saturate) || op.effects().convergent
}

/// Whether `op` only builds or takes apart a value.
pub(crate) fn is_structural(op: Op) -> bool {
    matches!(op, Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Swizzle(_))
}

/// An op of the source, and a way to get at its values in the code that is being built.
pub(crate) struct Site<'a> {
    pub body: &'a Body,
    pub inst: &'a Inst,
    /// Whether the operand that names a lane is the same in the whole subgroup.
    pub has_uniform_lane: bool,
    pub fetch: &'a mut dyn FnMut(&mut Builder, Value) -> Value,
}

impl Site<'_> {
    /// The derivative with respect to an operand on which the op is [`Dependence::Smooth`].
    pub fn terms(&mut self, b: &mut Builder, operand: usize) -> Vec<Term> {
        match self.inst.op().expect("an op") {
            Op::Texture(op) => textures::terms(self, b, op, operand),
            op if op.effects().convergent => subgroups::terms(self, b, op),
            op => arithmetic::terms(self, b, op, operand),
        }
    }

    /// An operand, as it is.
    fn raw(&mut self, b: &mut Builder, operand: usize) -> Value {
        (self.fetch)(b, self.inst.args[operand])
    }

    /// An operand, as precise as tangents are.
    fn arg(&mut self, b: &mut Builder, operand: usize) -> Value {
        let value = self.raw(b, operand);
        tangent::widen(b, value)
    }

    fn result(&mut self, b: &mut Builder) -> Value {
        let value = (self.fetch)(b, self.inst.results[0].into());
        tangent::widen(b, value)
    }

    /// The type of the tangent of an operand.
    fn arg_type(&self, b: &mut Builder, operand: usize) -> Type {
        let ty = b.module.type_of(self.body, self.inst.args[operand]);
        tangent::type_of(&mut b.module.types, ty)
    }

    fn result_type(&self, b: &mut Builder) -> Type {
        tangent::type_of(&mut b.module.types, self.body[self.inst.results[0]].ty)
    }
}

/// `op(number, x)`.
fn onto(b: &mut Builder, op: Op, number: f64, x: Value) -> Value {
    let constant = b.number(b.type_of(x), number);
    b.op(op, &[constant, x])
}

/// Zero where `condition` holds, and elsewhere `value`.
fn zero_where(b: &mut Builder, condition: Value, value: Value) -> Value {
    let zero = b.zero(b.type_of(value));
    b.op(Op::Select, &[condition, zero, value])
}

fn one_term(steps: impl IntoIterator<Item = Linear>) -> Vec<Term> {
    vec![Term::new(steps)]
}
