//! Marks as precise the roundings that a program makes for their own sake.
//!
//! ```text
//! s = a + b;  lost = b - (s - a)
//! ```
//!
//! Kiln never reassociates, but a driver may, and then finds that `lost` is zero. Nobody writes this but to get
//! the rounding error, so the steps that cancel keep their order without being asked. So do the error of a
//! product, `fma(a, b, -(a * b))`, and a conversion that is undone, `f32(f16(x))`.
//!
//! The search sees as far as a driver does: see [`Origins`]. Where it gives up, all such steps become precise.

mod cancellation;
mod packed_halves;
mod sums;
mod suspects;
mod traits;

use kiln_ir::{Body, Flags, Module, Op, Scalar};
use rustc_hash::FxHashSet;

use crate::analysis::{Origins, Part, Step};
use sums::{Sums, may_add};

pub fn protect_compensated_sums(module: &mut Module) {
    let has_floats =
        |body: &Body| body.locals.values().any(|local| local.ty.scalar().is_some_and(Scalar::is_float));
    if !module.bodies().any(|(_, body)| has_floats(body)) && !module.types.has_coop_matrices() {
        return;
    }
    let found = find_roundings(module).map(|found| [found, packed_halves::find(module)].concat());
    make_precise(module, found, |op| {
        may_add(op) || matches!(op, Op::Neg | Op::Mul | Op::MatScale | Op::Convert | Op::Pack2x16Float)
    });
}

/// `steps` is `None` if the search for them gave up. Then every op that `is_suspect` stands in.
pub(super) fn make_precise(module: &mut Module, steps: Option<Vec<Step>>, is_suspect: impl Fn(Op) -> bool) {
    let steps = steps.unwrap_or_else(|| {
        let insts = module.bodies().flat_map(|(func, body)| body.insts.iter().map(move |inst| (func, inst)));
        let suspects = insts.filter(|(_, (_, inst))| inst.op().is_some_and(&is_suspect));
        suspects.map(|(func, (id, _))| (func, id)).collect()
    });
    for (func, id) in steps {
        let body = module.functions[func].body.as_mut().expect("a step is in a body");
        if let (Some(op), Some(result)) = (body[id].op(), body[id].result()) {
            let ty = body[result].ty;
            body[id].flags |= Flags::PRECISE.applicable(op, Some(ty));
        }
    }
}

fn find_roundings(module: &Module) -> Option<Vec<Step>> {
    let suspects = suspects::find(module);
    if suspects.is_empty() {
        return Some(Vec::new());
    }
    let (origins, ops) =
        Origins::new(module, |step, op| (may_add(op) || op == Op::Convert) && suspects.contains(&step));
    let (mut sums, mut found, mut widened) = (Sums::new(&origins), Vec::new(), FxHashSet::default());
    for (frame, id) in ops.into_iter().take_while(|_| !origins.has_given_up()) {
        let (inst, scalars) = origins.inst(frame, id);
        for part in scalars {
            match inst.op() {
                Some(Op::Convert) => {
                    find_narrowings(&origins, part.same_lane_of(inst.args[0]), &mut widened, &mut found)
                }
                _ => sums.add(part),
            }
        }
    }
    cancellation::find(&origins, sums.finish(), &mut found);
    (!origins.has_given_up()).then_some(found)
}

/// A driver may take `narrow`, once it is widened, for the number that was rounded to it.
fn find_narrowings(origins: &Origins, narrow: Part, seen: &mut FxHashSet<Part>, found: &mut Vec<Step>) {
    let Some(scalar) = origins.scalar_of(narrow) else { return };
    let mut pending = vec![narrow];
    while let Some(part) = pending.pop().map(|part| origins.of(part)) {
        if !seen.insert(part) {
            continue;
        }
        match origins.def(part) {
            Some((step, Op::Convert, &[source])) if !is_exact(origins, part.same_lane_of(source), scalar) => {
                found.push(step)
            }
            Some((_, Op::Neg | Op::Abs, &[operand])) => pending.push(part.same_lane_of(operand)),
            _ => pending.extend(origins.choices(part).iter().map(|choice| choice.part)),
        }
    }
}

/// Whether `source` is a number that `narrow` has.
fn is_exact(origins: &Origins, source: Part, narrow: Scalar) -> bool {
    matches!(origins.def(origins.of(source)), Some((_, Op::Unpack2x16Float | Op::QuantizeToF16, _)))
        || origins.scalar_of(source).is_none_or(|source| {
            source == Scalar::Bool || source.is_float() && source.bits() <= narrow.bits()
        })
}
