//! The trials as text: the right ones from the fastest down, and then the others with their reasons.

use kiln_devices::columns;
use kiln_devices::tune::{Measured, Trial};
use kiln_ir::Severity;

use super::Tried;

const HEADINGS: [&str; 9] =
    ["rank", "row", "ms", "slower", "registers", "local", "shared", "occupancy", "settings"];

/// The trials that were right.
pub(super) fn fastest_first(trials: &[Tried]) -> Vec<(&Tried, &Measured)> {
    let mut right: Vec<(&Tried, &Measured)> =
        trials.iter().filter_map(|tried| Some((tried, tried.trial.measured.as_ref()?))).collect();
    right.sort_by_key(|(_, measured)| measured.time);
    right
}

pub(super) fn table(trials: &[Tried]) -> String {
    let right = fastest_first(trials);
    let mut rows = vec![HEADINGS.map(String::from).to_vec()];
    for (&(Tried { row, .. }, measured), rank) in right.iter().zip(1..) {
        let (seconds, best) = (measured.time.as_secs_f64(), right[0].1.time.as_secs_f64());
        let slower = if best > 0.0 { format!("{:.2}x", seconds / best) } else { "-".into() };
        let mut cells = vec![format!("{rank}"), row.label.clone(), format!("{:.4}", seconds * 1e3), slower];
        cells.extend(usage_cells(measured));
        cells.push(row.words.join(" "));
        rows.push(cells);
    }

    let mut reasons = String::new();
    for Tried { row, trial, .. } in trials.iter().filter(|tried| tried.trial.measured.is_none()) {
        let (verdict, reason) = explain(trial);
        let mut cells = vec!["-".into(), row.label.clone(), verdict.into()];
        cells.resize(HEADINGS.len() - 1, "-".into());
        cells.push(row.words.join(" "));
        rows.push(cells);
        let merged = row.words.iter().find(|word| word.starts_with("--merge="));
        let merged = merged.map_or(String::new(), |word| format!(" with {word}"));
        reasons += &format!("row `{}`{merged}: {reason}\n", row.label);
    }
    columns::align(&rows, &[1, HEADINGS.len() - 1]) + &reasons
}

fn usage_cells(measured: &Measured) -> [String; 4] {
    let usage = measured.usage();
    let cell = |number: Option<u64>, unit| number.map_or("-".into(), |number| format!("{number}{unit}"));
    [
        cell(usage.registers, ""),
        cell(usage.local_bytes, ""),
        cell(usage.shared_bytes, ""),
        cell(usage.occupancy_percent, "%"),
    ]
}

/// A word for the table, and the trial's first error in one line.
fn explain(trial: &Trial) -> (&'static str, String) {
    let first = trial.report.iter().find(|(diagnostic, _)| diagnostic.severity >= Severity::Error);
    let Some((error, sources)) = first else { return ("failed", "no reason was given".into()) };
    let place = sources.position(error.span).map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
    let reason = format!("{}error[{}]: {}", place.unwrap_or_default(), error.code, error.message);
    (if trial.is_wrong() { "wrong" } else { "failed" }, reason)
}
