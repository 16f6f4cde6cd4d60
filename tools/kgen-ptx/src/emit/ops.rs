//! Sends each op to the code that spells it.

use kiln_ir::{InstId, Op, Scalar, Type, TypeKind, Value};
use smallvec::{SmallVec, smallvec};

use super::values::has_paired_halves;
use super::{Emitter, Operands};
use crate::code::Class::{B16, B32, Pred};
use crate::code::{Operand, compute};

impl Emitter<'_, '_> {
    /// Any op but a load or a store of memory.
    pub(super) fn op(&mut self, id: InstId) {
        let inst = &self.body[id];
        let (op, args) = (inst.op().expect("an op"), &inst.args[..]);
        let ty = inst.result().map_or(Type::BOOL, |result| self.body[result].ty);
        // Pointers and handles are worked out where they are used.
        if matches!(op, Op::Member(_) | Op::Index | Op::Load) {
            return;
        }
        self.locate(inst.span);
        let operands = match op {
            Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::ExtractDynamic | Op::Swizzle(_) => {
                self.rearrange(op, args, ty)
            }
            Op::Select => self.select_values(args),
            Op::Call(callee) => self.call(callee, args),
            Op::Var => {
                let stored = self.pointee(inst.results[0].into());
                smallvec![self.new_variable(stored, args.first().copied()).base]
            }
            Op::ArrayLength => smallvec![self.array_length(args[0])],
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Atomic(op, ordering) => self.atomic(inst, op, ordering).into_iter().collect(),
            Op::Texture(op) => self.texture(inst, op),
            Op::Barrier(_)
            | Op::CopyAsync(_)
            | Op::CopyCommit
            | Op::CopyWait(_)
            | Op::CoopStore(_)
            | Op::Print(_) => {
                return self.effect(op, args);
            }
            _ if let TypeKind::CoopMatrix(matrix) = self.module.types.kind(ty) => {
                self.matrix_op(op, args, matrix)
            }
            Op::Splat => self.rearrange(op, args, ty),
            Op::Bitcast => self.bitcast(args[0], ty),
            _ if op.effects().convergent => self.subgroup_op(op, args),
            _ => self.lanewise(id, op, args, ty),
        };
        if let Some(result) = inst.result() {
            self.values[result] = operands;
        }
    }

    fn effect(&mut self, op: Op, args: &[Value]) {
        match op {
            Op::Barrier(barrier) => self.barrier(barrier),
            Op::Print(format) => self.print(format, args),
            Op::CoopStore(order) => self.store_matrix(args, order),
            _ => self.asynchronous_copy(op, args),
        }
    }

    fn lanewise(&mut self, id: InstId, op: Op, args: &[Value], ty: Type) -> Operands {
        let scalar_of = |ty: Type| ty.scalar().expect("ops on other types have been expanded");
        let scalar = scalar_of(self.type_of(args[0]));
        let mut operands = SmallVec::<[Operands; 3]>::new();
        let op = match self.as_multiply_add(op, args, scalar) {
            Some(fused) => {
                operands = fused.into();
                Op::Fma
            }
            None => {
                args.iter().for_each(|&arg| operands.push(self.operands(arg)));
                op
            }
        };
        let op = if self.is_on_naturals(id, op, scalar) { (op, unsigned(scalar)) } else { (op, scalar) };
        let is_paired =
            has_paired_halves(ty) && matches!(op.0, Op::Add | Op::Sub | Op::Mul | Op::Fma | Op::Neg);
        if is_paired {
            operands = operands.iter().map(|halves| self.regroup(halves, B32)).collect();
        }
        let (mut results, mut lanes) = (Operands::new(), Operands::new());
        for lane in 0..operands[0].len() {
            lanes.clear();
            // A scalar serves every lane.
            operands.iter().for_each(|operand| lanes.push(*operand.get(lane).unwrap_or(&operand[0])));
            results.push(match op {
                (Op::Convert, from) => self.convert(lanes[0], from, scalar_of(ty)),
                (op, scalar) => self.scalar_op(op, scalar, &lanes),
            });
        }
        if is_paired { self.regroup(&results, B16) } else { results }
    }

    /// Whether this is a signed division that may be done as the cheaper unsigned one.
    fn is_on_naturals(&self, id: InstId, op: Op, scalar: Scalar) -> bool {
        let is_natural = |operand| {
            self.addresses.forms.ranges.of_operand(self.module, self.body, id, operand).is_non_negative()
        };
        matches!(op, Op::Div | Op::Rem) && scalar.is_signed() && is_natural(0) && is_natural(1)
    }

    /// An op whose first operand is a `scalar`.
    pub(super) fn scalar_op(&mut self, op: Op, scalar: Scalar, args: &[Operand]) -> Operand {
        let comparison = match op {
            Op::Eq => "eq",
            Op::Ne if scalar.is_float() => "neu",
            Op::Ne => "ne",
            Op::Lt => "lt",
            Op::Le => "le",
            Op::Gt => "gt",
            Op::Ge => "ge",
            _ => "",
        };
        match (scalar, args) {
            (Scalar::Bool, _) => self.logic(op, args),
            (_, &[x, y]) if !comparison.is_empty() => {
                compute!(self, Pred, "setp.{comparison}.{} {x}, {y}", type_name(scalar))
            }
            _ if scalar.is_float() => self.float_op(op, scalar, args),
            _ => self.integer_op(op, scalar, args),
        }
    }

    fn logic(&mut self, op: Op, args: &[Operand]) -> Operand {
        match (op, args) {
            (Op::And, &[x, y]) => compute!(self, Pred, "and.pred {x}, {y}"),
            (Op::Or, &[x, y]) => compute!(self, Pred, "or.pred {x}, {y}"),
            (Op::Xor | Op::Ne, &[x, y]) => compute!(self, Pred, "xor.pred {x}, {y}"),
            (Op::Not, &[x]) => compute!(self, Pred, "not.pred {x}"),
            (Op::Eq, _) => {
                let differ = self.logic(Op::Ne, args);
                self.logic(Op::Not, &[differ])
            }
            _ => unreachable!("`{}` of bools has been expanded", op.name()),
        }
    }
}

/// A numeric scalar as PTX spells it.
pub fn type_name(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I32 => "s32",
        Scalar::I64 => "s64",
        _ => scalar.name(),
    }
}

pub fn unsigned(scalar: Scalar) -> Scalar {
    if scalar.bytes() == 8 { Scalar::U64 } else { Scalar::U32 }
}
