//! Passes that reshape kernels, so that they wait less for memory.

mod join_copy_tests;
mod load_next_trip;
mod mark_short_loops;
mod merge_invocations;
mod spread_counters;
mod unroll_ahead;

pub use join_copy_tests::with_joined_copy_tests;
use kiln_ir::{FuncId, Local, Module, Op, SideTable, Value};
use kiln_passes::optimize::{self, Pass};

/// What stands for the locals of some code in a copy of it.
type Map = SideTable<Local, Option<Value>>;

/// The passes for speed, in their order, and what they have done so far.
#[derive(Default)]
pub struct SpeedPasses {
    /// For each kernel whose blocks now run several workgroups, how many.
    pub merged: SideTable<FuncId, Option<u32>>,
    has_copied: bool,
    has_left_dead_code: bool,
}

impl SpeedPasses {
    pub fn unroll_short_loops(&mut self, module: &mut Module) {
        let marked = module.functions.ids().filter(|&func| mark_short_loops::mark_short_loops(module, func));
        if marked.count() == 0 {
            return;
        }
        optimize::run_passes(module, &[Pass::UnrollLoops, Pass::Simplify]);
        // Constant indices may have freed an array for registers.
        if module.has_op(|op| op == Op::Var) {
            optimize::clean_up(module);
        }
        self.has_left_dead_code = true;
    }

    pub fn merge_invocations(&mut self, module: &mut Module) {
        for func in module.functions.ids() {
            self.merged[func] = merge_invocations::merge_invocations(module, func);
            self.has_copied |= self.merged[func].is_some();
        }
    }

    pub fn spread_counters(&mut self, module: &mut Module) {
        self.has_copied |= self.on_unmerged(module, spread_counters::spread_counters);
    }

    pub fn load_next_trip(&mut self, module: &mut Module) {
        self.has_left_dead_code |= self.on_unmerged(module, load_next_trip::load_next_trip);
    }

    pub fn unroll_ahead(&mut self, module: &mut Module) {
        self.has_copied |= self.on_unmerged(module, unroll_ahead::unroll_ahead);
    }

    /// Shares what the copies have in common, and drops what nothing uses now.
    pub fn simplify_copies(&self, module: &mut Module) {
        if self.has_copied {
            optimize::run_passes(module, &[Pass::Simplify, Pass::RemoveDeadCode]);
        } else if self.has_left_dead_code {
            optimize::run_passes(module, &[Pass::RemoveDeadCode]);
        }
    }

    /// Gives whether `pass` has changed any function. The loops of a merged kernel are only its slow path.
    fn on_unmerged(&self, module: &mut Module, pass: fn(&mut Module, FuncId) -> bool) -> bool {
        let mut has_changed = false;
        for func in module.functions.ids().filter(|&func| self.merged[func].is_none()) {
            has_changed |= pass(module, func);
        }
        has_changed
    }
}
