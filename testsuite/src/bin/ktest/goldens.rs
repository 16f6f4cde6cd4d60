//! Files that carry their own commands, with the transcript beside them.

use std::fs;
use std::path::Path;

use kiln_testsuite::{files_under, tools};
use libtest_mimic::{Failed, Trial};

use crate::devices::Devices;
use crate::{directives, expect_text, name_of};

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let trial = |path: std::path::PathBuf| {
        let text = fs::read_to_string(&path).ok().filter(|_| path.extension() != Some("out".as_ref()))?;
        let commands: Vec<String> = directives(&text, "RUN").into_iter().map(String::from).collect();
        commands.first()?;
        devices.admit(
            directives(&text, "NEEDS").pop(),
            Trial::test(name_of(&path), move || check(&path, &commands)),
        )
    };
    files_under("testsuite/golden").into_iter().filter_map(trial).collect()
}

fn check(path: &Path, commands: &[String]) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path().to_str().ok_or("the scratch folder's path is not UTF-8")?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut transcript = String::new();
    for command in commands {
        let script = format!("exec 2>&1; {}", command.replace("%s", &name).replace("%t", scratch));
        let output = tools::command("bash")
            .args(["-o", "pipefail", "-c", &script])
            .current_dir(path.with_file_name(""))
            .env("CHECKOUT", std::env::current_dir()?)
            .output()?;
        transcript +=
            &format!("$ {command}\n{}", String::from_utf8_lossy(&output.stdout).replace(scratch, "%t"));
        if !transcript.ends_with('\n') {
            transcript.push('\n');
        }
        if !output.status.success() {
            transcript += &format!("[{}]\n", output.status);
        }
    }
    let golden = path.with_added_extension("out");
    if std::env::var_os("BLESS").is_some() {
        return Ok(fs::write(golden, transcript)?);
    }
    expect_text("the transcript", &fs::read_to_string(golden).unwrap_or_default(), &transcript)
}
