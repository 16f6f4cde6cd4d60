//! Files that carry their own commands, with the transcript beside them.

use std::fs;
use std::path::Path;

use kiln_testsuite::{files_under, tools};
use libtest_mimic::{Failed, Trial};

use crate::devices::{self, Devices};
use crate::{directives, expect_text, malformed, name_of};

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let mut trials = Vec::new();
    for path in files_under("testsuite/golden") {
        if path.extension() == Some("out".as_ref()) {
            if directives::values(&read(&path.with_extension("")), "RUN").is_empty() {
                let complaint = "no file with a `RUN` line has this transcript".into();
                trials.extend(devices.admit(None, malformed(&path, complaint)));
            }
            continue;
        }
        let text = read(&path);
        let needs = directives::values(&text, "NEEDS");
        let spelling = directives::check_spelling(&text, &["RUN", "NEEDS"], char::is_ascii_uppercase);
        if let Err(complaint) = spelling.and_then(|()| devices::check_names(needs.iter().copied())) {
            trials.extend(devices.admit(None, malformed(&path, complaint)));
            continue;
        }
        let commands: Vec<String> = directives::values(&text, "RUN").into_iter().map(String::from).collect();
        if !commands.is_empty() {
            let trial = Trial::test(name_of(&path), move || check(&path, &commands));
            trials.extend(devices.admit(needs.last().copied(), trial));
        }
    }
    trials
}

/// A test of bad input need not be UTF-8.
fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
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
    // Blessed, this would pass wherever the program is missing.
    if let Some(line) = transcript.lines().find(|line| line.ends_with(": command not found")) {
        return Err(line.into());
    }
    let golden = path.with_added_extension("out");
    if std::env::var_os("BLESS").is_some() {
        return Ok(fs::write(golden, transcript)?);
    }
    expect_text("the transcript", &fs::read_to_string(golden).unwrap_or_default(), &transcript)
}
