//! The boxes of merged invocations that the tuner tries unasked.

use kiln_ir::DiagnosticCode;
use kiln_ir::codes::*;

use super::{Measured, Trial, Tuner};
use crate::DeviceKind;

/// How many of the fastest rows are tried with boxes.
const ROWS: usize = 3;

/// The first of each list is the least box that merges anything.
const ALONG_X: &[&[u32]] = &[&[2], &[1], &[4], &[8], &[16]];
const ALONG_X_AND_Y: &[&[u32]] = &[&[2, 1], &[1, 1], &[2, 2], &[4, 1], &[1, 4], &[4, 4], &[4, 8]];

/// "`--merge` has no effect on this kernel".
const NOT_MERGED: DiagnosticCode = W0690;

pub(super) fn try_on_fastest(tuner: &mut Tuner, trials: &[Trial]) -> Vec<Trial> {
    let (options, (device, _)) = (tuner.request.options, tuner.request.device);
    let is_settled = options.target.merge.is_some() || options.ptx.no_merge_invocations;
    if is_settled || matches!(device, DeviceKind::Cpu | DeviceKind::OpenGl) {
        return Vec::new();
    }
    let mut fastest: Vec<(&Trial, &Measured)> = trials
        .iter()
        .filter(|trial| trial.row.merge.is_none())
        .filter_map(|trial| Some((trial, trial.measured.as_ref()?)))
        .filter(|(_, measured)| !measured.kernels.is_empty())
        .collect();
    fastest.sort_by_key(|(_, measured)| measured.time);
    fastest.into_iter().take(ROWS).flat_map(|(trial, measured)| try_on(tuner, trial, measured)).collect()
}

fn try_on(tuner: &mut Tuner, plain: &Trial, measured: &Measured) -> Vec<Trial> {
    let has_height = measured.kernels.iter().any(|kernel| kernel.invocations[1] > 1);
    let boxes = if has_height { ALONG_X_AND_Y } else { ALONG_X };
    let mut trials = Vec::new();
    for (index, &copies) in boxes.iter().enumerate() {
        let mut row = plain.row.clone();
        row.merge = Some(std::array::from_fn(|axis| copies.get(axis).copied().unwrap_or(1)));
        let numbers: Vec<String> = copies.iter().map(u32::to_string).collect();
        row.words.push(format!("--merge={}", numbers.join(",")));

        tuner.progress.inc_length(1);
        let mut trial = tuner.try_row(row, plain.steps.clone());
        if trial.diagnostics().filter(|warning| warning.code == NOT_MERGED).count() < measured.kernels.len() {
            // Nobody has asked for this box, and the plain row has given its other warnings.
            if trial.measured.is_some() {
                trial.report = Default::default();
            }
            trials.push(trial);
        } else if index == 0 {
            // What refuses the least box refuses them all.
            break;
        }
    }
    trials
}
