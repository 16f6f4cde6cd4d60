//! The intrinsics that take a place: atomics, addresses, uniform loads and asynchronous copies.

use kiln_ir::codes::*;
use kiln_ir::{AtomicOp, Op, Ordering, Scalar, Space, TypeKind, Value, Values};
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

/// The spaces that a place may be in, and their description.
pub(super) type Spaces = (fn(Space) -> bool, &'static str);

const WORKGROUP: Spaces = (|space| space == Space::Workgroup, "workgroup memory");
const STORAGE: Spaces = (|space| matches!(space, Space::Storage(_)), "a storage buffer");
pub(super) const SHARED: Spaces =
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
                    E0351,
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

    pub(super) fn copy_async(&mut self, call: Call<'a, '_>) -> Res<Term> {
        let [target, source, count] = call.exactly()?;
        let (to, from) = (self.element_in(WORKGROUP, target, call)?, self.element_in(STORAGE, source, call)?);
        self.check_readable(from, source.span())?;
        self.check_value_type(to.ty, target.span())?;
        if to.ty != from.ty {
            fail!(E0351, call.span, "`copyAsync` cannot copy {} to {}", self.show(from.ty), self.show(to.ty));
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
                fail!(E0354, word.span(), "`{}` can only acquire", call.name)
            }
            (AtomicOp::Store, Ordering::Acquire | Ordering::AcqRel) => {
                fail!(E0354, word.span(), "`{}` can only release", call.name)
            }
            _ => Ok(ordering),
        }
    }

    fn place_in(&mut self, (admits, wanted): Spaces, expr: &'a Expr, call: Call) -> Res<Place> {
        let found = match self.term(expr)? {
            Term::Place(Place { part: Some(Part::Lanes(_)), .. }) => "a swizzle",
            Term::Place(place) if admits(self.space(place)) => return Ok(place),
            Term::Place(place) => describe_space(self.space(place)),
            Term::Operand(_) => "a local variable or a value",
            other => return Err(self.wrong_kind(&other, "a place", expr.span()).into()),
        };
        fail!(E0352, expr.span(), "`{}` takes a place in {wanted}, not {found}", call.name)
    }

    pub(super) fn element_in(&mut self, spaces: Spaces, expr: &'a Expr, call: Call) -> Res<Place> {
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
                fail!(E0352, expr.span(), "`{}` takes an element of an array, such as `data[0]`", call.name)
            }
        }
    }
}
