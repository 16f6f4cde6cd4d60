//! Expressions. naga's `Emit` statements say when each is evaluated, which is WGSL's order.

use kiln_ir::{AtomicOp, Axis, MatrixOrder, Op, Ordering, Precision, Scalar, Type, TypeKind, Value, Values};
use naga::{
    BinaryOperator, CooperativeData, DerivativeAxis, DerivativeControl, Expression, Handle, Literal,
    RelationalFunction, TypeInner, UnaryOperator,
};

use super::{Code, invalid, types, unsupported};
use crate::build::{Checked, Result};

impl Code<'_, '_, '_> {
    /// Evaluates an expression here and now, unless it is a constant that has been needed already.
    pub(super) fn emit(&mut self, handle: Handle<Expression>) -> Result<()> {
        if self.values[handle.index()].is_none() {
            self.move_to(self.expressions.get_span(handle));
            self.values[handle.index()] = Some(self.convert(handle)?);
        }
        Ok(())
    }

    /// The value of an expression that has been evaluated, or that no statement evaluates.
    #[inline]
    pub(super) fn value(&mut self, handle: Handle<Expression>) -> Result<Value> {
        match self.values[handle.index()] {
            Some(value) => Ok(value),
            None => self.first_value(handle),
        }
    }

    pub(super) fn all_values(&mut self, handles: &[Handle<Expression>]) -> Result<Values> {
        let mut values = Values::with_capacity(handles.len());
        for &handle in handles {
            values.push(self.value(handle)?);
        }
        Ok(values)
    }

    pub(super) fn ty(&mut self, handle: Handle<naga::Type>) -> Result<Type> {
        self.reader.ty(self.b.module, handle, self.b.span)
    }

    fn first_value(&mut self, handle: Handle<Expression>) -> Result<Value> {
        let span = self.b.span;
        self.move_to(self.expressions.get_span(handle));
        let value = self.convert(handle)?;
        self.b.span = span;
        // A texture is loaded again at each use, which may be in another region.
        if !matches!(self.expressions[handle], Expression::GlobalVariable(_)) {
            self.values[handle.index()] = Some(value);
        }
        Ok(value)
    }

    fn convert(&mut self, handle: Handle<Expression>) -> Result<Value> {
        let expressions = self.expressions;
        match expressions[handle] {
            Expression::Literal(literal) => self.literal(literal),
            Expression::Constant(constant) => self.reader.constants[constant.index()].clone(),
            Expression::Override(id) => Ok(self.reader.overrides[id.index()]),
            Expression::ZeroValue(ty) => match self.ty(ty)? {
                ty if self.b.module.types.is_data(ty) => Ok(self.b.zero(ty)),
                ty => Err(invalid(format!("{} has no zero", self.b.module.types.display(ty)), self.b.span)),
            },
            Expression::Compose { ty, ref components } => self.compose(ty, components),
            Expression::Access { base, index } => {
                self.check_index(index)?;
                let (base, index) = (self.value(base)?, self.value(index)?);
                let op = if self.b.type_of(base).is_pointer() { Op::Index } else { Op::ExtractDynamic };
                let part = self.b.apply(op, &[base, index])?;
                self.load_handle(part)
            }
            Expression::AccessIndex { base, index } => self.access(base, index),
            Expression::Splat { size, value } => {
                let value = self.value(value)?;
                Ok(self.b.spread(value, size.into()))
            }
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.value(vector)?;
                self.b.pick(vector, &pattern.map(|lane| lane as u8)[..size as usize])
            }
            Expression::FunctionArgument(index) => Ok(self.arguments[index as usize]),
            Expression::GlobalVariable(global) => {
                self.load_handle(self.reader.globals[global.index()].into())
            }
            Expression::LocalVariable(variable) => self.variable(variable),
            Expression::Load { pointer } => match self.short_circuit_result(pointer) {
                Some(result) => self.variable(result),
                None if self.is_atomic(pointer) => {
                    self.apply(Op::Atomic(AtomicOp::Load, Ordering::Relaxed), &[pointer])
                }
                None => self.apply(Op::Load, &[pointer]),
            },
            Expression::ImageSample { .. } => self.sample(&expressions[handle]),
            Expression::ImageLoad { image, coordinate, array_index, sample, level } => {
                self.fetch(image, coordinate, array_index, level.or(sample))
            }
            Expression::ImageQuery { image, query } => self.query(image, query),
            Expression::Unary { op, expr } => {
                self.apply(if op == UnaryOperator::Negate { Op::Neg } else { Op::Not }, &[expr])
            }
            Expression::Binary { op, left, right } => {
                self.check_right_operand(op, left, right)?;
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.binary(op, left, right)
            }
            Expression::Select { condition, accept, reject } => {
                self.apply(Op::Select, &[condition, accept, reject])
            }
            Expression::Derivative { axis, ctrl, expr } => self.apply(derivative(axis, ctrl), &[expr]),
            Expression::Relational { fun, argument } => self.apply(relation(fun), &[argument]),
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let mut operands = Values::new();
                for operand in [Some(arg), arg1, arg2, arg3].into_iter().flatten() {
                    operands.push(self.value(operand)?);
                }
                self.math(fun, operands)
            }
            Expression::As { expr, target } => {
                let value = self.value(expr)?;
                self.cast(value, types::scalar(target, self.b.span)?)
            }
            Expression::Bitcast { expr, ty } => {
                let (value, ty) = (self.value(expr)?, self.ty(ty)?);
                self.b.reinterpret(value, ty)
            }
            Expression::ArrayLength(array) => {
                let array = self.value(array)?;
                if !self.b.module.types.contents(self.b.type_of(array)).runtime_array {
                    return Err(invalid("`arrayLength` is for an array without a length", self.b.span));
                }
                self.b.apply(Op::ArrayLength, &[array])
            }
            Expression::CooperativeLoad { columns, rows, role, data } => {
                let place = self.coop_place(data)?;
                let scalar = self.b.pointee(place[0]).scalar().unwrap_or(Scalar::F32);
                let ty = self.b.module.types.intern(types::coop_matrix(scalar, columns, rows, role));
                self.b.make(Op::CoopLoad(order(data)), ty, &place)
            }
            Expression::CooperativeMultiplyAdd { a, b, c } => self.apply(Op::CoopMultiplyAdd, &[a, b, c]),
            Expression::CallResult(_)
            | Expression::AtomicResult { .. }
            | Expression::WorkGroupUniformLoadResult { .. }
            | Expression::SubgroupBallotResult
            | Expression::SubgroupOperationResult { .. } => {
                Err(invalid("this call gives no value", self.b.span))
            }
            Expression::RayQueryVertexPositions { .. }
            | Expression::RayQueryProceedResult
            | Expression::RayQueryGetIntersection { .. }
            | Expression::HitObjectQuery { .. } => Err(unsupported("ray queries", self.b.span)),
        }
    }

    fn apply(&mut self, op: Op, operands: &[Handle<Expression>]) -> Result<Value> {
        let operands = self.all_values(operands)?;
        self.b.apply(op, &operands)
    }

    fn literal(&mut self, literal: Literal) -> Result<Value> {
        let ty = types::scalar(literal.scalar(), self.b.span)?.ty();
        let bits = match literal {
            Literal::F64(number) => number.to_bits(),
            Literal::F32(number) => number.to_bits().into(),
            Literal::F16(number) => number.to_bits().into(),
            Literal::AbstractFloat(number) => (number as f32).to_bits().into(),
            Literal::U16(number) => number.into(),
            Literal::I16(number) => number as u64,
            Literal::U32(number) => number.into(),
            Literal::I32(number) => number as u64,
            Literal::U64(number) => number,
            Literal::I64(number) | Literal::AbstractInt(number) => number as u64,
            Literal::Bool(truth) => truth.into(),
        };
        Ok(self.b.bits(ty, bits))
    }

    fn compose(&mut self, ty: Handle<naga::Type>, components: &[Handle<Expression>]) -> Result<Value> {
        let (ty, mut parts) = (self.ty(ty)?, self.all_values(components)?);
        if self.b.module.types.part_count(ty).is_some_and(|count| count as usize > parts.len()) {
            for name in self.reader.spelling.tail(parts.len()) {
                parts.extend(self.tail_elements(name)?);
            }
        }
        self.b.compose(ty, &parts)
    }

    /// The elements that were moved from a long array constructor to the constant `name`.
    fn tail_elements(&mut self, name: &str) -> Result<Values> {
        let naga = self.reader.naga;
        let constant = naga.constants.iter().find(|(_, constant)| constant.name.as_deref() == Some(name));
        let Some(Expression::Compose { components, .. }) =
            constant.map(|(_, tail)| &naga.global_expressions[tail.init])
        else {
            return Ok(Values::new());
        };
        match self.function {
            Some(_) => Code::new(self.reader, crate::build::scratch_builder(self.b.module), None)
                .all_values(components),
            None => self.all_values(components),
        }
    }

    fn access(&mut self, base: Handle<Expression>, index: u32) -> Result<Value> {
        let base = self.value(base)?;
        let Some((_, pointee)) = self.b.type_of(base).as_pointer() else { return self.b.part(base, index) };
        let types = &self.b.module.types;
        if types.part_count(pointee).is_some_and(|count| index >= count) {
            return Err(invalid(
                format!("index {index} is past the end of {}", types.display(pointee)),
                self.b.span,
            ));
        }
        let part = match types.kind(pointee) {
            TypeKind::Struct(_) => self.b.apply(Op::Member(index), &[base])?,
            _ => {
                let index = self.b.u32(index);
                self.b.apply(Op::Index, &[base, index])?
            }
        };
        self.load_handle(part)
    }

    /// In WGSL, to name a texture or a sampler is to have it. Anything else stays as it is.
    fn load_handle(&mut self, value: Value) -> Result<Value> {
        match self.b.type_of(value).as_pointer() {
            Some((kiln_ir::Space::Handle, pointee)) if self.b.module.types.element(pointee).is_none() => {
                self.b.apply(Op::Load, &[value])
            }
            _ => Ok(value),
        }
    }

    fn binary(&mut self, operator: BinaryOperator, left: Value, right: Value) -> Result<Value> {
        let op = match operator {
            BinaryOperator::Add => Op::Add,
            BinaryOperator::Subtract => Op::Sub,
            BinaryOperator::Multiply => return self.multiply(left, right),
            BinaryOperator::Divide => Op::Div,
            BinaryOperator::Modulo => Op::Rem,
            BinaryOperator::Equal => Op::Eq,
            BinaryOperator::NotEqual => Op::Ne,
            BinaryOperator::Less => Op::Lt,
            BinaryOperator::LessEqual => Op::Le,
            BinaryOperator::Greater => Op::Gt,
            BinaryOperator::GreaterEqual => Op::Ge,
            // Outside functions nothing has an effect, so there is nothing to short-circuit.
            BinaryOperator::And | BinaryOperator::LogicalAnd => Op::And,
            BinaryOperator::InclusiveOr | BinaryOperator::LogicalOr => Op::Or,
            BinaryOperator::ExclusiveOr if self.b.type_of(left).scalar() == Some(Scalar::Bool) => {
                return Err(invalid("`^` takes integers", self.b.span).help("on bools, write `!=`"));
            }
            BinaryOperator::ExclusiveOr => Op::Xor,
            BinaryOperator::ShiftLeft => Op::Shl,
            BinaryOperator::ShiftRight => Op::Shr,
        };
        self.b.apply(op, &[left, right])
    }

    fn multiply(&mut self, left: Value, right: Value) -> Result<Value> {
        let [first, second] =
            [left, right].map(|value| self.b.type_of(value).as_lanes().map(|(_, lanes)| lanes));
        match (first, second) {
            (Some(first), Some(second)) => {
                let operands = [self.b.spread(left, second), self.b.spread(right, first)];
                self.b.apply(Op::Mul, &operands)
            }
            (None, Some(1)) => self.b.apply(Op::MatScale, &[left, right]),
            (Some(1), None) => self.b.apply(Op::MatScale, &[right, left]),
            _ => self.b.apply(Op::MatMul, &[left, right]),
        }
    }

    fn cast(&mut self, value: Value, scalar: Scalar) -> Result<Value> {
        let Some(matrix) = self.b.type_of(value).as_matrix().filter(|_| scalar.is_float()) else {
            return self.b.cast(value, scalar);
        };
        let columns = self.b.parts(value).into_iter().map(|column| self.b.cast(column, scalar));
        let columns = columns.collect::<Result<Values>>()?;
        self.b.compose(Type::matrix(scalar, matrix.columns, matrix.rows), &columns)
    }

    /// The first element and the stride of a cooperative load or store.
    pub(super) fn coop_place(&mut self, data: CooperativeData) -> Result<[Value; 2]> {
        let (element, stride) = (self.value(data.pointer)?, self.value(data.stride)?);
        if !self.b.type_of(element).is_pointer() {
            return Err(invalid("expected a pointer to an array's element", self.b.span));
        }
        Ok([element, self.b.cast(stride, Scalar::U32)?])
    }

    pub(super) fn is_atomic(&self, pointer: Handle<Expression>) -> bool {
        self.reader.has_atomics && matches!(self.declared_pointee(pointer), Some(TypeInner::Atomic(_)))
    }

    /// naga's type of what a pointer into a global points at, down to vectors and matrices.
    fn declared_pointee(&self, pointer: Handle<Expression>) -> Option<&TypeInner> {
        let naga = self.reader.naga;
        let (base, member) = match self.expressions[pointer] {
            Expression::GlobalVariable(global) => {
                return Some(&naga.types[naga.global_variables[global].ty].inner);
            }
            Expression::FunctionArgument(index) => {
                let TypeInner::Pointer { base, .. } =
                    naga.types[self.function?.arguments[index as usize].ty].inner
                else {
                    return None;
                };
                return Some(&naga.types[base].inner);
            }
            Expression::Access { base, .. } => (base, 0),
            Expression::AccessIndex { base, index } => (base, index as usize),
            _ => return None,
        };
        match self.declared_pointee(base)? {
            TypeInner::Array { base, .. } => Some(&naga.types[*base].inner),
            TypeInner::Struct { members, .. } => Some(&naga.types[members.get(member)?.ty].inner),
            _ => None,
        }
    }
}

pub(super) fn order(data: CooperativeData) -> MatrixOrder {
    if data.row_major { MatrixOrder::RowMajor } else { MatrixOrder::ColumnMajor }
}

fn derivative(axis: DerivativeAxis, control: DerivativeControl) -> Op {
    let axis = match axis {
        DerivativeAxis::X => Axis::X,
        DerivativeAxis::Y => Axis::Y,
        DerivativeAxis::Width => Axis::Width,
    };
    let precision = match control {
        DerivativeControl::Coarse => Precision::Coarse,
        DerivativeControl::Fine => Precision::Fine,
        DerivativeControl::None => Precision::Any,
    };
    Op::Derivative(axis, precision)
}

fn relation(function: RelationalFunction) -> Op {
    match function {
        RelationalFunction::All => Op::All,
        RelationalFunction::Any => Op::Any,
        RelationalFunction::IsNan => Op::IsNan,
        RelationalFunction::IsInf => Op::IsInf,
    }
}
