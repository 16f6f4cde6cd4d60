//! The choice of writer for each op, and what an instruction's flags become.

use kiln_ir::{Diagnostic, Flags, Inst, Op as IrOp, Type};
use rspirv::spirv::{Capability, CooperativeMatrixReduce as Reduce, Decoration, Op};

use super::Writer;
use super::assembly::{Id, operands};

impl Writer<'_> {
    pub(super) fn write_op(&mut self, op: IrOp, inst: &Inst) {
        let earlier = self.out.last_id();
        let (Some(id), Some(result)) = (self.dispatch(op, inst), inst.result()) else { return };
        self.define(result, id);
        // A conversion may hand its operand on, and a length may be a constant: neither is this op's to decorate.
        if inst.flags.is_empty() || id <= earlier || op == IrOp::ArrayLength {
            return;
        }
        // `narrow_float` has seen to a conversion between floats, and no other can be fused.
        let flags = if op == IrOp::Convert { inst.flags.without(Flags::PRECISE) } else { inst.flags };
        self.decorate_result(id, flags);
    }

    pub(super) fn decorate_result(&mut self, id: Id, flags: Flags) {
        let is_precise = flags.contains(Flags::PRECISE);
        if self.env.is_opencl() {
            // It has no decorations for these: a whole kernel forbids contraction, and precision is never relaxed.
            let func = self.func();
            self.functions[func].is_precise |= is_precise;
            return;
        }
        if is_precise {
            self.out.decorate(id, Decoration::NoContraction, &[]);
        }
        if flags.contains(Flags::RELAXED_PRECISION) {
            self.out.decorate(id, Decoration::RelaxedPrecision, &[]);
        }
    }

    /// Gives the id of the result, if it has one. Pointers and handles get theirs where they are used.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn dispatch(&mut self, op: IrOp, inst: &Inst) -> Option<Id> {
        use IrOp::*;
        let args = &inst.args[..];
        let ty = inst.result().map_or(Type::BOOL, |result| self.body[result].ty);
        Some(match op {
            Dereference(_) | Member(_) | Index => return None,
            IsHelper => self.write_is_helper(),
            Interpolate(interpolant, point) => self.write_interpolation(interpolant, point, args, ty),
            PlaneDistance(planes, index) => self.write_plane_distance(planes, index),
            Clock(scope) => self.write_clock(scope, ty),
            Load if self.module.types.contents(ty).handles => return None,
            Var if inst.is_unset_variable() => self.write_unset_var(ty),
            Var => self.write_var(ty, args.first().copied()),
            Load => self.write_load(args[0], ty),
            Store => {
                self.write_store(args[0], args[1]);
                return None;
            }
            ArrayLength => self.write_array_length(args[0]),
            Atomic(op, ordering) => self.write_atomic(op, ordering, args)?,
            Barrier(barrier) => {
                self.write_barrier(barrier);
                return None;
            }
            CoopLoad(order) => self.write_coop_load(order, args, ty),
            CoopStore(order) => {
                self.write_coop_store(order, args);
                return None;
            }
            CoopMultiplyAdd => self.write_coop_product(args, ty),
            CoopLength => self.write_coop_length(args[0]),
            CoopExtract => self.write_coop_extract(args, ty),
            CoopInsert => self.write_coop_insert(args, ty),
            CoopLoadWindow(order, border) => self.write_window_load(order, border, args, ty),
            CoopStoreWindow(order) => {
                self.write_window_store(order, args);
                return None;
            }
            CoopMap(function) => self.write_coop_map(function, args, ty),
            CoopReduceRows(function) => self.write_coop_reduction(Reduce::ROW, function, args[0], ty),
            CoopReduceColumns(function) => self.write_coop_reduction(Reduce::COLUMN, function, args[0], ty),
            CoopReduceBlocks(function) => self.write_coop_reduction(Reduce::_2X2, function, args[0], ty),
            CoopTranspose => self.write_coop_transpose(args[0], ty),
            Convert if self.module.types.as_coop_matrix(ty).is_some() => {
                self.write_coop_conversion(args[0], ty)
            }
            Builtin(builtin) => self.write_builtin(builtin),
            Call(callee) => self.write_call(callee, args),
            Texture(op) => self.write_texture(op, args, ty)?,
            Derivative(axis, precision) => self.write_derivative(axis, precision, args[0], ty),
            Demote => {
                self.out.require(Capability::DemoteToHelperInvocation);
                self.require_extension_before(6, "SPV_EXT_demote_to_helper_invocation");
                self.effect(Op::DemoteToHelperInvocation, Vec::new());
                return None;
            }
            Print(format) => {
                self.write_print(format, args);
                return None;
            }

            Convert => {
                let value = self.value(args[0]);
                self.convert(value, self.type_of(args[0]), ty)
            }
            Bitcast => {
                let value = self.value(args[0]);
                self.bitcast(value, self.type_of(args[0]), ty)
            }
            Splat => {
                let mut lane = self.value(args[0]);
                if let Some(matrix) = self.module.types.as_coop_matrix(ty) {
                    lane = self.coop_element(lane, matrix.scalar);
                }
                let lanes = vec![lane; ty.lanes().into()];
                self.op(Op::CompositeConstruct, ty, &lanes)
            }
            Extract(index) => {
                let whole = self.value(args[0]);
                self.extract(whole, index, ty)
            }
            Insert(index) => {
                let ids = self.values(args);
                self.op_with(Op::CompositeInsert, ty, operands![ids[1], ids[0], index])
            }
            Swizzle(swizzle) => {
                let vector = self.value(args[0]);
                self.shuffle(vector, swizzle.lanes(), ty)
            }
            ExtractDynamic => self.write_extract_dynamic(args[0], args[1], ty),
            Div => self.write_division(args, ty, inst.flags),
            MatMul => self.write_matrix_product(args, ty),
            MulHigh if !self.env.is_opencl() => self.write_multiply_high(args, ty),
            Dot4I8Packed | Dot4U8Packed | Dot4I8U8Packed => self.write_packed_dot(op, args, ty),

            Add
            | Sub
            | Mul
            | MulHigh
            | Rem
            | Neg
            | Abs
            | Sign
            | Min
            | Max
            | And
            | Or
            | Xor
            | Not
            | Shl
            | Shr
            | CountOnes
            | CountLeadingZeros
            | CountTrailingZeros
            | FirstLeadingBit
            | FirstTrailingBit
            | ReverseBits
            | ExtractBits
            | InsertBits
            | Eq
            | Ne
            | Lt
            | Le
            | Gt
            | Ge
            | Select
            | All
            | Any
            | Fma
            | Floor
            | Ceil
            | Trunc
            | Round
            | Fract
            | Saturate
            | Sqrt
            | Rsqrt
            | Exp
            | Exp2
            | Log
            | Log2
            | Pow
            | Sin
            | Cos
            | Tan
            | Asin
            | Acos
            | Atan
            | Atan2
            | Sinh
            | Cosh
            | Tanh
            | Asinh
            | Acosh
            | Atanh
            | Radians
            | Degrees
            | Mix
            | Step
            | Ldexp
            | QuantizeToF16
            | Dot
            | Length
            | Distance
            | Normalize
            | Cross
            | Reflect
            | Refract
            | FaceForward
            | MatScale
            | Transpose
            | Determinant
            | Inverse
            | Pack4x8Snorm
            | Pack4x8Unorm
            | Pack2x16Snorm
            | Pack2x16Unorm
            | Pack2x16Float
            | Unpack4x8Snorm
            | Unpack4x8Unorm
            | Unpack2x16Snorm
            | Unpack2x16Unorm
            | Unpack2x16Float
            | Construct
            | SubgroupElect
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
            | SubgroupShuffleDown
            | QuadBroadcast
            | QuadSwapX
            | QuadSwapY
            | QuadSwapDiagonal => self.write_spelled(op, args, ty, inst.flags),

            // Removed by `expand_ops`.
            Mod | Clamp | IsNan | IsInf | SmoothStep | FrexpFraction | FrexpExponent | Pack4xI8
            | Pack4xU8 | Unpack4xI8 | Unpack4xU8 | WorkgroupUniformLoad => self.not_lowered(op),
            // Removed by `lower_async_copies`, `lower_print` and `lower_pipes`.
            LoadWide | StoreWide | CopyAsync(_) | CopyCommit | CopyWait(_) | Assert(_) | PipeWrite(_)
            | PipeRead(_) | PipeTryWrite(_) | PipeTryRead(_) => self.not_lowered(op),
            Warp(_) | kiln_ir::gradient_op!() => self.not_lowered(op),
        })
    }

    /// Makes the output an error, and gives an id to go on with.
    pub(super) fn not_lowered(&mut self, op: IrOp) -> Id {
        self.out.fail(|| Diagnostic::bug(format!("`{}` was not lowered for SPIR-V", op.name())));
        Id::default()
    }
}
