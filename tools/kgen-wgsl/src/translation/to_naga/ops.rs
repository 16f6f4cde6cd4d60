//! naga's form of each op. The match is exhaustive, so a new op does not compile until it has one.

use kiln_ir::{
    AtomicOp, Axis, Barrier, Builtin, Combiner, Local, Op, Precision, Scalar, Scan, Scope, Space, Type, Value,
};
use naga::{
    AtomicFunction, BinaryOperator, Block, CollectiveOperation, DerivativeAxis, DerivativeControl, Direction,
    Expression, GatherMode, Handle, MathFunction, RelationalFunction, Statement, SubgroupOperation,
    SwizzleComponent, UnaryOperator,
};

use super::function::FunctionBuilder;
use super::types::{scalar, vector_size};
use crate::Language;

impl FunctionBuilder<'_, '_> {
    /// Appends an op, and gives its value if it has one yet.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn op(&mut self, op: Op, args: &[Value], result: Option<Local>) -> Option<Handle<Expression>> {
        use {BinaryOperator as B, MathFunction as M};
        let ty = result.map_or(Type::BOOL, |result| self.body[result].ty);
        let expression = match op {
            Op::Add => self.binary(B::Add, args),
            Op::Sub => self.binary(B::Subtract, args),
            Op::Mul | Op::MatMul | Op::MatScale => self.binary(B::Multiply, args),
            Op::Div => self.binary(B::Divide, args),
            Op::Rem => self.binary(B::Modulo, args),
            // Whatever has an effect has been evaluated, so nothing is skipped.
            Op::And => self.binary(if ty == Type::BOOL { B::LogicalAnd } else { B::And }, args),
            Op::Or => self.binary(if ty == Type::BOOL { B::LogicalOr } else { B::InclusiveOr }, args),
            Op::Xor => self.binary(B::ExclusiveOr, args),
            Op::Shl => self.binary(B::ShiftLeft, args),
            Op::Shr => self.binary(B::ShiftRight, args),
            Op::Eq => self.binary(B::Equal, args),
            // Drivers make `!=` false for NaN.
            Op::Ne if self.type_of(args[0]).scalar().is_some_and(Scalar::is_float) => {
                let equal = self.binary(B::Equal, args);
                Expression::Unary { op: UnaryOperator::LogicalNot, expr: self.append(equal) }
            }
            Op::Ne => self.binary(B::NotEqual, args),
            Op::Lt => self.binary(B::Less, args),
            Op::Le => self.binary(B::LessEqual, args),
            Op::Gt => self.binary(B::Greater, args),
            Op::Ge => self.binary(B::GreaterEqual, args),
            Op::Neg => self.unary(UnaryOperator::Negate, args),
            Op::Not if ty.scalar() == Some(Scalar::Bool) => self.unary(UnaryOperator::LogicalNot, args),
            Op::Not => self.unary(UnaryOperator::BitwiseNot, args),
            Op::Select => {
                // One `bool` may choose between two vectors, which HLSL 2021 takes too.
                let condition = match self.body.def_op(args[0]) {
                    Some((Op::Splat, &[lane])) => lane,
                    _ => args[0],
                };
                let [condition, accept, reject] = [condition, args[1], args[2]].map(|arg| self.value(arg));
                Expression::Select { condition, accept, reject }
            }
            Op::All | Op::Any if !self.type_of(args[0]).is_vector() => return Some(self.value(args[0])),
            Op::All => Expression::Relational { fun: RelationalFunction::All, argument: self.value(args[0]) },
            Op::Any => Expression::Relational { fun: RelationalFunction::Any, argument: self.value(args[0]) },

            Op::Abs => self.math(M::Abs, args),
            Op::Sign => self.math(M::Sign, args),
            Op::Min => self.math(M::Min, args),
            Op::Max => self.math(M::Max, args),
            Op::Clamp => self.math(M::Clamp, args),
            Op::CountLeadingZeros => self.math(M::CountLeadingZeros, args),
            Op::CountTrailingZeros => self.math(M::CountTrailingZeros, args),
            Op::FirstLeadingBit => self.math(M::FirstLeadingBit, args),
            Op::FirstTrailingBit => self.math(M::FirstTrailingBit, args),
            Op::ReverseBits => self.math(M::ReverseBits, args),
            Op::ExtractBits => self.math(M::ExtractBits, args),
            Op::InsertBits => self.math(M::InsertBits, args),
            Op::CountOnes => self.math(M::CountOneBits, args),
            Op::Fma => self.math(M::Fma, args),
            Op::Floor => self.math(M::Floor, args),
            Op::Ceil => self.math(M::Ceil, args),
            Op::Trunc => self.math(M::Trunc, args),
            Op::Round => self.math(M::Round, args),
            Op::Fract => self.math(M::Fract, args),
            Op::Saturate => self.math(M::Saturate, args),
            Op::Sqrt => self.math(M::Sqrt, args),
            Op::Rsqrt => self.math(M::InverseSqrt, args),
            Op::Exp => self.math(M::Exp, args),
            Op::Exp2 => self.math(M::Exp2, args),
            Op::Log => self.math(M::Log, args),
            Op::Log2 => self.math(M::Log2, args),
            Op::Pow => self.math(M::Pow, args),
            Op::Sin => self.math(M::Sin, args),
            Op::Cos => self.math(M::Cos, args),
            Op::Tan => self.math(M::Tan, args),
            Op::Asin => self.math(M::Asin, args),
            Op::Acos => self.math(M::Acos, args),
            Op::Atan => self.math(M::Atan, args),
            Op::Atan2 => self.math(M::Atan2, args),
            Op::Sinh => self.math(M::Sinh, args),
            Op::Cosh => self.math(M::Cosh, args),
            Op::Tanh => self.math(M::Tanh, args),
            Op::Asinh => self.math(M::Asinh, args),
            Op::Acosh => self.math(M::Acosh, args),
            Op::Atanh => self.math(M::Atanh, args),
            Op::Radians => self.math(M::Radians, args),
            Op::Degrees => self.math(M::Degrees, args),
            Op::Mix => self.math(M::Mix, args),
            Op::Step => self.math(M::Step, args),
            Op::SmoothStep => self.math(M::SmoothStep, args),
            Op::Ldexp => self.math(M::Ldexp, args),
            Op::QuantizeToF16 => self.math(M::QuantizeToF16, args),
            Op::Dot => self.math(M::Dot, args),
            Op::Length => self.math(M::Length, args),
            Op::Distance => self.math(M::Distance, args),
            Op::Normalize => self.math(M::Normalize, args),
            Op::Cross => self.math(M::Cross, args),
            Op::Reflect => self.math(M::Reflect, args),
            Op::Refract => self.math(M::Refract, args),
            Op::FaceForward => self.math(M::FaceForward, args),
            Op::Transpose => self.math(M::Transpose, args),
            Op::Determinant => self.math(M::Determinant, args),
            Op::Pack4x8Snorm => self.math(M::Pack4x8snorm, args),
            Op::Pack4x8Unorm => self.math(M::Pack4x8unorm, args),
            Op::Pack2x16Snorm => self.math(M::Pack2x16snorm, args),
            Op::Pack2x16Unorm => self.math(M::Pack2x16unorm, args),
            Op::Pack2x16Float => self.math(M::Pack2x16float, args),
            Op::Pack4xI8 => self.math(M::Pack4xI8, args),
            Op::Pack4xU8 => self.math(M::Pack4xU8, args),
            Op::Unpack4x8Snorm => self.math(M::Unpack4x8snorm, args),
            Op::Unpack4x8Unorm => self.math(M::Unpack4x8unorm, args),
            Op::Unpack2x16Snorm => self.math(M::Unpack2x16snorm, args),
            Op::Unpack2x16Unorm => self.math(M::Unpack2x16unorm, args),
            Op::Unpack2x16Float => self.math(M::Unpack2x16float, args),
            Op::Unpack4xI8 => self.math(M::Unpack4xI8, args),
            Op::Unpack4xU8 => self.math(M::Unpack4xU8, args),
            Op::Dot4I8Packed => self.math(M::Dot4I8Packed, args),
            Op::Dot4U8Packed => self.math(M::Dot4U8Packed, args),

            Op::Convert => {
                Expression::As { expr: self.value(args[0]), target: scalar(ty.scalar().expect("a number")) }
            }
            Op::Bitcast => Expression::Bitcast { expr: self.value(args[0]), ty: self.outer.ty(ty) },
            Op::Construct if args.is_empty() => return Some(self.zero(ty)),
            Op::Construct => {
                let components = args.iter().map(|&arg| self.value(arg)).collect();
                Expression::Compose { ty: self.outer.ty(ty), components }
            }
            Op::Splat => Expression::Splat { size: vector_size(ty.lanes()), value: self.value(args[0]) },
            Op::Swizzle(swizzle) => self.swizzle(args[0], swizzle.lanes()),
            Op::Extract(index) | Op::Member(index) => {
                Expression::AccessIndex { base: self.value(args[0]), index }
            }
            Op::ExtractDynamic => match self.table_pointer(args[0]) {
                Some(table) => return self.look_up(table, args, result?),
                None => {
                    let base = self.value(args[0]);
                    self.element(base, args)
                }
            },

            Op::Var => return Some(self.declare(result?, args.first().copied())),
            Op::Index => {
                let base = self.value(args[0]);
                self.element(base, args)
            }
            Op::ArrayLength => Expression::ArrayLength(self.value(args[0])),
            // naga has no pointer to a texture or a sampler.
            Op::Load if matches!(self.type_of(args[0]).as_pointer(), Some((Space::Handle, _))) => {
                return Some(self.value(args[0]));
            }
            Op::Load | Op::Atomic(AtomicOp::Load, _) => Expression::Load { pointer: self.value(args[0]) },
            Op::Store | Op::Atomic(AtomicOp::Store, _) => {
                let (pointer, value) = (self.value(args[0]), self.value(args[1]));
                self.push(Statement::Store { pointer, value });
                return None;
            }
            Op::Atomic(AtomicOp::CompareExchange, _) => self.compare_exchange(args, ty),
            Op::Atomic(op, _) => return self.atomic(op, args, ty),
            Op::Barrier(barrier) => {
                self.push(Statement::ControlBarrier(barrier_flags(barrier)));
                return None;
            }
            Op::Builtin(builtin) => return Some(self.builtin(builtin)),
            Op::Call(callee) => {
                let function = self.outer.functions[&callee];
                let arguments = args.iter().map(|&arg| self.value(arg)).collect();
                let result = result.map(|_| self.append_result(Expression::CallResult(function)));
                self.push(Statement::Call { function, arguments, result });
                return result;
            }
            Op::Texture(op) => self.texture(op, args)?,
            Op::Derivative(axis, precision) => derivative(axis, precision, self.value(args[0])),
            Op::Dereference(_)
            | Op::IsHelper
            | Op::Interpolate(..)
            | Op::PlaneDistance(..)
            | Op::Clock(_) => unreachable!("lowered or refused"),
            Op::Demote => {
                self.push(Statement::Kill);
                return None;
            }

            Op::SubgroupBallot => {
                let predicate = Some(self.value(args[0]));
                let result = self.append_result(Expression::SubgroupBallotResult);
                self.push(Statement::SubgroupBallot { result, predicate });
                return Some(result);
            }
            Op::SubgroupAll => return self.combine(SubgroupOperation::All, Scan::All, args),
            Op::SubgroupAny => return self.combine(SubgroupOperation::Any, Scan::All, args),
            Op::SubgroupCombine(combiner, scan) => return self.combine(combination(combiner), scan, args),
            Op::SubgroupBroadcastFirst => return self.gather(args, |_| GatherMode::BroadcastFirst),
            Op::SubgroupBroadcast => return self.gather(args, GatherMode::Broadcast),
            Op::SubgroupShuffle => return self.gather(args, GatherMode::Shuffle),
            Op::SubgroupShuffleXor => return self.gather(args, GatherMode::ShuffleXor),
            Op::SubgroupShuffleUp => return self.gather(args, GatherMode::ShuffleUp),
            Op::SubgroupShuffleDown => return self.gather(args, GatherMode::ShuffleDown),
            Op::QuadBroadcast => return self.gather(args, GatherMode::QuadBroadcast),
            Op::QuadSwapX => return self.gather(args, |_| GatherMode::QuadSwap(Direction::X)),
            Op::QuadSwapY => return self.gather(args, |_| GatherMode::QuadSwap(Direction::Y)),
            Op::QuadSwapDiagonal => return self.gather(args, |_| GatherMode::QuadSwap(Direction::Diagonal)),

            Op::MulHigh | Op::Mod | Op::Inverse | Op::IsNan | Op::IsInf | Op::Insert(_) => lowered(op),
            Op::FrexpFraction | Op::FrexpExponent | Op::WorkgroupUniformLoad | Op::SubgroupElect => {
                lowered(op)
            }
            Op::LoadWide | Op::StoreWide | Op::CopyAsync(_) | Op::CopyCommit | Op::CopyWait(_) => lowered(op),
            Op::Dot4I8U8Packed
            | Op::SubgroupCombineCluster(_)
            | Op::CoopLength
            | Op::CoopExtract
            | Op::CoopInsert => lowered(op),
            kiln_ir::extended_matrix_op!() | kiln_ir::gradient_op!() | Op::Warp(_) => lowered(op),
            Op::CoopLoad(_) | Op::CoopStore(_) | Op::CoopMultiplyAdd | Op::Print(_) | Op::Assert(_) => {
                lowered(op)
            }
            Op::PipeWrite(_) | Op::PipeRead(_) | Op::PipeTryWrite(_) | Op::PipeTryRead(_) => lowered(op),
        };
        Some(self.append(expression))
    }

    fn unary(&mut self, op: UnaryOperator, args: &[Value]) -> Expression {
        Expression::Unary { op, expr: self.value(args[0]) }
    }

    fn binary(&mut self, op: BinaryOperator, args: &[Value]) -> Expression {
        Expression::Binary { op, left: self.value(args[0]), right: self.value(args[1]) }
    }

    fn math(&mut self, fun: MathFunction, args: &[Value]) -> Expression {
        let arg = self.value(args[0]);
        let [arg1, arg2, arg3] = [1, 2, 3].map(|index| args.get(index).map(|&arg| self.value(arg)));
        Expression::Math { fun, arg, arg1, arg2, arg3 }
    }

    fn swizzle(&mut self, vector: Value, lanes: &[u8]) -> Expression {
        let vector = self.value(vector);
        if let &[lane] = lanes {
            return Expression::AccessIndex { base: vector, index: lane.into() };
        }
        let component = |index| SwizzleComponent::XYZW[usize::from(*lanes.get(index).unwrap_or(&0))];
        Expression::Swizzle {
            size: vector_size(lanes.len() as u8),
            vector,
            pattern: std::array::from_fn(component),
        }
    }

    /// The element of `base`, which stands for the first of `args`, at the second.
    fn element(&mut self, base: Handle<Expression>, args: &[Value]) -> Expression {
        let whole = self.type_of(args[0]);
        let element = self.module.types.element(whole.as_pointer().map_or(whole, |(_, pointee)| pointee));
        let stride = element.map_or(1, |(_, stride)| u64::from(stride));
        // naga works out the offset of a constant index in 32 bits.
        match self.module.as_bits(args[1]).filter(|index| index * stride <= u32::MAX.into()) {
            Some(index) => Expression::AccessIndex { base, index: index as u32 },
            None => Expression::Access { base, index: self.value(args[1]) },
        }
    }

    /// A pointer to `value`, if it is a table or a row of one.
    fn table_pointer(&mut self, value: Value) -> Option<Handle<Expression>> {
        if let Value::Local(local) = value {
            return self.rows[local];
        }
        let table = self.outer.table(value.as_const()?)?;
        Some(self.append(Expression::GlobalVariable(table)))
    }

    fn look_up(
        &mut self,
        table: Handle<Expression>,
        args: &[Value],
        result: Local,
    ) -> Option<Handle<Expression>> {
        let element = self.element(table, args);
        let pointer = self.append(element);
        if !self.body[result].ty.is_builtin() {
            self.rows[result] = Some(pointer);
            return None;
        }
        Some(self.append(Expression::Load { pointer }))
    }

    /// naga declares every variable at the top of its function.
    fn declare(&mut self, variable: Local, initial: Option<Value>) -> Handle<Expression> {
        let local = &self.body[variable];
        let (_, ty) = local.ty.as_pointer().expect("a pointer");
        let pointer = self.variable(local.name.as_deref().unwrap_or("t"), ty);
        let value = match initial {
            Some(value) if self.is_in_loop() || !self.module.is_zero(value) => self.value(value),
            None if self.is_in_loop() => self.zero(ty),
            _ => return pointer,
        };
        self.push(Statement::Store { pointer, value });
        pointer
    }

    fn builtin(&mut self, builtin: Builtin) -> Handle<Expression> {
        if let Some(&argument) = self.builtins.get(&builtin) {
            return argument;
        }
        let pointer = self.builtin_variable(builtin);
        self.append(Expression::Load { pointer })
    }

    fn atomic(&mut self, op: AtomicOp, args: &[Value], ty: Type) -> Option<Handle<Expression>> {
        let (pointer, value) = (self.value(args[0]), self.value(args[1]));
        // Metal's 64-bit atomics give nothing, and so a use of one is refused.
        let has_result = self.outer.source.language != Language::Msl || ty != Type::U64;
        let result = Expression::AtomicResult { ty: self.outer.ty(ty), comparison: false };
        let result = has_result.then(|| self.append_result(result));
        self.push(Statement::Atomic { pointer, fun: atomic_function(op), value, result });
        result
    }

    /// Metal's compare-exchange may fail although the values match; ours tries again.
    fn compare_exchange(&mut self, args: &[Value], ty: Type) -> Expression {
        let [pointer, expected, value] = [0, 1, 2].map(|index| self.value(args[index]));
        let own = scalar(ty.as_scalar().expect("an integer"));
        let outcome = self
            .outer
            .naga
            .generate_predeclared_type(naga::PredeclaredType::AtomicCompareExchangeWeakResult(own));
        let attempt = |this: &mut Self| {
            let result = this.append_result(Expression::AtomicResult { ty: outcome, comparison: true });
            let fun = AtomicFunction::Exchange { compare: Some(expected) };
            this.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
            [0, 1].map(|index| Expression::AccessIndex { base: result, index })
        };
        if self.outer.source.language == Language::Hlsl {
            let [found, _] = attempt(self);
            return found;
        }
        let old = self.variable("old", ty);
        let body = self.block(1, |this| {
            let [found, exchanged] = attempt(this).map(|member| this.append(member));
            this.push(Statement::Store { pointer: old, value: found });
            let differs = this.append(Expression::Binary {
                op: BinaryOperator::NotEqual,
                left: found,
                right: expected,
            });
            let is_done = this.append(Expression::Binary {
                op: BinaryOperator::LogicalOr,
                left: exchanged,
                right: differs,
            });
            this.break_if(is_done);
        });
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
        Expression::Load { pointer: old }
    }

    fn combine(&mut self, op: SubgroupOperation, scan: Scan, args: &[Value]) -> Option<Handle<Expression>> {
        let collective_op = match scan {
            Scan::All => CollectiveOperation::Reduce,
            Scan::Inclusive => CollectiveOperation::InclusiveScan,
            Scan::Exclusive => CollectiveOperation::ExclusiveScan,
        };
        let argument = self.value(args[0]);
        let result = self.subgroup_result(args[0]);
        self.push(Statement::SubgroupCollectiveOperation { op, collective_op, argument, result });
        Some(result)
    }

    /// `mode` is given the last operand, which is the lane if the op takes one.
    fn gather(
        &mut self,
        args: &[Value],
        mode: fn(Handle<Expression>) -> GatherMode,
    ) -> Option<Handle<Expression>> {
        let argument = self.value(args[0]);
        let lane = args.get(1).map_or(argument, |&lane| self.value(lane));
        let result = self.subgroup_result(args[0]);
        self.push(Statement::SubgroupGather { mode: mode(lane), argument, result });
        Some(result)
    }

    fn subgroup_result(&mut self, operand: Value) -> Handle<Expression> {
        let ty = self.outer.ty(self.type_of(operand));
        self.append_result(Expression::SubgroupOperationResult { ty })
    }
}

fn lowered(op: Op) -> ! {
    unreachable!("a pass removes or refuses `{op:?}`")
}

pub fn atomic_function(op: AtomicOp) -> AtomicFunction {
    match op {
        AtomicOp::Add => AtomicFunction::Add,
        AtomicOp::Sub => AtomicFunction::Subtract,
        AtomicOp::Min => AtomicFunction::Min,
        AtomicOp::Max => AtomicFunction::Max,
        AtomicOp::And => AtomicFunction::And,
        AtomicOp::Or => AtomicFunction::InclusiveOr,
        AtomicOp::Xor => AtomicFunction::ExclusiveOr,
        AtomicOp::Exchange => AtomicFunction::Exchange { compare: None },
        AtomicOp::Load | AtomicOp::Store | AtomicOp::CompareExchange => {
            unreachable!("these have other forms")
        }
    }
}

fn combination(combiner: Combiner) -> SubgroupOperation {
    match combiner {
        Combiner::Add => SubgroupOperation::Add,
        Combiner::Mul => SubgroupOperation::Mul,
        Combiner::Min => SubgroupOperation::Min,
        Combiner::Max => SubgroupOperation::Max,
        Combiner::And => SubgroupOperation::And,
        Combiner::Or => SubgroupOperation::Or,
        Combiner::Xor => SubgroupOperation::Xor,
    }
}

fn derivative(axis: Axis, precision: Precision, expr: Handle<Expression>) -> Expression {
    let axis = match axis {
        Axis::X => DerivativeAxis::X,
        Axis::Y => DerivativeAxis::Y,
        Axis::Width => DerivativeAxis::Width,
    };
    let ctrl = match precision {
        Precision::Any => DerivativeControl::None,
        Precision::Coarse => DerivativeControl::Coarse,
        Precision::Fine => DerivativeControl::Fine,
    };
    Expression::Derivative { axis, ctrl, expr }
}

fn barrier_flags(barrier: Barrier) -> naga::Barrier {
    if barrier.scope != Scope::Workgroup {
        return naga::Barrier::SUB_GROUP;
    }
    let only_waits = !barrier.storage && !barrier.textures;
    let mut flags = naga::Barrier::empty();
    flags.set(naga::Barrier::STORAGE, barrier.storage);
    flags.set(naga::Barrier::TEXTURE, barrier.textures);
    flags.set(naga::Barrier::WORK_GROUP, barrier.workgroup_memory || only_waits);
    flags
}
