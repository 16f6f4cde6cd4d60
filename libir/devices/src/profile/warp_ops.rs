//! The instructions of tensor cores and of their copy engine, which the interpreter runs as many ordinary ops.
//!
//! The requests of those ops are none that a GPU makes. So their spans go into a second copy of the sources, which
//! tells them apart and still serves a fault's message. Where the instruction has a model, an op that costs the same
//! keeps its span.

use std::collections::HashSet;

use kiln_interp::Counts;
use kiln_ir::{Builder, Member, Module, Op, Rewrite, Span, Struct, Value, Values, WarpOp};
use kiln_passes::analysis::WIDEST_ACCESS;

#[derive(Clone)]
pub struct Emulation {
    /// How many sources the module had.
    sources: u32,
    /// The instructions that reach memory past the units whose requests are counted.
    unmodelled: HashSet<Span>,
}

impl Emulation {
    /// Must come before the warp ops are expanded.
    pub fn mark(module: &mut Module) -> Emulation {
        let mut emulation = Emulation { sources: module.sources.len() as u32, unmodelled: HashSet::new() };
        for source in module.sources.clone().iter() {
            module.sources.push(source.clone());
        }
        for func in module.functions.ids() {
            module.rewrite(func, |b, id| {
                let Some(Op::Warp(op)) = b.body[id].op() else { return Rewrite::Keep };
                let (args, span) =
                    (b.body[id].args.clone(), b.body[id].span.or(b.module.functions[func].span));
                match op {
                    WarpOp::CopyRun => {
                        let count = elements_in_run(b, args[0]);
                        b.effect(Op::CopyAsync(count), &args);
                        return Rewrite::Remove;
                    }
                    WarpOp::LoadFragments { .. } => load_run(b, args[0]),
                    WarpOp::CopyPanel { .. } | WarpOp::MultiplyStaged { .. } => {
                        emulation.unmodelled.insert(span);
                    }
                    _ => {}
                }
                b.body[id].span = Span { source: span.source + emulation.sources, ..span };
                Rewrite::Keep
            });
        }
        emulation
    }

    /// The place in the source that `counts` belong to, and what of them a GPU would do.
    pub fn unmask(&self, span: Span, counts: Counts) -> (Span, Counts) {
        if span.source <= self.sources {
            return (span, counts);
        }
        let span = Span { source: span.source - self.sources, ..span };
        (span, Counts { uncounted_accesses: self.unmodelled.contains(&span).into(), ..Counts::default() })
    }
}

fn elements_in_run(b: &Builder, element: Value) -> u32 {
    WIDEST_ACCESS / b.module.types.size(b.pointee(element)) as u32
}

/// Loads the 16 bytes from `element` on, as each lane of `ldmatrix` does, and drops them.
fn load_run(b: &mut Builder, element: Value) {
    let Some((Op::Index, &[array, first])) = b.body.def_op(element) else {
        unreachable!("the verifier asks for an element")
    };
    let (ty, count) = (b.pointee(element), elements_in_run(b, element));
    let (mut members, mut pointers) = (Vec::new(), Values::new());
    for part in 0..count {
        members
            .push(Member { offset: part * WIDEST_ACCESS / count, ..Member::new(format!("part{part}"), ty) });
        let index = b.with_number(Op::Add, first, part.into());
        pointers.push(b.index(array, index));
    }
    let run = Struct { name: "Run".into(), members, size: WIDEST_ACCESS, align: WIDEST_ACCESS, tag: None };
    let run = b.module.types.intern_struct(run);
    b.typed(Op::LoadWide, run, &pointers);
}
