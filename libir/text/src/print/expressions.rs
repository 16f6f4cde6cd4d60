//! Spells values and places.

use kiln_ir::{ConstId, ConstantKind, GlobalId, Inst, InstKind, Name, Op, OverrideId, RegionId, Type, Value};

use super::plan::{Argument, constructor_arguments};
use super::{Expression, Frame};

/// A language's expressions. Those that have no body here are its own.
pub trait Expressions<'a> {
    fn frame(&self) -> &Frame<'a>;

    fn frame_mut(&mut self) -> &mut Frame<'a>;

    fn ty(&mut self, ty: Type) -> String;

    fn member_name(&mut self, ty: Type, index: u32) -> Name;

    fn constant(&mut self, id: ConstId) -> Expression;

    fn override_value(&mut self, id: OverrideId) -> Expression;

    /// The place that a global is.
    fn global(&mut self, id: GlobalId) -> Expression;

    /// What `op` computes. `ty` is its result, if it has one. Each operand must be spelled once, since it may be a call.
    fn op(&mut self, op: Op, args: &[Value], ty: Type) -> Expression;

    /// Records that a pass has left what it should have removed. The text is then thrown away.
    fn unspellable(&mut self, what: &str) -> Expression;

    /// A place as the argument for a pointer.
    fn address_of(place: Expression) -> Expression {
        place
    }

    /// A parameter that is a pointer, as a place.
    fn dereference(parameter: Expression) -> Expression {
        parameter
    }

    /// A value; for a pointer, its address.
    fn value(&mut self, value: Value) -> Expression {
        match value {
            Value::Const(id) => self.constant(id),
            Value::Override(id) => self.override_value(id),
            Value::Local(local) if self.frame().body[local].def.is_none() => {
                Expression::atom(self.frame().locals[local].as_str())
            }
            _ if self.frame().type_of(value).is_pointer() => Self::address_of(self.place(value)),
            Value::Local(local) if self.frame().plan.is_inlined(local) => {
                self.inst(self.frame().body.def(value).expect("no parameter"))
            }
            Value::Local(local) => Expression::atom(self.frame().locals[local].as_str()),
            Value::Global(_) => unreachable!("a global is a pointer"),
        }
    }

    /// What `pointer` points at.
    fn place(&mut self, pointer: Value) -> Expression {
        match (pointer, self.frame().body.def_op(pointer)) {
            (Value::Global(id), _) => self.global(id),
            (_, Some((Op::Member(index), &[base]))) => {
                let whole = self.place(base);
                self.part(whole, self.frame().pointee(base), index)
            }
            (_, Some((Op::Index, &[base, index]))) => {
                let whole = self.place(base);
                self.element(whole, self.frame().pointee(base), index)
            }
            (Value::Local(variable), Some(_)) => Expression::atom(self.frame().locals[variable].as_str()),
            _ => Self::dereference(self.value(pointer)),
        }
    }

    /// What an instruction with a result, or a call, computes.
    fn inst(&mut self, inst: &Inst) -> Expression {
        let ty = inst.result().map_or(Type::BOOL, |result| self.frame().body[result].ty);
        match inst.kind {
            InstKind::If { then, otherwise } => self.short_circuit(inst.args[0], then, otherwise),
            InstKind::Op(Op::Construct) if ty.is_vector() => self.vector(inst, ty),
            InstKind::Op(op) => self.op(op, &inst.args, ty),
            InstKind::Switch { .. } | InstKind::Loop { .. } => {
                self.unspellable("a switch or a loop with a result")
            }
        }
    }

    /// The right side of an arithmetic operator, which may be a scalar where the left is a vector.
    fn factor(&mut self, op: Op, value: Value) -> Expression {
        self.splatted_scalar(op, value).unwrap_or_else(|| self.value(value))
    }

    /// The two sides of an operator. Of an arithmetic one, either may be a scalar in place of a vector.
    fn operands(&mut self, op: Op, left: Value, right: Value) -> (Expression, Expression) {
        match self.splatted_scalar(op, left) {
            Some(scalar) => (scalar, self.value(right)),
            None => (self.value(left), self.factor(op, right)),
        }
    }

    fn splatted_scalar(&mut self, op: Op, value: Value) -> Option<Expression> {
        if !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem)
            || !self.frame().type_of(value).is_vector()
        {
            return None;
        }
        let module = self.frame().module;
        match value.as_const().map(|id| &module.constants[id].kind) {
            Some(ConstantKind::Parts(lanes)) => module.as_splat_bits(value).map(|_| self.constant(lanes[0])),
            _ => self.frame().inlined_splat(value).map(|lane| self.value(lane)),
        }
    }

    /// An `If` that has a result has an arm that only yields a constant.
    fn short_circuit(&mut self, condition: Value, then: RegionId, otherwise: RegionId) -> Expression {
        let &Frame { module, body, .. } = self.frame();
        let yielded = |arm: RegionId| body[arm].exit.args()[0];
        let constant = |arm: RegionId| module.as_bits(yielded(arm)).filter(|_| body[arm].insts.is_empty());
        let (decides_when_true, result, right) = match (constant(otherwise), constant(then)) {
            (Some(result), _) => (false, result != 0, yielded(then)),
            (_, result) => (true, result != Some(0), yielded(otherwise)),
        };
        let left = self.value(condition);
        let left = if decides_when_true == result { left } else { left.negated() };
        Expression::binary(left, if result { "||" } else { "&&" }, self.value(right))
    }

    fn vector(&mut self, construct: &Inst, ty: Type) -> Expression {
        let runs = constructor_arguments(self.frame().body, self.frame().module, construct).into_iter().map(
            |argument| match argument {
                Argument::Whole(value) => self.value(value),
                Argument::Lanes(vector, lanes) => self.swizzle(vector, &lanes),
            },
        );
        let mut parts: Vec<Expression> = runs.collect();
        if parts.len() == 1 { parts.remove(0) } else { Expression::call(&self.ty(ty), &parts) }
    }

    fn swizzle(&mut self, vector: Value, lanes: &[u8]) -> Expression {
        let whole = self.value(vector);
        if lanes.iter().copied().eq(0..self.frame().type_of(vector).lanes()) {
            return whole;
        }
        whole.member(&String::from(kiln_ir::Swizzle::new(lanes)))
    }

    fn part(&mut self, whole: Expression, ty: Type, index: u32) -> Expression {
        if self.frame().module.types.as_struct(ty).is_some() {
            whole.member(&self.member_name(ty, index))
        } else if ty.is_vector() {
            whole.member(["x", "y", "z", "w"][index as usize])
        } else {
            whole.index(&Expression::atom(index.to_string()))
        }
    }

    fn element(&mut self, whole: Expression, ty: Type, index: Value) -> Expression {
        match self.frame().module.as_bits(index) {
            Some(index) => self.part(whole, ty, index as u32),
            None => whole.index(&self.value(index)),
        }
    }

    fn call(&mut self, function: &str, args: &[Value]) -> Expression {
        let arguments: Vec<Expression> = args.iter().map(|&arg| self.value(arg)).collect();
        Expression::call(function, &arguments)
    }
}
