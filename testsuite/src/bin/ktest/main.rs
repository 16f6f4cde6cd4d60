//! The test harness. Run it from the top of the checkout; `docs/testing.md` describes the test files.

mod cases;
mod devices;
mod goldens;
mod manual;
mod ops;
mod round_trips;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed};

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    assert!(Path::new("testsuite/cases").is_dir(), "run ktest from the top of the checkout");
    let devices = devices::Devices::find();
    let trials = [
        goldens::trials(&devices),
        manual::trials(&devices),
        round_trips::trials(&devices),
        cases::trials(&devices),
        ops::trials(&devices),
    ];
    libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit_code()
}

/// A test's name: its file's path below `testsuite/`.
fn name_of(path: &Path) -> String {
    path.strip_prefix("testsuite").unwrap_or(path).display().to_string()
}

/// What follows `KEY:` on each comment line that starts with it.
fn directives<'t>(text: &'t str, key: &str) -> Vec<&'t str> {
    let comments = text
        .lines()
        .filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("# ")).or(line.strip_prefix("; ")));
    let values = comments.filter_map(|comment| comment.strip_prefix(key)?.strip_prefix(':'));
    values.map(|value| value.strip_prefix(' ').unwrap_or(value)).collect()
}

fn expect_text(what: &str, expected: &str, found: &str) -> Result<(), Failed> {
    if expected == found {
        return Ok(());
    }
    let diff = similar::TextDiff::from_lines(expected, found);
    Err(format!("{what} differs:\n{}", diff.unified_diff().header("expected", "found")).into())
}
