//! `Launch.profile` and `Launch.tune`.

use kiln_devices::kernel::Purpose;
use kiln_devices::tune::{self, Judge, Trial};
use kiln_devices::{DeviceKind, KernelCounts, LineCounts};
use kiln_interp::Counts;
use kiln_ir::Report;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::devices::DeviceName;
use crate::failure::{Failure, Result};
use crate::helpers::helper;
use crate::launch::Launch;

pub fn profile<'py>(launch: &Launch, keywords: &Bound<'py, PyDict>) -> Result<Bound<'py, PyAny>> {
    let (py, kernel) = (keywords.py(), launch.kernel_for(keywords)?);
    let prepared = launch.prepare(&kernel, keywords, Some(DeviceName::of(DeviceKind::Cpu, 0)))?;
    let counted = prepared.run(py, Purpose::Profile, "it is a profile")?.outcome.profile;
    let tables: Vec<String> = counted.iter().map(KernelCounts::to_string).collect();
    let lines = counted.iter().flat_map(|kernel| &kernel.lines).filter(|line| line.has_costs());
    let line = |LineCounts { place, source, counts }: &LineCounts| json!([place, source, columns(counts)]);
    let mut total = Counts::default();
    for kernel in &counted {
        total += kernel.total;
    }
    let data = json!([lines.map(line).collect::<Vec<_>>(), columns(&total)]);
    Ok(helper!(py, "_measure", "profile_of")?.call1((tables.join("\n"), data.to_string()))?)
}

fn columns(counts: &Counts) -> serde_json::Value {
    json!({
        "loaded": counts.loads.actual,
        "loaded_ideal": counts.loads.ideal,
        "stored": counts.stores.actual,
        "stored_ideal": counts.stores.ideal,
        "wavefronts": counts.wavefronts.actual,
        "conflicts": counts.conflicts(),
        "divergent": counts.divergent_branches,
        "lanes": counts.mean_lanes(),
    })
}

/// A choice of options, and what came of it.
struct Tried<'py> {
    options: Bound<'py, PyDict>,
    merge: Option<[u32; 3]>,
    trial: Trial,
    /// Why it did not get as far as a run.
    refusal: Option<PyErr>,
}

struct Tuner<'a, 'py> {
    launch: &'a Launch,
    keywords: &'a Bound<'py, PyDict>,
    judge: Judge,
    /// Where the last trial ran.
    device: DeviceKind,
}

pub fn tune<'py>(
    launch: &Launch,
    rows: Vec<Bound<'py, PyDict>>,
    tolerance: Option<f64>,
    keywords: &Bound<'py, PyDict>,
) -> Result<Bound<'py, PyAny>> {
    let (py, first) = (keywords.py(), launch.first());
    let mut tuner = Tuner {
        launch,
        keywords,
        judge: Judge { expectations: Vec::new(), tolerance },
        device: DeviceKind::Cpu,
    };
    let mut all = Vec::new();
    for options in rows {
        let tried = tuner.try_choice(options, first.variant.merge);
        if let Some(interrupt) =
            tried.refusal.as_ref().filter(|error| !error.is_instance_of::<PyException>(py))
        {
            return Err(interrupt.clone_ref(py).into());
        }
        py.check_signals()?;
        all.push(tried);
    }

    if first.variant.merge.is_none() && tune::takes_boxes(&first.source.get().settings.options, tuner.device)
    {
        let mut right: Vec<_> = all
            .iter()
            .filter_map(|tried| Some((tried.options.clone(), tried.trial.measured.clone()?)))
            .collect();
        right.sort_by_key(|(_, measured)| measured.time);
        for (options, measured) in right.into_iter().take(tune::BOXED_ROWS) {
            let trials = tune::try_boxes(&measured, |copies| {
                tuner.try_choice(options.clone(), Some(tune::full_box(copies))).trial
            });
            let tried = |(copies, trial)| Tried {
                options: options.clone(),
                merge: Some(tune::full_box(copies)),
                trial,
                refusal: None,
            };
            all.extend(trials.into_iter().map(tried));
        }
    }
    let trials = all.into_iter().map(|tried| tuner.describe(tried)).collect::<PyResult<Vec<_>>>()?;
    Ok(helper!(py, "_measure", "ranking_of")?.call1((trials,))?)
}

impl<'py> Tuner<'_, 'py> {
    fn try_choice(&mut self, options: Bound<'py, PyDict>, merge: Option<[u32; 3]>) -> Tried<'py> {
        match self.run(&options, merge) {
            Ok(trial) => Tried { options, merge, trial, refusal: None },
            Err(failure) => {
                let trial = Trial { measured: None, report: Report::default() };
                Tried { options, merge, trial, refusal: Some(failure.into()) }
            }
        }
    }

    fn run(&mut self, options: &Bound<PyDict>, merge: Option<[u32; 3]>) -> Result<Trial> {
        let py = options.py();
        let launch = self.launch.with(py, options, merge)?;
        // A choice counts for more than a keyword.
        let keywords = self.keywords.copy()?;
        for name in options.keys() {
            _ = keywords.del_item(name);
        }
        let made = launch.kernel_for(&keywords)?;
        let prepared = launch.prepare(&made, &keywords, launch.first().source.get().device)?;
        prepared.wait_for_streams(py, "it is timed")?;
        self.device = prepared.device.kind();
        let mut report = Report::default();
        let ran = prepared.run_job(py, Purpose::Trial, &mut Vec::new(), &mut report)?;
        let judged = ran.and_then(|ran| {
            self.judge.judge(ran.outcome, ran.outputs).map_err(|error| report.fail_with(error))
        });
        Ok(Trial { measured: judged.ok(), report })
    }

    /// As a `_measure.Trial`.
    fn describe(&self, Tried { options, merge, trial, refusal }: Tried<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (py, fields) = (options.py(), PyDict::new(options.py()));
        fields.set_item("launch", self.launch.with(py, &options, merge)?)?;
        fields.set_item("kernel", self.launch.first().with(py, Some(&options), merge)?)?;
        fields.set_item("options", options)?;
        fields.set_item("merge", merge.map(<(u32, u32, u32)>::from))?;
        if let Some(measured) = &trial.measured {
            let usage = measured.usage();
            fields.set_item("seconds", measured.time.as_secs_f64())?;
            fields.set_item("registers", usage.registers)?;
            fields.set_item("local_bytes", usage.local_bytes)?;
            fields.set_item("shared_bytes", usage.shared_bytes)?;
            fields.set_item("occupancy", usage.occupancy_percent)?;
        } else {
            let error =
                refusal.unwrap_or_else(|| Failure::from(kiln::Error::from_report(&trial.report)).into());
            fields.set_item("error", error.into_value(py))?;
            fields.set_item("is_wrong", trial.is_wrong())?;
        }
        helper!(py, "_measure", "Trial")?.call((), Some(&fields))
    }
}
