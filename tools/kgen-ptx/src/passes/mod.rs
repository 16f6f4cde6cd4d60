//! Passes that reshape kernels, so that they wait less for memory.

mod join_copy_tests;
mod load_next_trip;
mod mark_short_loops;
mod merge_invocations;
mod spread_counters;
mod unroll_ahead;

pub use join_copy_tests::join_copy_tests;
use kiln_ir::{FuncId, Local, Module, Op, SideTable, Value};
use kiln_passes::optimize::{self, Pass};

use crate::Options;

/// What stands for the locals of some code in a copy of it.
type Map = SideTable<Local, Option<Value>>;

/// Gives, for each kernel whose blocks now run several workgroups, how many.
pub fn speed_up(module: &mut Module, options: &Options) -> SideTable<FuncId, Option<u32>> {
    let marked = module.functions.ids().filter(|&func| mark_short_loops::mark_short_loops(module, func));
    let has_unrolled = marked.count() > 0;
    if has_unrolled {
        optimize::run_passes(module, &[Pass::UnrollLoops, Pass::Simplify]);
        // Constant indices may have freed an array for registers.
        if module.has_op(|op| op == Op::Var) {
            optimize::clean_up(module);
        }
    }
    let (mut merged, mut has_copied, mut has_moved) = (SideTable::default(), false, false);
    for func in module.functions.ids() {
        if !options.no_merge_invocations {
            merged[func] = merge_invocations::merge_invocations(module, func);
        }
        if merged[func].is_none() {
            has_copied |= spread_counters::spread_counters(module, func);
            has_moved |= load_next_trip::load_next_trip(module, func);
            has_copied |= unroll_ahead::unroll_ahead(module, func);
        }
        has_copied |= merged[func].is_some();
    }
    if has_copied {
        optimize::run_passes(module, &[Pass::Simplify, Pass::RemoveDeadCode]);
    } else if has_moved || has_unrolled {
        optimize::run_passes(module, &[Pass::RemoveDeadCode]);
    }
    merged
}
