//! Optimises a module, with the passes of `kiln_passes::optimize`. Internal to Kiln.

use kiln_flags::one_of;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, FuncId, Module, Report};
use kiln_passes::Choice;
use kiln_passes::backend::{Again, verify_after};
pub use kiln_passes::optimize::{Level, Pass};
use kiln_passes::optimize::{Step, keep_reachable, run_pipeline};
use kiln_passes::speed::{Speed, Tuning};

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[group(id = "kopt")]
pub struct Options {
    /// How much to optimise
    #[arg(short = 'O', value_parser = one_of::<Level>(), default_value = Level::default().name())]
    pub level: Level,
    /// Run these passes, in this order, in place of a level's (`kopt --list-passes`)
    #[arg(long, value_parser = one_of::<Pass>(), value_name = "A,B", value_delimiter = ',')]
    #[arg(hide_possible_values = true)]
    pub passes: Vec<Pass>,
    /// Keep only these entry points, and what they use
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub entry: Vec<String>,
    /// Verify the IR after every pass, as a debug build always does
    #[arg(long)]
    pub verify_each: bool,
    /// `--merge` and `--remarks`, which `kiln` shares between the optimiser and the back end.
    #[arg(skip)]
    pub merge: Option<[u32; 3]>,
    #[arg(skip)]
    pub remarks: bool,
}

pub fn optimize(module: &mut Module, options: &Options, report: &mut Report) -> Result<(), Failed> {
    keep_chosen_entry(module, options, report)?;
    let listed: Vec<Step> = options.passes.iter().map(|&pass| Step::Run(pass)).collect();
    let steps = if listed.is_empty() { options.level.pipeline() } else { &listed };
    let verifies = options.verify_each || cfg!(debug_assertions);
    let mut speed = Speed::new(Tuning { forced_box: options.merge, ..Tuning::default() }, options.remarks);
    let verify =
        |pass: Pass, module: &Module| if verifies { verify_after(pass.name(), module) } else { Ok(()) };
    run_pipeline(module, steps, &mut speed, verify).map_err(|bug| report.fail(&module.sources, bug))?;
    speed.report(&module.sources, report);
    Ok(())
}

/// Optimises `module`, and verifies the result. If that is broken, the module is optimised once more, verified after
/// each pass, so that the report names the pass.
pub fn optimize_and_verify(
    module: &mut Module,
    again: Again,
    options: &Options,
    report: &mut Report,
) -> Result<(), Failed> {
    optimize(module, options, report)?;
    let Err(bug) = verify_after("kopt", module) else { return Ok(()) };
    if let Some(mut module) = again() {
        optimize(&mut module, &Options { verify_each: true, ..options.clone() }, report)?;
    }
    Err(report.fail(&module.sources, bug))
}

/// What `--entry` does.
pub fn keep_chosen_entry(module: &mut Module, options: &Options, report: &mut Report) -> Result<(), Failed> {
    let mut kept = Vec::new();
    for name in &options.entry {
        kept.extend(entries_named(module, name).map_err(|error| report.fail(&module.sources, error))?);
    }
    if !kept.is_empty() {
        keep_reachable(module, kept);
    }
    Ok(())
}

/// Entry points of several stages may share the name; all of them stay.
fn entries_named(module: &Module, name: &str) -> Result<Vec<FuncId>, Diagnostic> {
    let named = module.entry_points().filter(|(_, function, _)| function.name == name);
    let named: Vec<FuncId> = named.map(|(id, ..)| id).collect();
    if named.is_empty() {
        let names: Vec<String> =
            module.entry_points().map(|(_, function, _)| format!("`{}`", function.name)).collect();
        let note = if names.is_empty() {
            "the module has none".into()
        } else {
            format!("the module has {}", names.join(", "))
        };
        return Err(Diagnostic::error(E0611, format!("there is no entry point `{name}`")).note(note));
    }
    Ok(named)
}
