//! The type of each op's result. The builder and the verifier share these rules.

mod matrices;

use smallvec::SmallVec;

use crate::{
    Access, AtomicOp, Body, Class, Combiner, CoopMatrix, CoopRole, Dimension, FormatId, Module, Op,
    SampleLevel, Scalar, Scope, Signature, Space, Texture, TextureArgs, TextureClass, TextureOp, Type,
    TypeKind, Value,
};

/// An op does not take its operands. Says what it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeError(pub String);

/// `None` if the operands do not fit; otherwise the result's type, if there is a result.
type Typing = Option<Option<Type>>;

impl Module {
    /// The result type of `op` on `args`. `given` is the instruction's own, which only the ops with a
    /// [`Signature::Typed`] consult.
    pub fn result_type(
        &self,
        body: &Body,
        op: Op,
        args: &[Value],
        given: Option<Type>,
    ) -> Result<Option<Type>, TypeError> {
        let ty = |arg| self.type_of(body, arg);
        let with = |operands: &[Type]| self.result_type_from(body, op, args, operands, given);
        match *args {
            [only] => with(&[ty(only)]),
            [first, second] => with(&[ty(first), ty(second)]),
            _ => with(&args.iter().map(|&arg| ty(arg)).collect::<SmallVec<[Type; 4]>>()),
        }
    }

    /// What the function of an [`Op::CustomDerivative`] takes: the arguments, and a tangent for each that holds floats.
    pub fn derivative_params(&self, arguments: &[Type]) -> Vec<Type> {
        let tangents = arguments.iter().filter(|&&ty| self.types.contents(ty).has_floats());
        arguments.iter().chain(tangents).copied().collect()
    }

    /// [`Module::result_type`] for one who has the types of the `operands`.
    pub(crate) fn result_type_from(
        &self,
        body: &Body,
        op: Op,
        args: &[Value],
        operands: &[Type],
        given: Option<Type>,
    ) -> Result<Option<Type>, TypeError> {
        let rules = Rules { module: self, body, op, args, operands };
        rules.apply(given).ok_or_else(|| rules.mismatch(given))
    }
}

struct Rules<'a> {
    module: &'a Module,
    body: &'a Body,
    op: Op,
    args: &'a [Value],
    operands: &'a [Type],
}

fn gives(fits: bool, ty: Type) -> Typing {
    fits.then_some(Some(ty))
}

fn gives_nothing(fits: bool) -> Typing {
    fits.then_some(None)
}

fn is_of(ty: Type, class: Class) -> bool {
    ty.as_lanes().is_some_and(|(scalar, _)| class.admits(scalar))
}

/// Whether this is a scalar or a vector that is no more than its bits.
fn has_plain_bits(ty: Type) -> bool {
    ty.as_lanes().is_some_and(|(scalar, _)| scalar != Scalar::Bool)
}

fn can_combine(combiner: Combiner, ty: Type) -> bool {
    let is_bitwise = matches!(combiner, Combiner::And | Combiner::Or | Combiner::Xor);
    is_of(ty, if is_bitwise { Class::Integer } else { Class::Number })
}

/// Whether a cooperative product can sum factors of one scalar in another.
fn can_accumulate(factor: Scalar, sum: Scalar) -> bool {
    match (factor.float_format(), sum.float_format()) {
        _ if factor == sum => Class::Number.admits(sum) || sum == Scalar::BF16,
        (Some(factor), Some(sum)) => {
            factor.exponent_bits <= sum.exponent_bits
                && factor.fraction_bits <= sum.fraction_bits
                && sum.has_arithmetic
        }
        (None, None) => factor.bits() <= sum.bits(),
        _ => false,
    }
}

fn is_index(ty: Type) -> bool {
    ty == Type::I32 || ty == Type::U32
}

impl Rules<'_> {
    fn apply(&self, given: Option<Type>) -> Typing {
        match self.op.signature() {
            Signature::Lanes(count, class) => self.lanewise(count, class),
            Signature::Test(count, class) => gives(true, self.alike(count, class)?.with_scalar(Scalar::Bool)),
            Signature::Vector(count, class) => {
                let ty = self.alike(count, class)?;
                gives(ty.is_vector() && (self.op != Op::Cross || ty.lanes() == 3), ty)
            }
            Signature::Reduce(count, class) => {
                let ty = self.alike(count, class)?;
                gives(ty.is_vector(), ty.scalar()?.ty())
            }
            Signature::Scaled(class, scalar) => match *self.operands {
                [ty, amount] => gives(is_of(ty, class) && amount == ty.with_scalar(scalar), ty),
                _ => None,
            },
            Signature::Measure(class, scalar) => gives(true, self.alike(1, class)?.with_scalar(scalar)),
            Signature::BitField(count) => match self.operands {
                [values @ .., Type::U32, Type::U32] => {
                    gives(true, Rules { operands: values, ..*self }.alike(count, Class::Integer)?)
                }
                _ => None,
            },
            Signature::Exchange => match *self.operands {
                [ty, Type::U32] => match self.op {
                    Op::SubgroupCombineCluster(combiner) => {
                        let size = self.args[1];
                        let is_size = self.module.as_bits(size).is_some_and(u64::is_power_of_two);
                        gives(can_combine(combiner, ty) && (is_size || size.as_override().is_some()), ty)
                    }
                    _ => gives(is_of(ty, Class::Number), ty),
                },
                _ => None,
            },
            Signature::Fixed(operands, result) => {
                let waits_for_device =
                    matches!(self.op, Op::Barrier(b) if b.waits && b.scope == Scope::Device);
                (self.operands == operands && !waits_for_device).then_some(result)
            }
            Signature::Typed => given.and_then(|ty| gives(self.can_give(ty)?, ty)),
            Signature::Special if let Op::Warp(op) = self.op => self.on_warp(op),
            Signature::Special if let Op::CoopStoreWindow(_) = self.op => self.on_window_store(),
            Signature::Special => self.on_values().or_else(|| self.on_memory()).or_else(|| self.on_symbols()),
        }
    }

    /// The one scalar or vector type that all operands have.
    fn alike(&self, count: usize, class: Class) -> Option<Type> {
        let &ty = self.operands.first()?;
        (self.operands.len() == count && self.operands.iter().all(|&other| other == ty) && is_of(ty, class))
            .then_some(ty)
    }

    fn lanewise(&self, count: usize, class: Class) -> Typing {
        let Some(ty) = self.alike(count, class) else {
            let [left, right] = *self.operands else { return None };
            let matrices = left.as_matrix().is_some() && matches!(self.op, Op::Add | Op::Sub);
            let cooperative =
                self.has_coop_arithmetic(left) && matches!(self.op, Op::Add | Op::Sub | Op::Mul);
            return gives(left == right && (matrices || cooperative), left);
        };
        gives(!matches!(self.op, Op::SubgroupCombine(combiner, _) if !can_combine(combiner, ty)), ty)
    }

    fn can_give(&self, ty: Type) -> Option<bool> {
        let types = &self.module.types;
        Some(match (self.op, self.operands) {
            (Op::Convert, &[from]) => match (self.coop(from), self.coop(ty)) {
                (Some(from), Some(to)) => CoopMatrix { scalar: to.scalar, role: to.role, ..from } == to,
                _ => {
                    let ((from, lanes), (to, other_lanes)) = (from.as_lanes()?, ty.as_lanes()?);
                    lanes == other_lanes && from != Scalar::Address && to != Scalar::Address
                }
            },
            (Op::Bitcast, &[from]) => {
                has_plain_bits(from) && has_plain_bits(ty) && types.size(from) == types.size(ty)
            }
            (Op::Construct, parts) => {
                types.is_data(ty)
                    && types.plain(ty) == ty
                    && types.part_count(ty)? as usize == parts.len()
                    && parts.iter().zip(0..).all(|(&part, index)| self.part(ty, index) == Some(part))
            }
            (Op::Splat, &[lane]) => match types.kind(ty) {
                TypeKind::Vector(scalar, _) | TypeKind::CoopMatrix(CoopMatrix { scalar, .. }) => {
                    lane == scalar.ty()
                }
                _ => false,
            },
            (Op::Var, initial) => {
                let (Space::Function, stored) = ty.as_pointer()? else { return None };
                let contents = types.contents(stored);
                !contents.handles
                    && !contents.runtime_array
                    && !contents.buffer_array
                    && (initial.is_empty() || initial == [types.plain(stored)])
            }
            (Op::Dereference(referent), &[Type::ADDRESS]) => {
                referent.align.is_power_of_two() && ty.as_pointer()?.0 == Space::Addressed
            }
            (Op::Interpolate(interpolant, point), place) => {
                let operand = [None, Some(Type::U32), Some(Type::vector(Scalar::F32, 2))][point as usize];
                matches!(ty, Type::F16 | Type::F32) && interpolant.lane < 4 && place == operand.as_slice()
            }
            (Op::LoadWide, pointers) => self.is_wide_access(pointers, ty)?,
            (Op::CoopLoad(_), &[_, Type::U32]) => self.holds_lines(0, self.coop(ty)?)?,
            (
                Op::CoopLoadWindow(..)
                | Op::CoopMap(_)
                | Op::CoopReduceRows(_)
                | Op::CoopReduceColumns(_)
                | Op::CoopReduceBlocks(_)
                | Op::CoopTranspose,
                _,
            ) => self.can_give_matrix(self.coop(ty)?)?,
            _ => false,
        })
    }

    fn on_values(&self) -> Typing {
        let types = &self.module.types;
        match (self.op, self.operands) {
            (Op::Select, &[condition, ty, other]) => {
                let condition_fits = condition == Type::BOOL || condition == ty.with_scalar(Scalar::Bool);
                gives(condition_fits && ty == other && types.is_data(ty), ty)
            }
            (Op::StopGradient, &[ty]) => gives(types.is_data(ty), ty),
            (Op::Refract, &[ty, normal, ratio]) => gives(
                ty.is_vector() && is_of(ty, Class::Float) && normal == ty && ratio == ty.scalar()?.ty(),
                ty,
            ),
            (Op::MatMul, &[left, right]) => match (left.as_matrix(), right.as_matrix()) {
                (Some(a), Some(b)) => gives(
                    b.column() == Type::vector(a.scalar, a.columns),
                    Type::matrix(a.scalar, b.columns, a.rows),
                ),
                (Some(a), None) => gives(right == Type::vector(a.scalar, a.columns), a.column()),
                (None, Some(b)) => gives(left == b.column(), Type::vector(b.scalar, b.columns)),
                (None, None) => None,
            },
            (Op::MatScale, &[ty, factor]) => {
                let scalar = ty.as_matrix().map(|m| m.scalar).or(self.coop(ty).map(|m| m.scalar))?;
                gives(factor == scalar.ty() && Class::Number.admits(scalar), ty)
            }
            (Op::Transpose, &[ty]) => ty.as_matrix().map(|m| Some(Type::matrix(m.scalar, m.rows, m.columns))),
            (Op::Determinant, &[ty]) => {
                ty.as_matrix().and_then(|m| gives(m.rows == m.columns, m.scalar.ty()))
            }
            (Op::Inverse, &[ty]) => ty.as_matrix().and_then(|m| gives(m.rows == m.columns, ty)),
            (Op::Extract(index), &[ty]) => gives(true, self.part(ty, index)?),
            (Op::Insert(index), &[ty, part]) => gives(self.part(ty, index)? == part, ty),
            (Op::ExtractDynamic, &[ty, index]) => gives(is_index(index), types.element(ty)?.0),
            (Op::Swizzle(swizzle), &[ty]) => {
                let lanes = swizzle.lanes();
                let fits = ty.is_vector() && lanes.len() > 1 && lanes.iter().all(|&lane| lane < ty.lanes());
                fits.then(|| ty.scalar().map(|scalar| Type::vector(scalar, lanes.len() as u8)))
            }
            (Op::CoopMultiplyAdd, &[a, b, ty]) => {
                let (a, b, sum) = (self.coop(a)?, self.coop(b)?, self.coop(ty)?);
                let roles = (a.role, b.role, sum.role) == (CoopRole::A, CoopRole::B, CoopRole::Accumulator);
                let ([m, k], [inner, n]) = (a.extents(), b.extents());
                let scalars = can_accumulate(a.scalar, sum.scalar) && can_accumulate(b.scalar, sum.scalar);
                let scopes = a.scope == sum.scope && b.scope == sum.scope;
                gives(roles && scopes && k == inner && [m, n] == sum.extents() && scalars, ty)
            }
            (Op::CoopLength, &[ty]) => gives(self.coop(ty).is_some(), Type::U32),
            (Op::CoopExtract, &[ty, Type::U32]) => gives(true, self.coop(ty)?.scalar.ty()),
            (Op::CoopInsert, &[ty, Type::U32, element]) => gives(element == self.coop(ty)?.scalar.ty(), ty),
            _ => None,
        }
    }

    fn on_memory(&self) -> Typing {
        let types = &self.module.types;
        if let (Op::CoopStore(_), &[matrix, _, Type::U32]) = (self.op, self.operands) {
            let (space, _) = self.array_element(1)?;
            return gives_nothing(space.is_writable() && self.holds_lines(1, self.coop(matrix)?)?);
        }
        if let (Op::StoreWide, &[ref pointers @ .., ty]) = (self.op, self.operands) {
            let (space, _) = pointers.first()?.as_pointer()?;
            return gives_nothing(space.is_writable() && self.is_wide_access(pointers, ty)?);
        }
        let (&pointer, rest) = self.operands.split_first()?;
        let (space, stored) = pointer.as_pointer()?;
        let plain = types.plain(stored);
        match (self.op, rest) {
            (Op::Member(index), []) => {
                gives(true, types.as_struct(stored)?.members.get(index as usize)?.ty.pointer(space))
            }
            (Op::Index, &[index]) => gives(is_index(index), types.element(stored)?.0.pointer(space)),
            (Op::ArrayLength | Op::Store, _) if types.contents(stored).buffer_array => None,
            (Op::ArrayLength, []) if space == Space::Addressed && types.contents(stored).runtime_array => {
                None
            }
            (Op::ArrayLength, []) => gives(matches!(types.kind(stored), TypeKind::Array { .. }), Type::U32),
            (Op::Load, []) => {
                gives(types.is_data(plain) || space == Space::Handle && types.element(plain).is_none(), plain)
            }
            (Op::Store, &[value]) => gives_nothing(space.is_writable() && value == plain),
            (Op::WorkgroupUniformLoad, []) => gives(space == Space::Workgroup && types.is_data(plain), plain),
            (Op::CopyAsync(count), [_]) => {
                let (from, element) = self.array_element(1)?;
                let spaces_fit =
                    self.array_element(0)?.0 == Space::Workgroup && matches!(from, Space::Storage(_));
                gives_nothing(
                    spaces_fit && count > 0 && types.plain(element) == plain && types.is_data(plain),
                )
            }
            (Op::Atomic(op, _), values) => {
                use AtomicOp::*;
                let count = if op == Load { 0 } else { 1 + usize::from(op == CompareExchange) };
                let scalar_fits = op.admits(plain.as_scalar()?);
                let space_fits = space.is_shared() || op == Load && space == Space::Storage(Access::Read);
                let values_fit = values.len() == count && values.iter().all(|&value| value == plain);
                (scalar_fits && space_fits && values_fit).then_some((op != Store).then_some(plain))
            }
            _ => None,
        }
    }

    /// Whether `ty` is the struct that holds what the first operands, of the types `pointers`, point at.
    fn is_wide_access(&self, pointers: &[Type], ty: Type) -> Option<bool> {
        let types = &self.module.types;
        let (definition, (space, _)) = (types.as_struct(ty)?, pointers.first()?.as_pointer()?);
        let root = self.body.root(self.args[0]);
        let mut fits = matches!(space, Space::Storage(_) | Space::Uniform | Space::Workgroup)
            && definition.members.len() == pointers.len();
        let mut end = 0;
        for ((member, &pointer), &arg) in definition.members.iter().zip(pointers).zip(self.args) {
            fits &= has_plain_bits(member.ty)
                && pointer.as_pointer() == Some((space, member.ty))
                && self.body.root(arg) == root
                && u64::from(member.offset) == end;
            end += types.size(member.ty);
        }
        Some(fits && end == definition.size.into() && matches!(end, 4 | 8 | 16))
    }

    fn on_symbols(&self) -> Typing {
        let element = |pipe| self.module.pipes.get(pipe).map(|pipe| pipe.element);
        match (self.op, self.operands) {
            (Op::Builtin(builtin), []) => gives(true, builtin.ty()),
            (Op::Call(callee), arguments) => {
                let callee = self.module.functions.get(callee)?;
                (callee.entry.is_none() && callee.params == arguments).then_some(callee.result)
            }
            (Op::CustomDerivative(derivative), &[ty, ref arguments @ ..]) => {
                let (types, derivative) = (&self.module.types, self.module.functions.get(derivative)?);
                let fits = derivative.entry.is_none()
                    && derivative.params[..] == self.module.derivative_params(arguments)
                    && derivative.result == Some(ty);
                gives(fits && types.is_data(ty) && self.are_plain_values(), ty)
            }
            (Op::Texture(op), &[first, ..]) => {
                let args = TextureArgs::decode(op, self.module.types.kind(first), self.args)?;
                self.on_texture(op, self.module.types.as_texture(first)?, &args)
            }
            (Op::Print(format), arguments) => gives_nothing(self.can_print(format, arguments)?),
            (Op::Assert(format), [Type::BOOL, arguments @ ..]) => {
                gives_nothing(self.can_print(format, arguments)?)
            }
            (Op::PipeWrite(pipe), &[ty]) => gives_nothing(ty == element(pipe)?),
            (Op::PipeRead(pipe), []) => gives(true, element(pipe)?),
            (Op::PipeTryWrite(pipe), &[ty]) => gives(ty == element(pipe)?, Type::BOOL),
            (Op::PipeTryRead(pipe), &[ty]) => {
                gives(ty.as_pointer()? == (Space::Function, element(pipe)?), Type::BOOL)
            }
            _ => None,
        }
    }

    fn are_plain_values(&self) -> bool {
        self.operands.iter().all(|&ty| !ty.is_pointer() && !self.module.types.contents(ty).coop_matrices)
    }

    fn on_texture(&self, op: TextureOp, texture: Texture, args: &TextureArgs) -> Typing {
        let type_of = |value: Value| self.module.type_of(self.body, value);
        let is = |value: Option<Value>, ty: Type| value.is_none_or(|value| type_of(value) == ty);
        let lanes = texture.coordinate_lanes();
        let is_indices = |value, lanes| {
            is(value, Type::vector(Scalar::I32, lanes)) || is(value, Type::vector(Scalar::U32, lanes))
        };
        let position = Type::vector(Scalar::F32, lanes);
        let can_filter = |compare: bool| {
            let sampler = TypeKind::Sampler { comparison: compare };
            texture.can_be_filtered()
                && (!compare || texture.class == TextureClass::Depth || matches!(op, TextureOp::Lod { .. }))
                && args.sampler.is_none_or(|value| self.module.types.kind(type_of(value)) == sampler)
                && is(args.coordinate, position)
                && is_indices(args.layer, 1)
                && is(args.reference, Type::F32)
                && is(args.least_level, Type::F32)
                && is(args.offset, Type::vector(Scalar::I32, lanes))
                && args
                    .offset
                    .is_none_or(|offset| offset.as_const().is_some() && texture.dimension != Dimension::Cube)
        };
        let is_located =
            is_indices(args.coordinate, lanes) && is_indices(args.layer, 1) && is_indices(args.level, 1);
        match op {
            TextureOp::Sample { level, compare, .. } => {
                let gradients_fit =
                    args.gradients.is_none_or(|both| both.iter().all(|&value| type_of(value) == position));
                let level_fits = is(args.level, Type::F32)
                    && if level == SampleLevel::Exact {
                        args.least_level.is_none()
                    } else {
                        texture.has_levels()
                    };
                gives(can_filter(compare) && gradients_fit && level_fits, texture.texel())
            }
            TextureOp::Gather { component, compare, .. } => {
                let is_flat = matches!(texture.dimension, Dimension::D2 | Dimension::Cube);
                gives(
                    can_filter(compare) && is_flat && component < texture.texel().lanes(),
                    Type::vector(texture.scalar(), 4),
                )
            }
            TextureOp::Lod { .. } => gives(
                can_filter(args.sampler.is_some_and(|it| self.compares(it))) && texture.has_levels(),
                Type::F32,
            ),
            TextureOp::Fetch => {
                let is_addressable = texture.is_storage() || texture.dimension != Dimension::Cube;
                gives(is_addressable && is_located, texture.texel())
            }
            TextureOp::Write => {
                let is_writable =
                    matches!(texture.class, TextureClass::Storage(_, Access::Write | Access::ReadWrite, _));
                gives_nothing(is_writable && is_located && is(args.texel, texture.texel()))
            }
            TextureOp::Atomic { op } => {
                let scalar = texture.scalar().ty();
                let fits = texture.atomic
                    && texture.format()?.has_atomic(op)
                    && is_located
                    && is(args.reference, scalar)
                    && is(args.texel, scalar);
                fits.then_some((op != AtomicOp::Store).then_some(scalar))
            }
            TextureOp::Size => gives(
                is_indices(args.level, 1) && texture.attachment.is_none(),
                Type::vector(Scalar::U32, texture.size_lanes()),
            ),
            TextureOp::Layers => gives(texture.arrayed, Type::U32),
            TextureOp::Levels => gives(texture.has_levels(), Type::U32),
            TextureOp::Samples => gives(texture.multisampled, Type::U32),
        }
    }

    fn compares(&self, sampler: Value) -> bool {
        self.module.types.kind(self.module.type_of(self.body, sampler))
            == TypeKind::Sampler { comparison: true }
    }

    fn can_print(&self, format: FormatId, arguments: &[Type]) -> Option<bool> {
        let types = &self.module.types;
        let has_all = self
            .module
            .formats
            .get(format)?
            .placeholders()
            .all(|(position, _)| (position as usize) < arguments.len());
        Some(has_all && arguments.iter().all(|&ty| types.is_data(ty) && !types.contents(ty).coop_matrices))
    }

    fn part(&self, ty: Type, index: u32) -> Option<Type> {
        self.module.types.part(ty, index).map(|(stored, _)| self.module.types.plain(stored))
    }

    fn coop(&self, ty: Type) -> Option<CoopMatrix> {
        self.module.types.as_coop_matrix(ty)
    }

    fn has_coop_arithmetic(&self, ty: Type) -> bool {
        self.coop(ty).is_some_and(|matrix| Class::Number.admits(matrix.scalar))
    }

    /// Whether the array that an operand points into can hold the lines of `matrix`.
    fn holds_lines(&self, operand: usize, matrix: CoopMatrix) -> Option<bool> {
        let (_, element) = self.array_element(operand)?;
        let (_, array) =
            self.module.type_of(self.body, self.body.def_op(self.args[operand])?.1[0]).as_pointer()?;
        let is_dense = self.module.types.size(element) == self.module.types.element(array)?.1.into();
        let is_other = !matrix.is_tile() && has_plain_bits(element) && element.lanes() != 3 && is_dense;
        Some(element == matrix.scalar.ty() || is_other)
    }

    /// The space and type of an operand that points at an element of a storage or workgroup array.
    fn array_element(&self, operand: usize) -> Option<(Space, Type)> {
        let (Op::Index, &[array, _]) = self.body.def_op(self.args[operand])? else { return None };
        let (space, array) = self.module.type_of(self.body, array).as_pointer()?;
        match (space, self.module.types.kind(array)) {
            _ if self.module.types.contents(array).buffer_array => None,
            (Space::Workgroup | Space::Storage(_) | Space::Addressed, TypeKind::Array { element, .. }) => {
                Some((space, element))
            }
            _ => None,
        }
    }

    fn mismatch(&self, given: Option<Type>) -> TypeError {
        let list = |types: &[Type]| {
            types.iter().map(|&ty| self.module.types.display(ty)).collect::<Vec<_>>().join(", ")
        };
        let (name, operands) = (self.op.name(), list(self.operands));
        let callee = if let Op::Call(id) = self.op { self.module.functions.get(id) } else { None };
        TypeError(match (callee, self.op.signature(), given) {
            (Some(callee), ..) if callee.entry.is_some() => {
                format!("entry point `{}` cannot be called", callee.name)
            }
            (Some(callee), ..) => {
                format!("`{}` takes ({}), not ({operands})", callee.name, list(&callee.params))
            }
            (_, Signature::Typed, Some(ty)) => {
                format!("`{name}` cannot make {} from ({operands})", list(&[ty]))
            }
            _ if let (Op::CustomDerivative(id), &[value, ref arguments @ ..]) = (self.op, self.operands)
                && let Some(derivative) =
                    self.module.functions.get(id).filter(|_| self.are_plain_values()) =>
            {
                let (params, result) = (list(&self.module.derivative_params(arguments)), list(&[value]));
                format!(
                    "`{name}` of ({operands}) needs `{}` to take ({params}) and give {result}",
                    derivative.name
                )
            }
            _ => format!("`{name}` cannot take ({operands})"),
        })
    }
}
