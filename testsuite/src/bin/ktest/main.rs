//! The test harness. Run it from the top of the checkout; `docs/testing.md` describes the test files.

mod cases;
mod devices;
mod directives;
mod goldens;
mod hlsl;
mod judged;
mod manual;
mod opengl;
mod ops;
mod round_trips;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    assert!(Path::new("testsuite/cases").is_dir(), "run ktest from the top of the checkout");
    let devices = devices::Devices::find();
    let trials = [
        goldens::trials(&devices),
        manual::trials(&devices),
        round_trips::trials(&devices),
        cases::trials(&devices),
        judged::trials(&devices),
        ops::trials(&devices),
    ];
    libtest_mimic::run(&arguments, trials.into_iter().flatten().collect()).exit_code()
}

/// A test's name: its file's path below `testsuite/`.
fn name_of(path: &Path) -> String {
    path.strip_prefix("testsuite").unwrap_or(path).display().to_string()
}

/// Stands for a file that cannot be run as it is written, so that it does not vanish from the suite.
fn malformed(path: &Path, complaint: String) -> Trial {
    Trial::test(name_of(path), move || Err(complaint.into()))
}

fn expect_text(what: &str, expected: &str, found: &str) -> Result<(), Failed> {
    if expected == found {
        return Ok(());
    }
    let diff = similar::TextDiff::from_lines(expected, found);
    Err(format!("{what} differs:\n{}", diff.unified_diff().header("expected", "found")).into())
}
