//! What a back end is: one list of passes, and a printer that only spells what they leave.
//!
//! Each pass takes a verified module and leaves one, so the IR after any of them can be written out and read by
//! the next tool. Whatever a later pass or the printer must know is in the module, or in the back end's own state.

use kiln_ir::{Body, Diagnostic, DiagnosticCode, Failed, Module, Report, Severity};

use crate::lower::TOO_MANY_COPIES;
use crate::optimize::{Level, Pass, optimize, speed_up};
use crate::speed::{Speed, Tuning};
use crate::{Generated, TargetOptions};

/// A target. `Self` is what its passes tell later ones and the printer, such as the print sites.
pub trait Backend: Default + 'static {
    type Options;

    /// In the order in which they run. Their names are unique.
    const PASSES: &[Lowering<Self>];

    /// What the passes for speed are told of the target.
    fn tuning() -> Tuning {
        Tuning::default()
    }

    fn print(module: &Module, job: Job<Self>) -> Result<Generated, Stop>;
}

/// One pass of a back end.
pub struct Lowering<B: Backend> {
    /// For `--dump-after`, and for the message if it breaks the IR.
    pub name: &'static str,
    pub run: fn(&mut Module, &mut Job<B>) -> Result<(), Stop>,
}

/// Lists a back end's passes, each as `name => what it does;`. There, `?` stops on an error.
#[macro_export]
macro_rules! passes {
    (|$module:ident, $job:ident| $($name:ident => $action:expr;)*) => {
        &[$($crate::backend::Lowering {
            name: stringify!($name),
            run: |$module, #[allow(unused_variables)] $job| {
                let () = $action;
                Ok(())
            },
        }),*]
    };
}

/// All that a pass has besides the module.
pub struct Job<'a, B: Backend> {
    pub options: &'a B::Options,
    pub target: &'a TargetOptions,
    /// For warnings, and for a pass that has several errors.
    pub report: &'a mut Report,
    pub speed: &'a mut Speed,
    pub state: B,
}

impl<B: Backend> Job<'_, B> {
    /// Runs one of the passes for speed.
    pub fn speed_up(&mut self, module: &mut Module, pass: Pass) {
        speed_up(module, pass, self.speed);
    }

    pub fn warn(&mut self, module: &Module, warnings: impl IntoIterator<Item = Diagnostic>) {
        warnings.into_iter().for_each(|warning| self.report.add(&module.sources, warning));
    }
}

/// Why a pass stopped. `?` makes one of a [`Diagnostic`], or of a [`Failed`] whose errors are in the report.
pub struct Stop(Option<Diagnostic>);

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Stop {
        Stop(Some(error))
    }
}

impl From<Failed> for Stop {
    fn from(_: Failed) -> Stop {
        Stop(None)
    }
}

/// Gives a module once more, unless its files have gone. To read it anew takes less than to keep a copy of each.
pub type Again<'a> = &'a dyn Fn() -> Option<Module>;

/// How often a refused module is optimised before the refusal stands, if it keeps shrinking.
const MOST_RETRIES: usize = 4;

/// Lowers and prints `module`.
///
/// The verdict does not depend on whether `kopt` has run: what is refused as it stands gets another try once it is
/// optimised, since the cause may be in code that can never run.
///
/// The passes use `module` up, so a failure calls `again`.
pub fn generate<B: Backend>(
    module: Module,
    again: Again,
    options: &B::Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Generated, Failed> {
    generate_with::<B>(module, again, options, target, report, &B::print)
}

/// What spells a lowered module, as [`Backend::print`] does.
pub type Printer<'a, B> = &'a dyn Fn(&Module, Job<B>) -> Result<Generated, Stop>;

/// [`generate`], with `print` in the place of the back end's own printer.
pub fn generate_with<B: Backend>(
    module: Module,
    again: Again,
    options: &B::Options,
    target: &TargetOptions,
    report: &mut Report,
    print: Printer<B>,
) -> Result<Generated, Failed> {
    let mut latest = Report::default();
    let mut outcome = attempt::<B>(module, options, target, &mut latest, print);
    let (mut as_written, mut optimized) = (None, None::<Module>);
    for retries in 0..MOST_RETRIES {
        // More inlining would only spread such copies over more calls, and take long to fail again.
        let needs_too_many_copies = errors(&latest).any(|code| code == TOO_MANY_COPIES);
        if outcome.is_ok() || latest.has_bug() || needs_too_many_copies {
            break;
        }
        optimized = optimized.or_else(again);
        let Some(module) = &mut optimized else { break };
        let size = size_of(module);
        optimize(module, Level::O2);
        if retries > 0 && size_of(module) >= size {
            break;
        }
        as_written.get_or_insert(std::mem::take(&mut latest));
        outcome = attempt::<B>(module.clone(), options, target, &mut latest, print);
    }
    if latest.has_bug()
        && !target.verifies_each()
        && let Some(module) = optimized.or_else(again)
    {
        // Once more, to name the pass.
        let target = &TargetOptions { verify_each: true, ..target.clone() };
        return attempt::<B>(module, options, target, report, print);
    }
    // Before inlining, a message can name the function that the user wrote.
    report.append(as_written.filter(|first| errors(first).eq(errors(&latest))).unwrap_or(latest));
    outcome
}

/// The module as the pass `last` leaves it, which must be one of [`Backend::PASSES`].
pub fn lower_until<B: Backend>(
    module: Module,
    last: &str,
    options: &B::Options,
    target: &TargetOptions,
    report: &mut Report,
) -> Result<Module, Failed> {
    inspect_until::<B>(module, last, options, target, report, |_, _| {})
}

/// [`lower_until`], which also shows `inspect` the module after each pass.
pub fn inspect_until<B: Backend>(
    mut module: Module,
    last: &str,
    options: &B::Options,
    target: &TargetOptions,
    report: &mut Report,
    mut inspect: impl FnMut(&'static str, &Module),
) -> Result<Module, Failed> {
    let count = B::PASSES.iter().position(|pass| pass.name == last).map_or(0, |position| position + 1);
    let target = &TargetOptions { verify_each: true, ..target.clone() };
    let mut speed = speed_for::<B>(target, false);
    let mut job = Job { options, target, report, speed: &mut speed, state: B::default() };
    let outcome = run_passes(&mut module, &B::PASSES[..count], &mut job, &mut inspect);
    settle(outcome, &module, speed, report).map(|()| module)
}

/// A bug that names `pass`, if it has broken the module.
pub fn verify_after(pass: &str, module: &Module) -> Result<(), Diagnostic> {
    module.verify().map_err(|error| {
        // To grow past a limit is no fault of the pass.
        if error.code.as_str().starts_with("E09") {
            return error;
        }
        let mut bug =
            Diagnostic::bug(format!("the pass `{pass}` broke the IR: {}", error.message)).at(error.span);
        bug.notes.clone_from(&error.notes);
        bug
    })
}

fn attempt<B: Backend>(
    mut module: Module,
    options: &B::Options,
    target: &TargetOptions,
    report: &mut Report,
    print: Printer<B>,
) -> Result<Generated, Failed> {
    let mut speed = speed_for::<B>(target, true);
    let mut job = Job { options, target, report, speed: &mut speed, state: B::default() };
    let outcome = run_passes(&mut module, B::PASSES, &mut job, &mut |_, _| {})
        .and_then(|()| kiln_ir::as_pass("print", || print(&module, job)))
        .map(|mut generated| {
            speed.fold_twins(&mut generated.reflection);
            generated
        });
    settle(outcome, &module, speed, report)
}

/// Only a reflection can tell a host of a kernel's unmerged version.
fn speed_for<B: Backend>(target: &TargetOptions, has_reflection: bool) -> Speed {
    Speed::new(
        Tuning { forced_box: target.merge, offers_unmerged: has_reflection, ..B::tuning() },
        target.remarks,
    )
}

fn run_passes<B: Backend>(
    module: &mut Module,
    passes: &[Lowering<B>],
    job: &mut Job<B>,
    inspect: &mut dyn FnMut(&'static str, &Module),
) -> Result<(), Stop> {
    for pass in passes {
        kiln_ir::as_pass(pass.name, || (pass.run)(module, job))?;
        if job.target.verifies_each() {
            verify_after(pass.name, module)?;
        }
        inspect(pass.name, module);
    }
    Ok(())
}

fn settle<T>(
    outcome: Result<T, Stop>,
    module: &Module,
    speed: Speed,
    report: &mut Report,
) -> Result<T, Failed> {
    if outcome.is_ok() {
        speed.report(&module.sources, report);
    }
    outcome.map_err(|Stop(error)| error.map_or(Failed, |error| report.fail(&module.sources, error)))
}

fn size_of(module: &Module) -> usize {
    module.globals.len() + module.bodies().map(|(_, body)| body.count_insts(Body::ROOT)).sum::<usize>()
}

/// The codes of the errors in `report`.
fn errors(report: &Report) -> impl Iterator<Item = DiagnosticCode> {
    let errors = report.iter().filter(|(diagnostic, _)| diagnostic.severity >= Severity::Error);
    errors.map(|(diagnostic, _)| diagnostic.code).collect::<std::collections::BTreeSet<_>>().into_iter()
}
