//! Passes that reshape kernels, so that they wait less for memory.

mod join_copy_tests;
mod load_next_trip;
mod mark_short_loops;
mod merge_invocations;
mod spread_counters;
mod unroll_ahead;

use kiln_ir::{FuncId, Local, Module, SideTable, Value};
use kiln_passes::optimize::{self, Pass};

use crate::Options;

/// What stands for the locals of some code in a copy of it.
type Map = SideTable<Local, Option<Value>>;

/// Gives, for each kernel whose blocks now run several workgroups, how many.
pub fn speed_up(module: &mut Module, options: &Options) -> SideTable<FuncId, Option<u32>> {
    let marked = module.functions.ids().filter(|&func| mark_short_loops::mark_short_loops(module, func));
    if marked.count() > 0 {
        optimize::run_passes(module, &[Pass::UnrollLoops, Pass::Simplify]);
        optimize::clean_up(module);
    }
    let (mut merged, mut has_changed) = (SideTable::default(), false);
    for func in module.functions.ids() {
        if !options.no_merge_invocations {
            merged[func] = merge_invocations::merge_invocations(module, func);
        }
        if merged[func].is_none() {
            has_changed |= spread_counters::spread_counters(module, func);
            has_changed |= join_copy_tests::join_copy_tests(module, func);
            has_changed |= load_next_trip::load_next_trip(module, func);
            has_changed |= unroll_ahead::unroll_ahead(module, func);
        }
        has_changed |= merged[func].is_some();
    }
    if has_changed {
        optimize::run_passes(module, &[Pass::Simplify, Pass::RemoveDeadCode]);
    }
    debug_assert_eq!(module.verify(), Ok(()));
    merged
}
