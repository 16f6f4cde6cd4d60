//! A quick first look, which spares the search all the ops in which nothing can cancel.

use kiln_ir::{Module, Op, Scalar};
use rustc_hash::FxHashSet;

use super::sums::may_add;
use super::traits::{Kind, SUM, Survey, TAKES_OFF};
use crate::analysis::Step;

/// The sums that take something off and have another among their terms, and the conversions that widen a float.
pub fn find(module: &Module) -> FxHashSet<Step> {
    let (mut suspects, mut sums) = (FxHashSet::default(), Vec::new());
    let survey = Survey::new(module, |ty| module.types.contents(ty).has_floats());
    let traits = survey.run(|step, body, op, inst| {
        let kind = match op {
            Op::Add => Kind::Add,
            Op::Sub => Kind::Subtract,
            Op::Neg => Kind::Negate,
            Op::Mul | Op::Div | Op::MatScale => Kind::Multiply,
            _ if may_add(op) => Kind::MultiplyAndAdd,
            Op::Convert => {
                let narrow =
                    module.type_of(body, inst.args[0]).scalar().filter(|scalar| scalar.is_float())?;
                let widens = Some(narrow.bits()) < body[inst.results[0]].ty.scalar().map(Scalar::bits);
                suspects.extend(widens.then_some(step));
                return None;
            }
            _ => return None,
        };
        if may_add(op) {
            sums.push((step, kind, [0, 1, 2].map(|index| inst.args.get(index).copied())));
        }
        Some(kind)
    });
    for (step @ (func, _), kind, args) in sums {
        let terms = kind.terms(args.map(|arg| arg.map_or(0, |arg| traits.of(func, arg))));
        if terms & TAKES_OFF != 0 && (terms & SUM != 0 || kind == Kind::MultiplyAndAdd) {
            suspects.insert(step);
        }
    }
    suspects
}
