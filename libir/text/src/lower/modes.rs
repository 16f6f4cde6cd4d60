//! Honours what an entry point asks of all its code, in a language that has no execution modes.
//!
//! | The source asks for | The code gets |
//! |---|---|
//! | an invariant output but the position | precise arithmetic |
//! | infinities, NaN and signed zeros | precise arithmetic on hidden operands; comparisons that test for NaN |
//! | rounding to even in `f16`, or a precise conversion to it | conversions that round first, and so are exact |
//! | sample shading | a use of the sample's index that could change the output |
//!
//! A back end refuses reconvergence where it would matter. The other modes are about subnormals and the last bit of
//! a result, which the accuracy of WGSL and GLSL leaves open.

use std::collections::{BTreeMap, BTreeSet};

use kiln_ir::{
    Body, Builtin, EntryPoint, Exit, Flags, FuncId, Mode, Module, Op, Output, Rewrite, Scalar, SideTable,
    Type,
};
use kiln_passes::lower::{nearest_f16, round_before_narrowing};

use super::helpers::{Helpers, spell};
use crate::places::bodies_reached_by;

/// A sample mask has a bit for each sample.
const MOST_SAMPLES: f64 = 32.0;

pub fn apply_float_modes(module: &mut Module) {
    let mut needs = BTreeMap::<FuncId, Needs>::new();
    for (id, _, entry) in module.entry_points() {
        let own = Needs::of(entry);
        if own != Needs::default() {
            for func in module.callees_first([id]) {
                needs.entry(func).or_default().add(&own);
            }
        }
    }
    let mut helpers = Helpers::default();
    for (func, needs) in needs {
        make_precise(module, func, |scalar| needs.is_invariant || needs.specials.contains(&scalar));
        if !needs.specials.is_empty() {
            test_for_nan(module, func);
        }
        if needs.rounds_f16_to_even {
            // WGSL lets a conversion to `f16` round either way.
            round_to_halves(module, func, Flags::NONE, &mut helpers);
        }
    }
    // A driver may take `f32(f16(x))` for `x`, even with other steps in between.
    for func in module.functions.ids() {
        if module.functions[func].body.as_ref().is_some_and(Body::may_be_precise) {
            round_to_halves(module, func, Flags::PRECISE, &mut helpers);
        }
    }
}

fn round_to_halves(module: &mut Module, func: FuncId, flags: Flags, helpers: &mut Helpers) {
    round_before_narrowing(module, func, flags, |b, x| {
        let (name, ty) = (format!("nearest_f16_{}", spell(b, b.type_of(x))), b.type_of(x));
        helpers
            .call(b, name, &[("x", x)], ty.with_scalar(Scalar::F32), |_, b, params| nearest_f16(b, params[0]))
    });
}

/// What the entry points that run a function ask of its floats.
#[derive(Default, PartialEq)]
struct Needs {
    is_invariant: bool,
    /// The scalars that keep infinities, NaN and the sign of zero.
    specials: BTreeSet<Scalar>,
    rounds_f16_to_even: bool,
}

impl Needs {
    fn of(entry: &EntryPoint) -> Needs {
        let mut needs = Needs { is_invariant: has_invariant_output(entry), ..Needs::default() };
        for &mode in &entry.modes {
            match mode {
                Mode::PreserveSpecials(scalar) => _ = needs.specials.insert(scalar),
                Mode::RoundToEven(scalar) => needs.rounds_f16_to_even |= scalar == Scalar::F16,
                Mode::SampleShading | Mode::MaximalReconvergence | Mode::SubgroupUniformControlFlow => {}
                Mode::PostDepthCoverage
                | Mode::FullQuads
                | Mode::QuadDerivatives
                | Mode::DerivativeGroups(_) => {}
                Mode::Merged(_)
                | Mode::InvariantBuiltins
                | Mode::PreserveSubnormals(_)
                | Mode::FlushSubnormals(_) => {}
            }
        }
        needs
    }

    fn add(&mut self, other: &Needs) {
        self.is_invariant |= other.is_invariant;
        self.specials.extend(&other.specials);
        self.rounds_f16_to_even |= other.rounds_f16_to_even;
    }
}

/// A fragment stage surely runs for each sample only if the sample's index contributes to its output.
pub fn keep_sample_shading(module: &mut Module) {
    for id in module.functions.ids() {
        let entry = module.functions[id].entry.as_ref();
        let reads_index = |body: &Body| body.has_op(Body::ROOT, |op| op == Op::Builtin(Builtin::SampleIndex));
        if !entry.is_some_and(|entry| entry.modes.contains(&Mode::SampleShading))
            || bodies_reached_by(module, id).any(reads_index)
        {
            continue;
        }
        module.edit(id, |b| {
            b.prepend(Body::ROOT, |b| {
                let index = b.builtin(Builtin::SampleIndex);
                let never = b.with_number(Op::Ge, index, MOST_SAMPLES);
                b.if_then(never, |b| {
                    b.effect(Op::Demote, &[]);
                    Exit::DONE
                });
            });
        });
    }
}

/// The functions that an entry point with such a mode runs.
pub fn functions_under(module: &Module, is_wanted: impl Fn(Mode) -> bool) -> SideTable<FuncId, bool> {
    let entries = module.entry_points().filter(|(.., entry)| entry.modes.iter().copied().any(&is_wanted));
    let mut found = SideTable::default();
    for func in module.callees_first(entries.map(|(id, ..)| id)) {
        found[func] = true;
    }
    found
}

/// Whether there is one besides the position, which the language can mark itself.
fn has_invariant_output(entry: &EntryPoint) -> bool {
    entry.outputs.iter().any(|output| match output {
        Output::Location(location) => location.invariant,
        Output::Position { .. } => false,
        _ => entry.modes.contains(&Mode::InvariantBuiltins),
    })
}

fn make_precise(module: &mut Module, func: FuncId, is_wanted: impl Fn(Scalar) -> bool) {
    let Some(body) = &mut module.functions[func].body else { return };
    for inst in body.insts.values_mut() {
        let result = inst.result().map(|result| body.locals[result].ty);
        if let Some(op) = inst.op()
            && result.and_then(Type::scalar).is_some_and(&is_wanted)
        {
            inst.flags |= Flags::PRECISE.applicable(op, result);
        }
    }
}

/// A driver that assumes there is no NaN turns `!(a < b)` into `a >= b`, and `a == a` into true.
fn test_for_nan(module: &mut Module, func: FuncId) {
    module.rewrite(func, |b, id| {
        let (Some(op @ (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge)), &[x, y]) =
            (b.body[id].op(), b.body[id].args.as_slice())
        else {
            return Rewrite::Keep;
        };
        if !b.type_of(x).scalar().is_some_and(Scalar::is_float) {
            return Rewrite::Keep;
        }
        let are_nan = [x, y].map(|side| b.op(Op::IsNan, &[side]));
        let unordered = b.op(Op::Or, &are_nan);
        let holds = b.op(op, &[x, y]);
        if op == Op::Ne {
            return Rewrite::Replace(b.op(Op::Or, &[holds, unordered]));
        }
        let ordered = b.op(Op::Not, &[unordered]);
        Rewrite::Replace(b.op(Op::And, &[holds, ordered]))
    });
}
