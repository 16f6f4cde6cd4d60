//! `--tune`: runs one job for each row of a table, checks what it gives, and times it.

mod launches;
mod ranking;
mod restart;

use std::collections::HashSet;

use indicatif::ProgressBar;
use kiln::{Row, Table};
use kiln_ir::{Failed, Report, Severity};

use kiln_devices::error;
use kiln_devices::expectation::Expectation;
use kiln_devices::tune::{self, Judge, Measured, Trial};
use kiln_devices::{Device, DeviceKind, DeviceOptions, Outcome};
use kiln_devices::{Job, Step};
use restart::FatalTrials;

/// What the command line asks of every row.
pub struct Request<'a> {
    pub table: &'a Table,
    pub options: &'a kiln::Options,
    /// Its results are what is compared. Without any, all that it may write is.
    pub job: Job,
    pub device: (DeviceKind, DeviceOptions),
    /// One for each of the job's results; or none, and the first row that runs gives them.
    pub expectations: Vec<Expectation>,
    pub tolerance: Option<f64>,
    /// Whether another process could read the table and the source again.
    pub can_restart: bool,
}

/// A row, and what came of it.
struct Tried {
    row: Row,
    /// The job's, with the row's launches.
    steps: Vec<Step>,
    trial: Trial,
}

struct Tuner<'a> {
    request: Request<'a>,
    /// An error once it has been lost.
    device: error::Result<Device>,
    judge: Judge,
    fatal_trials: FatalTrials,
    /// The label of the row that gave the expectations.
    reference: Option<String>,
    progress: ProgressBar,
}

/// Writes the ranking to stdout, and fails if no row was right.
pub fn tune(mut request: Request, report: &mut Report) -> Result<(), Failed> {
    let table = request.table;
    let steps = launches::steps_of_rows(table, &request.job, report)?;
    let (kind, device_options) = request.device;
    let device = Device::open(kind, &device_options).map_err(|error| report.fail_with(error))?;
    let description = device.description().to_string();

    let progress = ProgressBar::new(table.rows.len() as u64);
    let mut tuner = Tuner {
        judge: Judge {
            expectations: std::mem::take(&mut request.expectations),
            tolerance: request.tolerance,
        },
        request,
        device: Ok(device),
        fatal_trials: FatalTrials::inherit(),
        reference: None,
        progress,
    };
    let mut trials: Vec<Tried> = Vec::new();
    for (row, steps) in table.rows.iter().zip(steps) {
        trials.push(Tried { trial: tuner.try_row(row, &steps), row: row.clone(), steps });
    }
    let merged = tuner.try_boxes(&trials);
    trials.extend(merged);
    tuner.progress.finish_and_clear();

    let names = error::list(&tuner.request.job.results);
    let title = match &tuner.reference {
        Some(label) => format!("on {description}; {names} checked against row `{label}`\n"),
        None if tuner.judge.expectations.is_empty() => format!("on {description}\n"),
        None => format!("on {description}; {names} checked against --expect\n"),
    };
    let written = kiln_filter::write_stdout((title + &ranking::table(&trials)).as_bytes(), report);
    pass_on_diagnostics(&trials, report);
    if tuner.device.as_ref().is_ok_and(Device::is_hung) {
        report.fail_with(error::timed_out("a row ran out of time, and the device could run none after it"));
        kiln_filter::show(report);
        kiln_devices::exit_at_once();
    }
    written.and_then(|()| report.check())
}

impl Tuner<'_> {
    fn try_row(&mut self, row: &Row, steps: &[Step]) -> Trial {
        self.progress.inc(1);
        let mut report = Report::default();
        if let Some(error) = self.fatal_trials.error_of(row) {
            report.fail_with(error);
            return Trial { measured: None, report };
        }
        let measured = self
            .run(row, steps, &mut report)
            .and_then(|outcome| self.judge(row, outcome).map_err(|error| report.fail_with(error)));
        let trial = Trial { measured: measured.ok(), report };
        self.recover_from(row, &trial);
        trial
    }

    /// Tries the fastest rows that have no box with some.
    fn try_boxes(&mut self, plain: &[Tried]) -> Vec<Tried> {
        if !tune::takes_boxes(self.request.options, self.request.device.0) {
            return Vec::new();
        }
        let fastest =
            ranking::fastest_first(plain).into_iter().filter(|(tried, _)| tried.row.merge.is_none());
        let mut merged = Vec::new();
        for (Tried { row, steps, .. }, measured) in fastest.take(tune::BOXED_ROWS) {
            let trials = tune::try_boxes(measured, |copies| {
                self.progress.inc_length(1);
                self.try_row(&with_box(row, copies), steps)
            });
            let tried = |(copies, trial)| Tried { row: with_box(row, copies), steps: steps.clone(), trial };
            merged.extend(trials.into_iter().map(tried));
        }
        merged
    }

    /// Gives later trials a device that works, if this one may have broken it.
    fn recover_from(&mut self, row: &Row, trial: &Trial) {
        let Some(cause) = trial.diagnostics().find(|error| error::may_break_device(error)) else { return };
        if !error::is_timeout(cause) {
            // The old one must be closed first, since both would have one context.
            self.device = Err(cause.clone());
            let (kind, options) = &self.request.device;
            self.device = Device::open(*kind, options);
        }
        if self.request.can_restart && self.device.as_ref().map_or(true, Device::is_hung) {
            self.progress.finish_and_clear();
            self.fatal_trials.restart_without(row, cause);
        }
    }

    fn run(&mut self, row: &Row, steps: &[Step], report: &mut Report) -> Result<Outcome, Failed> {
        let Request { table, options, job, .. } = &mut self.request;
        let options = row.apply(options);
        let kiln::Loaded { module, derivative, .. } = table.load(&options, report)?;
        job.steps = steps.to_vec();
        if let Some(derivative) = &derivative {
            job.add_derivative(derivative, options.differentiate.mode);
        }
        job.defines.clone_from(&options.resolve.defines);
        job.finds_outputs = job.results.is_empty();
        let device = self.device.as_ref().map_err(|error| report.fail_with(error.clone()))?;
        device.run(module, &options, job, &mut |_| {}, report)
    }

    fn judge(&mut self, row: &Row, mut outcome: Outcome) -> error::Result<Measured> {
        let job = &mut self.request.job;
        let names = if job.results.is_empty() { outcome.output_names.clone() } else { job.results.clone() };
        let is_reference = self.judge.expectations.is_empty();
        let results = names.iter().cloned().zip(std::mem::take(&mut outcome.values)).collect();
        let measured = self.judge.judge(outcome, results)?;
        if is_reference {
            job.results = names;
            self.reference = Some(row.label.clone());
        }
        Ok(measured)
    }
}

fn with_box(row: &Row, copies: &[u32]) -> Row {
    let mut row = row.clone();
    row.merge = Some(tune::full_box(copies));
    let numbers: Vec<String> = copies.iter().map(u32::to_string).collect();
    row.words.push(format!("--merge={}", numbers.join(",")));
    row
}

/// The ranking has a line on each error. This adds each warning once, our own bugs, and if no row was right, all that
/// is known of the first.
fn pass_on_diagnostics(trials: &[Tried], report: &mut Report) {
    let is_any_right = trials.iter().any(|tried| tried.trial.measured.is_some());
    let mut seen = HashSet::new();
    for (index, Tried { trial, .. }) in trials.iter().enumerate() {
        for (diagnostic, sources) in trial.report.iter() {
            let is_wanted = diagnostic.severity != Severity::Error || !is_any_right && index == 0;
            if is_wanted && seen.insert((&diagnostic.message, diagnostic.span)) {
                report.add(sources, diagnostic.clone());
            }
        }
    }
    if !is_any_right {
        report.fail_with(error::no_right_row("no row of the table ran and gave the right values"));
    }
}
