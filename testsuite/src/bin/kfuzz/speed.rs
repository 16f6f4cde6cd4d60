//! Runs a back end's passes for speed, and leaves a module for the interpreter.

use std::fmt;

use kgen_ptx::Ptx;
use kgen_spirv::Spirv;
use kiln_ir::Module;
use kiln_passes::Bounds;
use kiln_passes::backend::{Backend, inspect_until};
use kiln_passes::lower::{self, BoundsGuards};

use crate::case;

const MERGING: &str = "merge_invocations";
/// Those of PTX's passes, besides merging, whose changes are counted.
const COUNTED: [&str; 14] = [
    "scalarize_indices",
    "canonicalize_loops",
    "unroll_short_loops",
    "spread_counters",
    "version_ranges",
    "unroll_ahead",
    "predicate_loads",
    "share_indices",
    "vectorize_accesses",
    "load_next_trip",
    "divide_by_multiplying",
    "convert_fields",
    "fuse_multiply_adds",
    "combine_atomics",
];
/// The step after the portable passes, which stands for each target's own guards.
const GUARDING: &str = "guard_bounds";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PassList {
    /// All of PTX's passes.
    Ptx,
    /// SPIR-V's up to its passes for speed, which WGSL and OpenCL share.
    Portable,
}

/// A pass for speed has changed a program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Firing {
    Pass(&'static str),
    Merging { list: PassList, is_forced: bool },
}

impl Firing {
    pub fn all() -> impl Iterator<Item = Firing> {
        let lists = [PassList::Ptx, PassList::Portable].into_iter();
        let mergings =
            lists.flat_map(|list| [false, true].map(|is_forced| Firing::Merging { list, is_forced }));
        COUNTED.into_iter().map(Firing::Pass).chain(mergings)
    }
}

impl fmt::Display for Firing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Firing::Pass(name) => f.write_str(name),
            Firing::Merging { list, is_forced } => {
                write!(f, "{MERGING} for {list}, with a {} box", if is_forced { "forced" } else { "chosen" })
            }
        }
    }
}

impl fmt::Display for PassList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == PassList::Ptx { "PTX" } else { "SPIR-V" })
    }
}

/// The module as one pass has left it.
pub struct Stage {
    pub pass: &'static str,
    pub module: Module,
    /// Whether the guards are in the code by now.
    pub is_guarded: bool,
}

impl PassList {
    /// The module after each pass that changes it, and after the guards.
    pub fn stages(self, module: &Module, options: &kiln::Options) -> Result<Vec<Stage>, String> {
        let mut stages = vec![Stage { pass: "the optimiser", module: module.clone(), is_guarded: false }];
        let mut keep = |pass, module: &Module| {
            let before = &stages[stages.len() - 1];
            if pass == GUARDING || module.functions != before.module.functions {
                let is_guarded = before.is_guarded || pass == GUARDING;
                stages.push(Stage { pass, module: module.clone(), is_guarded });
            }
        };
        let (module, target) = (module.clone(), &options.target);
        case::reported(|report| {
            if self == PassList::Ptx {
                let last = Ptx::PASSES[Ptx::PASSES.len() - 1].name;
                return inspect_until::<Ptx>(module, last, &options.ptx, target, report, keep).map(drop);
            }
            // The next pass would add a buffer that the interpreter's host does not fill.
            let mut module =
                inspect_until::<Spirv>(module, MERGING, &options.spirv, target, report, &mut keep)?;
            if target.bounds == Bounds::Safe {
                lower::guard_bounds(&mut module, BoundsGuards::ALL);
            }
            keep(GUARDING, &module);
            Ok(())
        })?;
        Ok(stages)
    }

    /// What `stage` shows to have fired.
    pub fn firing(self, stage: &Stage, options: &kiln::Options) -> Option<Firing> {
        if stage.pass != MERGING {
            return COUNTED.contains(&stage.pass).then_some(Firing::Pass(stage.pass));
        }
        let is_merged = stage.module.entry_points().any(|(.., entry)| entry.merged().is_some());
        is_merged.then_some(Firing::Merging { list: self, is_forced: options.target.merge.is_some() })
    }
}
