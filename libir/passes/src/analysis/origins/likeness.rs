//! Numbers values so that those which a driver may take for one get one number.

use std::hash::Hash;

use kiln_ir::{Effects, Op, Signature, Value, portable_hash};
use smallvec::SmallVec;

use super::part::Indices;
use super::{Origins, Part};

/// How many operands deep a value is numbered at once, which bounds the stack.
const DEEPEST: u32 = 10_000;

/// A hash. Two values that share one by chance are only protected without need.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Likeness(u64);

/// What tells two values apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Detail {
    /// All, and also which load has read memory that can change. Such values are equal for certain.
    Time,
    All,
    /// No integer does, and no element or lane: in unrolled loops, `a[i]` may become what `a[j]` does.
    Shape,
}

impl Likeness {
    fn of(key: impl Hash) -> Likeness {
        Likeness(portable_hash(key))
    }

    /// Of the result of `op`.
    pub fn of_op(op: Op, operands: &mut [Likeness]) -> Likeness {
        if op.row().commutes {
            operands.sort();
        }
        Likeness::of((op, operands))
    }

    pub fn of_number(number: f64) -> Likeness {
        Likeness::of(number.to_bits())
    }
}

impl Origins<'_> {
    pub fn likeness(&self, detail: Detail, part: Part) -> Likeness {
        if let Some(&known) = self.likenesses.borrow().get(&(detail, part)) {
            return known;
        }
        if self.depth.get() == DEEPEST {
            self.give_up();
        }
        if !self.spend(1) {
            return Likeness(0);
        }
        self.depth.update(|depth| depth + 1);
        let likeness = self.number_origin(detail, self.of(part));
        self.depth.update(|depth| depth - 1);
        self.likenesses.borrow_mut().insert((detail, part), likeness);
        likeness
    }

    /// Of an origin: what all that are alike to it share, in any [`Detail`]. It looks `depth` operands deep.
    pub fn outline(&self, part: Part, depth: u32) -> Likeness {
        match self.def(part) {
            Some((_, op, args)) if depth > 0 && is_lane_wise(op) => {
                let operands =
                    args.iter().map(|&arg| self.outline(self.of(part.same_lane_of(arg)), depth - 1));
                Likeness::of_op(op, &mut operands.collect::<SmallVec<[_; 4]>>())
            }
            Some((_, Op::Load, &[pointer])) => {
                self.number_place(Detail::Shape, part.whole(pointer), part.indices)
            }
            Some((_, op, _)) => Likeness::of(op),
            None => self.number(part).map_or_else(|| Likeness::of(part.value), Likeness::of_number),
        }
    }

    fn number_origin(&self, detail: Detail, part: Part) -> Likeness {
        if detail == Detail::Shape && !self.has_floats(part.frame, part.value) {
            return Likeness(0);
        }
        if let Some(number) = self.number(part) {
            return Likeness::of_number(number);
        }
        let indices = if detail == Detail::Shape { Indices::default() } else { part.indices };
        let operands = |operand: &dyn Fn(Value) -> Part, args: &[Value]| -> SmallVec<[Likeness; 4]> {
            args.iter().map(|&arg| self.likeness(detail, operand(arg))).collect()
        };
        match self.def(part) {
            Some((_, Op::Load, &[pointer]))
                if detail != Detail::Time || !self.is_writable(part.frame, pointer) =>
            {
                self.number_place(detail, part.whole(pointer), part.indices)
            }
            Some((_, op, args)) if is_lane_wise(op) => {
                Likeness::of_op(op, &mut operands(&|arg| part.same_lane_of(arg), args))
            }
            Some((_, Op::Convert, &[source])) => {
                Likeness::of((self.likeness(detail, part.same_lane_of(source)), self.scalar_of(part)))
            }
            Some((_, op, args)) if op.effects() == Effects::PURE => {
                Likeness::of((Likeness::of_op(op, &mut operands(&|arg| part.whole(arg), args)), indices))
            }
            _ => Likeness::of((part.value.as_local().map(|_| part.frame), part.value, indices)),
        }
    }

    /// Two loads of one place are alike, whatever is stored in between.
    fn number_place(&self, detail: Detail, pointer: Part, indices: Indices) -> Likeness {
        let (variable, mut path) = (self.variable(pointer), self.path_to(detail, pointer, indices));
        if detail == Detail::Shape {
            let (types, mut ty) = (&self.module.types, self.type_in(variable));
            path.retain(|step| {
                let Some(outer) = ty else { return false };
                ty = types.element(outer).or_else(|| types.part(outer, step.index())).map(|(inner, _)| inner);
                types.as_struct(outer).is_some()
            });
        }
        Likeness::of((variable, path))
    }
}

fn is_lane_wise(op: Op) -> bool {
    op.effects() == Effects::PURE && matches!(op.row().signature, Signature::Lanes(..))
}
