//! Passes that keep the meaning of a module and make it cheaper, and the pipelines that list them.
//!
//! Every pass takes any verified module, keeps source names, keeps the invocations that run each convergent
//! op together, and adds no fault. Each is linear, and its result does not depend on how ids are numbered.

mod fold_ranges;
mod fold_tables;
mod forward_loads;
mod hoist_invariants;
mod inline_calls;
mod join_exits;
mod localize_globals;
mod merge_returns;
mod promote_variables;
mod remove_dead_code;
mod remove_unused_symbols;
mod simplify;
mod speculation;
mod split_aggregates;
mod unroll_loops;

use kiln_ir::{Body, Builder, FuncId, FunctionEffects, Module, SideTable, limits};

pub use inline_calls::{inline_calls, inline_unless_large};
pub(crate) use join_exits::{ExitKind, join_exits};
pub use kiln_ir::{Setting, resolve_overrides};
pub(crate) use merge_returns::merge_returns;
pub use remove_unused_symbols::{keep_reachable, keep_reachable_functions, remove_unused_symbols};
pub(crate) use speculation::can_speculate;

use crate::Choice;
use crate::choice::choices;
use crate::speed::Speed;

/// How many instructions unrolling may add to a module, besides as many as it has.
const UNROLL_GROWTH: usize = 200_000;

choices! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Level {
        /// Change nothing
        O0 "0",
        /// Simplify each function, and keep every call and loop
        O1 "1",
        /// Also inline, unroll and move code
        #[default]
        O2 "2",
    }
}

choices! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Pass {
        /// Copy functions that are small or called once into their callers
        InlineCalls "inline_calls",
        /// Read variables that nothing writes straight from their constant
        FoldTables "fold_tables",
        /// Make function variables of private globals that only entry points use
        LocalizeGlobals "localize_globals",
        /// Give each part of a struct, array or matrix variable a variable of its own
        SplitAggregates "split_aggregates",
        /// Turn variables into SSA values
        PromoteVariables "promote_variables",
        /// Fold constants, apply algebra, merge common subexpressions, straighten control flow
        Simplify "simplify",
        /// Fold what the ranges of integers decide
        FoldRanges "fold_ranges",
        /// Reuse stored and loaded values, and drop overwritten stores
        ForwardLoads "forward_loads",
        /// Move loop invariants out of their loops
        HoistInvariants "hoist_invariants",
        /// Replace short loops by copies of their bodies
        UnrollLoops "unroll_loops",
        /// The same for long loops that index local arrays, so that those can be promoted
        UnrollForRegisters "unroll_for_registers",
        /// Drop instructions, variables and results that nothing observes
        RemoveDeadCode "remove_dead_code",
        /// Drop functions, globals and resources that no entry point or export reaches
        RemoveUnusedSymbols "remove_unused_symbols",
        /// Spell arithmetic on positions in scalar ops
        ScalarizeIndices "scalarize_indices",
        /// Give counted loops one shape
        CanonicalizeLoops "canonicalize_loops",
        /// Unroll short loops that touch memory
        UnrollShortLoops "unroll_short_loops",
        /// Give lanes their own copies of a histogram in workgroup memory
        SpreadCounters "spread_counters",
        /// Give each thread a box of invocations
        MergeInvocations "merge_invocations",
        /// Test the range of a loop or a block once, for a version without checks
        VersionRanges "version_ranges",
        /// Run several trips at a time, loads first
        UnrollAhead "unroll_ahead",
        /// Compute equal indices once, and neighbours from them
        ShareIndices "share_indices",
        /// Leave only the loads of short branches under their conditions
        PredicateLoads "predicate_loads",
        /// Make wide accesses of neighbouring ones
        VectorizeAccesses "vectorize_accesses",
        /// Load a loop's next tile while it works on this one
        LoadNextTrip "load_next_trip",
        /// Divide by constants and by invariants with a reciprocal
        DivideByMultiplying "divide_by_multiplying",
        /// Fuse float products with their sums
        FuseMultiplyAdds "fuse_multiply_adds",
        /// Convert bit fields to floats without a conversion
        ConvertFields "convert_fields",
        /// Let a subgroup share an atomic
        CombineAtomics "combine_atomics",
    }
}

/// One step of a pipeline.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Run(Pass),
    /// Runs the first pass, and then the others on only the functions that it changed.
    Then(Pass, &'static [Pass]),
}

const CLEAN_UP: &[Pass] =
    &[Pass::SplitAggregates, Pass::PromoteVariables, Pass::Simplify, Pass::RemoveDeadCode];

impl Level {
    pub fn pipeline(self) -> &'static [Step] {
        use {Pass::*, Step::*};
        match self {
            Level::O0 => &[],
            Level::O1 => &[
                Run(FoldTables),
                Run(LocalizeGlobals),
                Run(SplitAggregates),
                Run(PromoteVariables),
                Run(Simplify),
                Run(ForwardLoads),
                Run(RemoveDeadCode),
                Run(RemoveUnusedSymbols),
            ],
            Level::O2 => &[
                Run(RemoveUnusedSymbols),
                Run(SplitAggregates),
                Run(PromoteVariables),
                Run(InlineCalls),
                Run(RemoveUnusedSymbols),
                Run(FoldTables),
                Run(LocalizeGlobals),
                Run(SplitAggregates),
                Run(PromoteVariables),
                Run(Simplify),
                Run(RemoveDeadCode),
                Then(UnrollLoops, &[Simplify, SplitAggregates, PromoteVariables]),
                Run(ForwardLoads),
                Run(FoldRanges),
                Run(Simplify),
                Run(HoistInvariants),
                Run(RemoveDeadCode),
                Run(RemoveUnusedSymbols),
            ],
        }
    }
}

/// Runs the pipeline of `level`, and compacts the module.
pub fn optimize(module: &mut Module, level: Level) {
    run_steps(module, level.pipeline());
    module.compact();
}

/// For a target whose driver would leave local arrays in memory: unrolls the loops that index them, however
/// much code that makes, and promotes them. Needs promoted counters, and keeps the ids of all symbols.
pub fn unroll_for_registers(module: &mut Module) {
    use Pass::*;
    const ROUND: Step = Step::Then(
        UnrollForRegisters,
        &[
            Simplify,
            SplitAggregates,
            PromoteVariables,
            Simplify,
            ForwardLoads,
            Simplify,
            HoistInvariants,
            RemoveDeadCode,
        ],
    );
    // An inner loop's bounds may become constants only in the outer loop's copies.
    run_steps(module, &[ROUND, ROUND]);
}

fn run_steps(module: &mut Module, steps: &[Step]) {
    run_steps_for_speed(module, steps, &mut Speed::default());
}

/// Runs one of the passes for speed, and cleans up the functions that it has changed.
pub fn speed_up(module: &mut Module, pass: Pass, speed: &mut Speed) {
    use Pass::*;
    let then: &[Pass] = match pass {
        ScalarizeIndices | VersionRanges | SpreadCounters => &[Simplify, RemoveDeadCode],
        CanonicalizeLoops => &[Simplify, HoistInvariants, RemoveDeadCode],
        // Constant indices may have freed an array for registers, or shown that an outer loop repeats its loads.
        UnrollShortLoops => &[
            Simplify,
            SplitAggregates,
            PromoteVariables,
            HoistInvariants,
            RemoveDeadCode,
            CanonicalizeLoops,
            Simplify,
            HoistInvariants,
            RemoveDeadCode,
        ],
        UnrollAhead => &[Simplify],
        PredicateLoads => &[Simplify, RemoveDeadCode],
        VectorizeAccesses => &[HoistInvariants],
        ShareIndices => &[ForwardLoads, HoistInvariants, RemoveDeadCode],
        ConvertFields => &[Simplify, RemoveDeadCode],
        LoadNextTrip | FuseMultiplyAdds => &[RemoveDeadCode],
        _ => &[],
    };
    run_steps_for_speed(module, &[Step::Then(pass, then)], speed);
}

/// Runs passes on one function, of which no call and no load has an effect.
pub fn run_on_function(module: &mut Module, func: FuncId, passes: &[Pass]) {
    let mut runner = Runner { effects: Some(FunctionEffects::default()), ..Runner::default() };
    for &pass in passes {
        runner.run(module, pass, &mut vec![func], &mut Speed::default());
    }
}

fn run_steps_for_speed(module: &mut Module, steps: &[Step], speed: &mut Speed) {
    let Ok(()) = run_pipeline(module, steps, speed, |_, _| Ok::<_, std::convert::Infallible>(()));
}

/// Promotes variables, simplifies and drops dead code, as a back end does after lowering. It inlines
/// nothing, keeps the ids of all symbols, and keeps guards.
pub fn clean_up(module: &mut Module) {
    run_passes(module, CLEAN_UP);
}

/// [`clean_up`] for output that people read: the source's short branches do not become selects.
pub fn clean_up_keeping_branches(module: &mut Module) {
    Runner { keeps_branches: true, ..Runner::default() }.run_all(module, CLEAN_UP);
}

/// Runs `steps`, and makes no selects of branches.
pub fn run_keeping_branches(module: &mut Module, steps: &[Step]) {
    let runner = Runner { keeps_branches: true, ..Runner::default() };
    let Ok(()) =
        runner.run_steps(module, steps, &mut Speed::default(), |_, _| Ok::<_, std::convert::Infallible>(()));
}

pub fn run_passes(module: &mut Module, passes: &[Pass]) {
    Runner::default().run_all(module, passes);
}

/// Runs `steps`, and shows `inspect` the module after each pass that had a function to work on.
pub fn run_pipeline<E>(
    module: &mut Module,
    steps: &[Step],
    speed: &mut Speed,
    inspect: impl FnMut(Pass, &Module) -> Result<(), E>,
) -> Result<(), E> {
    Runner::default().run_steps(module, steps, speed, inspect)
}

impl std::fmt::Display for Pass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Default)]
struct Runner {
    /// Kept while the functions keep their ids: a pass never adds an effect.
    effects: Option<FunctionEffects>,
    /// The functions that are known to have no variables, and so need no search for them.
    is_promoted: SideTable<FuncId, bool>,
    unroll_budget: Option<usize>,
    moved_pieces: usize,
    keeps_branches: bool,
}

impl Runner {
    fn run_steps<E>(
        mut self,
        module: &mut Module,
        steps: &[Step],
        speed: &mut Speed,
        mut inspect: impl FnMut(Pass, &Module) -> Result<(), E>,
    ) -> Result<(), E> {
        for &step in steps {
            let (first, rest) = match step {
                Step::Run(pass) => (pass, &[][..]),
                Step::Then(pass, rest) => (pass, rest),
            };
            let mut functions: Vec<FuncId> = module.functions.ids().collect();
            for &pass in [first].iter().chain(rest) {
                if !functions.is_empty() {
                    self.run(module, pass, &mut functions, speed);
                    inspect(pass, module)?;
                }
            }
        }
        Ok(())
    }

    fn run_all(mut self, module: &mut Module, passes: &[Pass]) {
        for &pass in passes {
            self.run(module, pass, &mut module.functions.ids().collect(), &mut Speed::default());
        }
    }

    /// Runs `pass` on `functions`. Unrolling, and each pass for speed, leaves in the list only those that it changed.
    fn run(&mut self, module: &mut Module, pass: Pass, functions: &mut Vec<FuncId>, speed: &mut Speed) {
        kiln_ir::as_pass(pass.name(), || self.dispatch(module, pass, functions, speed));
    }

    fn dispatch(&mut self, module: &mut Module, pass: Pass, functions: &mut Vec<FuncId>, speed: &mut Speed) {
        match pass {
            Pass::InlineCalls => {
                if module.has_callable_functions() {
                    inline_calls::inline_within_budget(module);
                    self.is_promoted = SideTable::default();
                }
            }
            Pass::FoldTables => fold_tables::fold_tables(module, &self.is_promoted),
            Pass::LocalizeGlobals => localize_globals::localize_globals(module)
                .into_iter()
                .for_each(|func| self.is_promoted[func] = false),
            Pass::RemoveUnusedSymbols => {
                let count = module.functions.len();
                remove_unused_symbols::remove_in_place(module);
                if module.functions.len() < count {
                    self.is_promoted = SideTable::default();
                }
                self.effects = None;
            }
            Pass::SplitAggregates => {
                for &func in functions.iter().filter(|&&func| !self.is_promoted[func]) {
                    split_aggregates::split_aggregates(module, func, &mut self.moved_pieces);
                }
            }
            Pass::PromoteVariables => {
                for &func in functions.iter() {
                    if !self.is_promoted[func] {
                        self.is_promoted[func] =
                            module.edit(func, promote_variables::promote_variables) == Some(true);
                    }
                }
            }
            Pass::Simplify => {
                let keeps_branches = self.keeps_branches;
                self.edit_with_effects(module, functions, |b, effects| {
                    simplify::simplify(b, effects, keeps_branches)
                });
            }
            Pass::FoldRanges => functions.iter().for_each(|&func| fold_ranges::fold_ranges(module, func)),
            Pass::ForwardLoads => self.edit_with_effects(module, functions, forward_loads::forward_loads),
            Pass::HoistInvariants => {
                self.edit_with_effects(module, functions, hoist_invariants::hoist_invariants)
            }
            Pass::UnrollLoops | Pass::UnrollForRegisters => {
                let for_registers = pass == Pass::UnrollForRegisters;
                let budget = self.unroll_budget.get_or_insert_with(|| {
                    let size: usize = module.bodies().map(|(_, body)| body.count_insts(Body::ROOT)).sum();
                    (UNROLL_GROWTH + size).min(limits::INSTS.saturating_sub(size) / 2)
                });
                functions.retain(|&func| {
                    module.edit(func, |b| unroll_loops::unroll_loops(b, for_registers, budget)) == Some(true)
                });
            }
            Pass::RemoveDeadCode => {
                self.edit_with_effects(module, functions, remove_dead_code::remove_dead_code)
            }
            Pass::ScalarizeIndices
            | Pass::CanonicalizeLoops
            | Pass::UnrollShortLoops
            | Pass::SpreadCounters
            | Pass::MergeInvocations
            | Pass::VersionRanges
            | Pass::UnrollAhead
            | Pass::ShareIndices
            | Pass::PredicateLoads
            | Pass::VectorizeAccesses
            | Pass::LoadNextTrip
            | Pass::DivideByMultiplying
            | Pass::FuseMultiplyAdds
            | Pass::ConvertFields
            | Pass::CombineAtomics => {
                let effects = self.effects.get_or_insert_with(|| FunctionEffects::of_callable(module));
                functions.retain(|&func| speed.run(module, func, pass, effects));
                if pass == Pass::UnrollShortLoops && !functions.is_empty() {
                    self.dispatch(module, Pass::UnrollLoops, functions, speed);
                }
            }
        }
    }

    fn edit_with_effects(
        &mut self,
        module: &mut Module,
        functions: &[FuncId],
        pass: impl Fn(&mut Builder, &FunctionEffects),
    ) {
        let effects = self.effects.get_or_insert_with(|| FunctionEffects::of_callable(module));
        for &func in functions {
            module.edit(func, |b| pass(b, effects));
        }
    }
}
