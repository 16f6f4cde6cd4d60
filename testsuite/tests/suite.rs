//! Lets `cargo test` run the whole suite: builds the tools, and hands its arguments to `ktest`.

use std::path::Path;
use std::process::{Command, ExitCode};

/// Takes the judges from `.tools` if they were installed there, and otherwise from `PATH`.
const WITH_JUDGES: &str = r#"if [ -f .tools/env ]; then . .tools/env; fi; KRUN_VALIDATE=1 exec "$0" "$@""#;

fn main() -> ExitCode {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the top of the checkout");
    let ktest = Path::new(env!("CARGO_BIN_EXE_ktest"));
    let binaries = ktest.parent().expect("the profile's folder");
    let profile = binaries.file_name().filter(|&name| name != "debug").unwrap_or("dev".as_ref());

    // For a test, cargo builds only the binaries of its own package.
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--locked", "--workspace", "--exclude", "kiln-fuzz", "--profile"]).arg(profile);
    build.arg("--target-dir").arg(binaries.parent().expect("the target folder"));
    let mut test = Command::new("bash");
    // Mesa's own optimiser still runs, which is the one that takes liberties. LLVM's only costs time.
    test.env("GALLIVM_PERF", "nopt");
    test.args(["-c", WITH_JUDGES]).arg(ktest).args(std::env::args_os().skip(1));

    for mut step in [build, test] {
        let status = step.current_dir(checkout).status();
        if !status.unwrap_or_else(|cause| panic!("cannot run {step:?}: {cause}")).success() {
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
