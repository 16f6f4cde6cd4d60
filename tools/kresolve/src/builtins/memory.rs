//! The intrinsics that take a place: atomics, addresses, uniform loads, cooperative matrices and asynchronous copies.

use kiln_ir::{AtomicOp, MatrixOrder, Op, Ordering, Scalar, Space, TypeKind, Value, Values};
use kiln_syntax::Expr;

use super::{Call, choose};
use crate::code::describe_space;
use crate::resolver::{Res, Resolver};
use crate::term::{Part, Place, Term, Typed};
use crate::types::Ty;

pub const ORDERINGS: [(&str, Ordering); 4] = [
    ("acquire", Ordering::Acquire),
    ("release", Ordering::Release),
    ("acq_rel", Ordering::AcqRel),
    ("relaxed", Ordering::Relaxed),
];
pub const MATRIX_ORDERS: [(&str, MatrixOrder); 2] =
    [("row_major", MatrixOrder::RowMajor), ("column_major", MatrixOrder::ColumnMajor)];

/// The spaces that a place may be in, and their description.
type Spaces = (fn(Space) -> bool, &'static str);

const WORKGROUP: Spaces = (|space| space == Space::Workgroup, "workgroup memory");
const STORAGE: Spaces = (|space| matches!(space, Space::Storage(_)), "a storage buffer");
const SHARED: Spaces =
    (|space| space.is_storage() || space == Space::Workgroup, "a storage buffer or workgroup memory");
const ADDRESSED: Spaces = (|space| space == Space::Addressed, "addressed memory");

impl<'a> Resolver<'a> {
    pub(super) fn atomic(&mut self, op: AtomicOp, call: Call<'a, '_>) -> Res<Term> {
        let count = match op {
            AtomicOp::Load => 1,
            AtomicOp::CompareExchange => 3,
            _ => 2,
        };
        let (args, ordering) = match call.args.split_at_checked(count) {
            Some((args, [])) => (args, Ordering::Relaxed),
            Some((args, [word])) if word.word().is_some() => (args, self.ordering(op, word, call)?),
            _ => return Err(call.miscounted(count).into()),
        };
        let (place, span) = (self.place_in(SHARED, &args[0], call)?, args[0].span());
        if op != AtomicOp::Load {
            self.check_writable(place, span)?;
        }
        if op != AtomicOp::Store {
            self.check_readable(place, span)?;
        }
        match place.ty.as_scalar().filter(|&scalar| op.admits(scalar)) {
            Some(scalar) if scalar.is_float() && op != AtomicOp::Exchange => {
                self.require_kiln(call.span, format_args!("`{}` on a float", call.name))?
            }
            Some(_) => {}
            None => {
                let floats = if op.admits(Scalar::F32) { ", or a float" } else { "" };
                fail!(
                    "E0351",
                    span,
                    "`{}` takes an integer of 16 bits or more{floats}, not {}",
                    call.name,
                    self.show(place.ty)
                )
            }
        }
        let mut operands = Values::from_slice(&[place.pointer]);
        for arg in &args[1..] {
            operands.push(self.value(arg, Some(place.ty))?.value);
        }
        Ok(self.run(Op::Atomic(op, ordering), &operands, place.ty, call))
    }

    pub(super) fn dereference_call(&mut self, ty: Ty, call: Call<'a, '_>) -> Res<Term> {
        let [address] = call.exactly()?;
        let address = self.value(address, Some(Ty::ADDRESS))?;
        self.place_at(address.value, ty, call.span).map(Term::Place)
    }

    pub(super) fn address_call(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [expr] = call.exactly()?;
        let place = self.place_in(ADDRESSED, expr, call)?;
        self.at(call.span);
        Ok(Typed::at_run_time(self.address_of(place.pointer), Ty::ADDRESS).into())
    }

    pub(super) fn uniform_load(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [expr] = call.exactly()?;
        let place = self.place_in(WORKGROUP, expr, call)?;
        self.check_value_type(place.ty, expr.span())?;
        Ok(self.run(Op::WorkgroupUniformLoad, &[place.pointer], place.ty, call))
    }

    pub(super) fn coop_load(&mut self, ty: Ty, call: Call<'a, '_>) -> Res<Term> {
        let [first, stride, order] = call.exactly()?;
        let (place, stride) = self.matrix_memory(ty, first, stride, call)?;
        self.check_readable(place, first.span())?;
        Ok(self.run(Op::CoopLoad(choose(order, &MATRIX_ORDERS)?), &[place.pointer, stride], ty, call))
    }

    pub(super) fn coop_store(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [matrix, first, stride, order] = call.exactly()?;
        let matrix = self.value(matrix, None)?;
        let (place, stride) = self.matrix_memory(matrix.ty, first, stride, call)?;
        self.check_writable(place, first.span())?;
        Ok(self.run(
            Op::CoopStore(choose(order, &MATRIX_ORDERS)?),
            &[matrix.value, place.pointer, stride],
            matrix.ty,
            call,
        ))
    }

    pub(super) fn copy_async(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [target, source, count] = call.exactly()?;
        let (to, from) = (self.element_in(WORKGROUP, target, call)?, self.element_in(STORAGE, source, call)?);
        self.check_readable(from, source.span())?;
        self.check_value_type(to.ty, target.span())?;
        if to.ty != from.ty {
            fail!(
                "E0351",
                call.span,
                "`copyAsync` cannot copy {} to {}",
                self.show(from.ty),
                self.show(to.ty)
            );
        }
        let count =
            self.constant_in(count, 1..=kiln_ir::limits::CONSTANT_ELEMENTS as u32, "the number of elements")?;
        Ok(self.run(Op::CopyAsync(count), &[to.pointer, from.pointer], to.ty, call))
    }

    pub(super) fn copy_wait(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [groups] = call.exactly()?;
        let groups = self.constant_in(groups, 0..=u32::MAX, "the number of groups")?;
        Ok(self.run(Op::CopyWait(groups), &[], Ty::BOOL, call))
    }

    /// Appends an op whose operands are checked, and whose result, if it has one, is a `ty`.
    pub(super) fn run(&mut self, op: Op, operands: &[Value], ty: Ty, call: Call) -> Term {
        self.note_stages(op, call);
        self.at(call.span);
        self.b.emit(op, operands, ty.as_ir()).map(|value| Typed::at_run_time(value, ty)).into()
    }

    fn ordering(&self, op: AtomicOp, word: &Expr, call: Call) -> Res<Ordering> {
        let ordering = choose(word, &ORDERINGS)?;
        self.require_kiln(word.span(), "an atomic's memory order")?;
        match (op, ordering) {
            (AtomicOp::Load, Ordering::Release | Ordering::AcqRel) => {
                fail!("E0354", word.span(), "`{}` can only acquire", call.name)
            }
            (AtomicOp::Store, Ordering::Acquire | Ordering::AcqRel) => {
                fail!("E0354", word.span(), "`{}` can only release", call.name)
            }
            _ => Ok(ordering),
        }
    }

    fn matrix_memory(
        &mut self,
        ty: Ty,
        first: &'a Expr,
        stride: &'a Expr,
        call: Call,
    ) -> Res<(Place, Value)> {
        let Some(matrix) = self.as_coop(ty) else {
            fail!("E0351", call.span, "`{}` takes a `coop_mat`, not {}", call.name, self.show(ty))
        };
        let place = self.element_in(SHARED, first, call)?;
        let stride = self.arg(stride).and_then(|stride| self.count_operand(&stride))?.value;
        let load = Op::CoopLoad(MatrixOrder::RowMajor);
        if self.b.module.result_type(&self.b.body, load, &[place.pointer, stride], ty.as_ir()).is_err() {
            let error = error!(
                "E0351",
                first.span(),
                "{} cannot lie in an array of {}",
                self.show(ty),
                self.show(place.ty)
            );
            return Err(error
                .note(format!(
                    "the elements are `{}`, or other numbers or vectors with no gap between them",
                    matrix.scalar.name()
                ))
                .into());
        }
        Ok((place, stride))
    }

    fn place_in(&mut self, (admits, wanted): Spaces, expr: &'a Expr, call: Call) -> Res<Place> {
        let found = match self.term(expr)? {
            Term::Place(Place { part: Some(Part::Lanes(_)), .. }) => "a swizzle",
            Term::Place(place) if admits(self.space(place)) => return Ok(place),
            Term::Place(place) => describe_space(self.space(place)),
            Term::Operand(_) => "a local variable or a value",
            other => return Err(self.wrong_kind(&other, "a place", expr.span()).into()),
        };
        fail!("E0352", expr.span(), "`{}` takes a place in {wanted}, not {found}", call.name)
    }

    fn element_in(&mut self, spaces: Spaces, expr: &'a Expr, call: Call) -> Res<Place> {
        let place = self.place_in(spaces, expr, call)?;
        match self.b.body.def_op(place.pointer) {
            Some((Op::Index, &[array, _]))
                if matches!(
                    self.b.module.types.kind(self.b.pointee(array)),
                    TypeKind::Array { stride: 1.., .. }
                ) =>
            {
                Ok(place)
            }
            _ => {
                fail!("E0352", expr.span(), "`{}` takes an element of an array, such as `data[0]`", call.name)
            }
        }
    }
}
