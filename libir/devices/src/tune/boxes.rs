//! The boxes of merged invocations that the tuner tries unasked.

use kiln_ir::DiagnosticCode;
use kiln_ir::codes::*;

use super::{Measured, Trial};
use crate::DeviceKind;

/// How many of the fastest rows are tried with boxes.
pub const BOXED_ROWS: usize = 3;

/// The first of each list is the least box that merges anything.
const ALONG_X: &[&[u32]] = &[&[2], &[1], &[4], &[8], &[16]];
const ALONG_X_AND_Y: &[&[u32]] = &[&[2, 1], &[1, 1], &[2, 2], &[4, 1], &[1, 4], &[4, 4], &[4, 8]];

/// "`--merge` has no effect on this kernel".
const NOT_MERGED: DiagnosticCode = W0690;

/// The box that has these first axes.
pub fn full_box(copies: &[u32]) -> [u32; 3] {
    std::array::from_fn(|axis| copies.get(axis).copied().unwrap_or(1))
}

/// Whether the box is still open, and means something on this device.
pub fn takes_boxes(options: &kiln::Options, device: DeviceKind) -> bool {
    let is_settled = options.target.merge.is_some() || options.ptx.no_merge_invocations;
    !is_settled && !matches!(device, DeviceKind::Cpu | DeviceKind::OpenGl)
}

/// Has `try_box` run the trial that gave `plain` with each box, and gives those in which the box took effect.
pub fn try_boxes(plain: &Measured, mut try_box: impl FnMut(&[u32]) -> Trial) -> Vec<(&'static [u32], Trial)> {
    let has_height = plain.kernels.iter().any(|kernel| kernel.invocations[1] > 1);
    let boxes = if has_height { ALONG_X_AND_Y } else { ALONG_X };
    let mut trials = Vec::new();
    for (index, &copies) in boxes.iter().enumerate().filter(|_| !plain.kernels.is_empty()) {
        let mut trial = try_box(copies);
        if trial.diagnostics().filter(|warning| warning.code == NOT_MERGED).count() < plain.kernels.len() {
            // Nobody has asked for this box, and the plain trial has given its other warnings.
            if trial.measured.is_some() {
                trial.report = Default::default();
            }
            trials.push((copies, trial));
        } else if index == 0 {
            // What refuses the least box refuses them all.
            break;
        }
    }
    trials
}
