//! The builder's shorthands, for operands that come from the user: a type error is a diagnostic, and what is
//! made of constants is a constant.

use kiln_ir::codes::*;
use kiln_ir::{Builder, ConstId, Diagnostic, Op, Scalar, Swizzle, Type, TypeError, Value, Values};
use smallvec::SmallVec;

use super::Result;

pub trait Checked {
    /// Appends any op.
    fn run(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Result<Option<Value>>;
    /// Appends an op whose result type follows from its operands.
    fn apply(&mut self, op: Op, args: &[Value]) -> Result<Value>;
    /// Appends an op that is told its result type.
    fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Result<Value>;
    /// Builds a value from its parts. A vector may also be given vectors.
    fn compose(&mut self, ty: Type, parts: &[Value]) -> Result<Value>;
    /// One part of a vector, matrix, array or struct.
    fn part(&mut self, whole: Value, index: u32) -> Result<Value>;
    /// One to four lanes of a scalar or a vector.
    fn pick(&mut self, value: Value, lanes: &[u8]) -> Result<Value>;
    /// Repeats a scalar in `lanes` lanes; anything else stays as it is.
    fn spread(&mut self, value: Value, lanes: u8) -> Value;
    /// Converts each lane.
    fn cast(&mut self, value: Value, scalar: Scalar) -> Result<Value>;
    /// The same bits as another type.
    fn reinterpret(&mut self, value: Value, ty: Type) -> Result<Value>;
    /// The scalar and the lane count of what must be a scalar or a vector.
    fn lanes_of(&self, value: Value) -> Result<(Scalar, u8)>;
    /// Says that the operands at hand are wrong.
    fn mismatch(&self, message: String) -> Diagnostic;
}

impl Checked for Builder<'_> {
    #[inline]
    fn run(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Result<Option<Value>> {
        self.try_op(op, args, ty).map_err(|TypeError(message)| self.mismatch(message))
    }

    fn apply(&mut self, op: Op, args: &[Value]) -> Result<Value> {
        self.run(op, args, None)?.ok_or_else(|| self.mismatch(format!("`{}` gives no value", op.name())))
    }

    fn make(&mut self, op: Op, ty: Type, args: &[Value]) -> Result<Value> {
        Ok(self.run(op, args, Some(ty))?.expect("a typed op has a result"))
    }

    fn compose(&mut self, ty: Type, parts: &[Value]) -> Result<Value> {
        if ty.is_vector() && parts.iter().any(|&part| self.type_of(part).is_vector()) {
            let mut lanes = Values::new();
            for &part in parts {
                let count = self.type_of(part).lanes();
                lanes.extend(
                    (0..count).map(|lane| if count > 1 { self.extract(part, lane.into()) } else { part }),
                );
            }
            return self.compose(ty, &lanes);
        }
        if let &[only] = parts
            && self.type_of(only) == ty
        {
            return Ok(only);
        }
        let constants: Option<SmallVec<[ConstId; 4]>> = parts.iter().map(|part| part.as_const()).collect();
        match constants {
            Some(constants)
                if self.module.result_type(&self.body, Op::Construct, parts, Some(ty)).is_ok() =>
            {
                Ok(self.module.const_parts(ty, &constants).into())
            }
            _ => self.make(Op::Construct, ty, parts),
        }
    }

    fn part(&mut self, whole: Value, index: u32) -> Result<Value> {
        let ty = self.type_of(whole);
        match self.module.types.part(ty, index) {
            Some(_) => Ok(self.extract(whole, index)),
            None => Err(self.mismatch(format!("{} has no part {index}", self.module.types.display(ty)))),
        }
    }

    fn pick(&mut self, value: Value, lanes: &[u8]) -> Result<Value> {
        let (scalar, count) = self.lanes_of(value)?;
        if let Some(lane) = lanes.iter().find(|&&lane| lane >= count) {
            let ty = self.module.types.display(self.type_of(value));
            return Err(self.mismatch(format!("{ty} has no lane {lane}")));
        }
        if lanes.iter().copied().eq(0..count) {
            return Ok(value);
        }
        if count > 1 && lanes.len() > 1 && value.as_const().is_none() {
            return self.apply(Op::Swizzle(Swizzle::new(lanes)), &[value]);
        }
        let parts: Values = lanes.iter().map(|&lane| self.extract(value, lane.into())).collect();
        self.compose(Type::vector(scalar, lanes.len() as u8), &parts)
    }

    fn spread(&mut self, value: Value, lanes: u8) -> Value {
        match self.type_of(value).as_scalar() {
            Some(scalar) => self.splat(value, Type::vector(scalar, lanes)),
            None => value,
        }
    }

    fn cast(&mut self, value: Value, scalar: Scalar) -> Result<Value> {
        let (from, lanes) = self.lanes_of(value)?;
        if from == scalar { Ok(value) } else { self.make(Op::Convert, Type::vector(scalar, lanes), &[value]) }
    }

    fn reinterpret(&mut self, value: Value, ty: Type) -> Result<Value> {
        let from = self.type_of(value);
        if from == ty {
            return Ok(value);
        }
        if value.as_const().is_some()
            && from.lanes() == ty.lanes()
            && self.module.result_type(&self.body, Op::Bitcast, &[value], Some(ty)).is_ok()
        {
            let lane_type = ty.scalar().expect("a number").ty();
            let mut lanes = Values::new();
            for lane in self.parts(value) {
                lanes.push(self.bits(lane_type, self.module.as_bits(lane).expect("a constant lane")));
            }
            return self.compose(ty, &lanes);
        }
        self.make(Op::Bitcast, ty, &[value])
    }

    fn lanes_of(&self, value: Value) -> Result<(Scalar, u8)> {
        let ty = self.type_of(value);
        ty.as_lanes().ok_or_else(|| {
            self.mismatch(format!("expected a scalar or a vector, found {}", self.module.types.display(ty)))
        })
    }

    fn mismatch(&self, message: String) -> Diagnostic {
        Diagnostic::error(E0401, message).at(self.span)
    }
}
