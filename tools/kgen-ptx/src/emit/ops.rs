//! Sends each op to the code that spells it.

use kiln_ir::{Diagnostic, Effects, Flags, InstId, Op, Scalar, Type, TypeKind, Value};
use smallvec::smallvec;

use super::values::has_paired_halves;
use super::{Emitter, Operands};
use crate::code::Class::{B16, B32, Pred};
use crate::code::{Class, Operand, compute, emit};

impl Emitter<'_, '_> {
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn op(&mut self, id: InstId) {
        use Op::*;
        let inst = &self.body[id];
        let (op, args) = (inst.op().expect("an op"), &inst.args[..]);
        let ty = inst.result().map_or(Type::BOOL, |result| self.body[result].ty);
        // Pointers and handles are worked out where they are used.
        let is_reference = matches!(op, Member(_) | Index | Load) && !self.module.types.is_data(ty);
        let is_needless =
            op.effects() == Effects::PURE && !inst.result().is_some_and(|it| self.demand.has(it));
        if is_reference || is_needless {
            return;
        }
        self.locate(inst.span);
        self.flags = inst.flags;
        let operands = match op {
            Dereference(_) | Member(_) | Index => return,
            Clock(scope) => {
                let counter = if scope == kiln_ir::Scope::Device { "%globaltimer" } else { "%clock64" };
                let count = compute!(self, Class::B64, "mov.u64 {counter}");
                [false, true].map(|is_high| self.half_of(count, is_high)).into_iter().collect()
            }
            Load | Store | LoadWide | StoreWide | Atomic(..) => self.access(id, None),
            CoopExtract => self.matrix_element(args[0], args[1]),
            Add | Sub | Mul | MatScale | Convert | Splat | CoopLoad(_) | CoopMultiplyAdd | CoopInsert
                if let TypeKind::CoopMatrix(matrix) = self.module.types.kind(ty) =>
            {
                self.matrix_op(op, args, matrix)
            }
            Xor if let Some(result) = self.masked_xor(args) => smallvec![result],
            Add | Sub | Mul | MulHigh | Div | Rem | Neg | Abs | Min | Max | And | Or | Xor | Not | Shl
            | Shr | CountOnes | CountLeadingZeros | CountTrailingZeros | FirstLeadingBit
            | FirstTrailingBit | ReverseBits | Eq | Ne | Lt | Le | Gt | Ge | IsNan | IsInf | Fma | Floor
            | Ceil | Trunc | Round | Saturate | Sqrt | Rsqrt | Exp2 | Log2 | Sin | Cos | Dot4I8Packed
            | Dot4U8Packed | Dot4I8U8Packed | Convert => self.lanewise(op, args, ty),
            Construct | Splat | Extract(_) | Insert(_) | ExtractDynamic | Swizzle(_) => {
                self.rearrange(op, args, ty)
            }
            Bitcast => self.bitcast(args[0], ty),
            Select => self.select_values(args),
            Call(callee) => self.call(callee, args),
            Var if inst.is_unset_variable() => {
                let size = self.module.types.size(self.pointee(inst.results[0].into()));
                smallvec![self.local_memory(size).base]
            }
            Var => {
                let stored = self.pointee(inst.results[0].into());
                smallvec![self.new_variable(stored, args.first().copied()).base]
            }
            ArrayLength => smallvec![self.array_length(args[0])],
            Builtin(builtin) => self.builtin(builtin, inst.results[0]),
            Texture(op) => self.texture(inst, op),
            SubgroupElect
            | SubgroupAll
            | SubgroupAny
            | SubgroupBallot
            | SubgroupCombine(..)
            | SubgroupCombineCluster(_)
            | SubgroupBroadcastFirst
            | SubgroupBroadcast
            | SubgroupShuffle
            | SubgroupShuffleXor
            | SubgroupShuffleUp
            | SubgroupShuffleDown => self.subgroup_op(op, args),
            Warp(op) => self.warp_op(id, op, args),
            Barrier(barrier) => return self.barrier(barrier),
            Print(format) => return self.print(format, args),
            CoopStore(order) => return self.store_matrix(args, order),
            CopyAsync(count) => return self.start_copy(args[0], args[1], count, None),
            CopyCommit => return emit!(self, "cp.async.commit_group"),
            CopyWait(groups) => return emit!(self, "cp.async.wait_group {groups}"),

            // `choose_roots` refuses these.
            Derivative(..) | Demote | IsHelper | Interpolate(..) | PlaneDistance(..) => {
                self.unspellable_value(op, ty)
            }
            // `lower_print` and `lower_pipes` remove these.
            Assert(_) | PipeWrite(_) | PipeRead(_) | PipeTryWrite(_) | PipeTryRead(_) => {
                self.unspellable_value(op, ty)
            }
            // `expand_ops` removes these, and the matrix ops only give cooperative matrices.
            Mod | Sign | Clamp | ExtractBits | InsertBits | All | Any | Fract | Exp | Log | Pow | Tan
            | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees
            | Mix | Step | SmoothStep | Ldexp | FrexpFraction | FrexpExponent | QuantizeToF16 | Dot
            | Length | Distance | Normalize | Cross | Reflect | Refract | FaceForward | MatMul | MatScale
            | Transpose | Determinant | Inverse | Pack4x8Snorm | Pack4x8Unorm | Pack2x16Snorm
            | Pack2x16Unorm | Pack2x16Float | Pack4xI8 | Pack4xU8 | Unpack4x8Snorm | Unpack4x8Unorm
            | Unpack2x16Snorm | Unpack2x16Unorm | Unpack2x16Float | Unpack4xI8 | Unpack4xU8
            | WorkgroupUniformLoad | QuadBroadcast | QuadSwapX | QuadSwapY | QuadSwapDiagonal
            | CoopLoad(_) | CoopMultiplyAdd | CoopLength | CoopInsert => self.unspellable_value(op, ty),
            kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() => self.unspellable_value(op, ty),
        };
        self.flags = Flags::NONE;
        if let Some(result) = inst.result() {
            self.values[result] = operands;
        }
    }

    /// Notes that a pass should have removed `op`, and gives a register in its place, so that the rest can go on.
    pub(super) fn unspellable(&mut self, op: Op, scalar: Scalar) -> Operand {
        let message = format!("`{}` of {} has reached the PTX printer", op.name(), scalar.name());
        self.bug.get_or_insert(Diagnostic::bug(message).at(self.function.span));
        self.code.register(Class::of(scalar))
    }

    pub(super) fn unspellable_value(&mut self, op: Op, ty: Type) -> Operands {
        self.leaves(ty).iter().map(|leaf| self.unspellable(op, leaf.scalar)).collect()
    }

    fn lanewise(&mut self, op: Op, args: &[Value], ty: Type) -> Operands {
        let scalar_of = |ty: Type| ty.scalar().expect("ops on other types have been expanded");
        let scalar = scalar_of(self.type_of(args[0]));
        let mut all = [const { Operands::new_const() }; 3];
        all.iter_mut().zip(args).for_each(|(operand, &arg)| *operand = self.operands(arg));
        let operands = &mut all[..args.len()];
        let is_paired =
            has_paired_halves(ty) && matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Fma | Op::Neg);
        if is_paired {
            operands.iter_mut().for_each(|halves| *halves = self.regroup(halves, B32));
        }
        let (mut results, mut lanes) = (Operands::new(), Operands::new());
        for lane in 0..operands[0].len() {
            lanes.clear();
            // A scalar serves every lane.
            operands.iter().for_each(|operand| lanes.push(*operand.get(lane).unwrap_or(&operand[0])));
            results.push(match op {
                Op::Convert => self.convert(lanes[0], scalar, scalar_of(ty)),
                _ => self.scalar_op(op, scalar, &lanes),
            });
        }
        if is_paired { self.regroup(&results, B16) } else { results }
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
            _ => self.unspellable(op, Scalar::Bool),
        }
    }
}

/// A numeric scalar as PTX spells it.
pub fn type_name(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I8 => "s8",
        Scalar::I16 => "s16",
        Scalar::I32 => "s32",
        Scalar::I64 => "s64",
        _ => scalar.name(),
    }
}
