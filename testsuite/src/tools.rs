//! Runs Kiln's tools, which are the binaries beside the running one.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

/// Long enough for the slowest test on a busy machine; it only ends a hang.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn folder() -> PathBuf {
    std::env::current_exe().expect("the path of this program").with_file_name("")
}

/// A command that finds the tools first on its `PATH`, and is stopped if it hangs.
pub fn command(program: impl AsRef<OsStr>) -> assert_cmd::Command {
    let mut command = assert_cmd::Command::new(program);
    command.env("PATH", search_path()).timeout(PATIENCE);
    command
}

/// Runs `program`, a tool or a judge. Gives its stdout, or on a failure its status and all that it said.
pub fn run(
    program: &str,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    stdin: &[u8],
) -> Result<Vec<u8>, String> {
    let output = command(program).args(args).write_stdin(stdin).output();
    let output = output.map_err(|cause| format!("cannot run {program}: {cause}"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = [output.stderr, output.stdout].concat();
    Err(format!("{program}: {}: {}", output.status, String::from_utf8_lossy(&said).trim_end()))
}

fn search_path() -> OsString {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths([folder()].into_iter().chain(std::env::split_paths(&inherited)))
        .expect("a valid PATH")
}
