//! Runs the commands of the README and the manual, and compiles their NZSL.

use std::fs;
use std::path::{Path, PathBuf};

use kiln_testsuite::{files_under, tools};
use libtest_mimic::{Failed, Trial};

use crate::devices::Devices;
use crate::name_of;

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let pages = files_under("docs").into_iter().chain([PathBuf::from("README.md")]);
    let pages = pages.filter(|path| path.extension() == Some("md".as_ref()));
    pages.filter_map(|path| devices.admit(None, Trial::test(name_of(&path), move || check(&path)))).collect()
}

/// A page's blocks share one scratch folder. A fence such as `nzsl blur.nzsl` saves its block there.
fn check(page: &Path) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    tools::run("cp", [Path::new("-r"), Path::new("pipelines"), scratch.path()], &[])?;
    let text = fs::read_to_string(page)?;
    for block in text.split("\n```").skip(1).step_by(2) {
        let (fence, code) = block.split_once('\n').unwrap_or((block, ""));
        let (language, file) = fence.split_once(' ').unwrap_or((fence, ""));
        if !file.is_empty() && language != "sh" {
            let path = scratch.path().join(file);
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(path, format!("{code}\n"))?;
        }
        let (script, stdin) = match (language, file) {
            ("sh", "") => (code, ""),
            ("nzsl", _) if code.lines().any(|line| line.starts_with("module")) => {
                ("kparse | kresolve -M . | kopt", code)
            }
            ("sh", "gpu" | "make") => continue,
            ("sh" | "bash" | "shell" | "console", _) => {
                return Err(format!("a block marked `{fence}` would not run; mark it `sh` or `text`").into());
            }
            _ => continue,
        };
        let mut bash = tools::command("bash");
        let output =
            bash.args(["-eo", "pipefail", "-c", script]).current_dir(&scratch).write_stdin(stdin).output()?;
        if !output.status.success() {
            return Err(format!(
                "{code}\nended with {}:\n{}",
                output.status,
                String::from_utf8_lossy(&output.stderr)
            )
            .into());
        }
    }
    Ok(())
}
