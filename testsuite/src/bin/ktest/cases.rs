//! Programs with known results, run on every device with and without the optimiser.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kiln_testsuite::{files_under, tools};
use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::devices::{self, Devices};
use crate::{directives, expect_text, name_of};

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let mut trials = Vec::new();
    for case in all().into_iter().map(Arc::new) {
        for device in devices::ALL.into_iter().filter(|device| case.runs_on(device)) {
            let (name, case) = (format!("{}::{device}", name_of(&case.path)), case.clone());
            trials.extend(devices.admit(Some(device), Trial::test(name, move || case.check(device))));
        }
    }
    trials
}

pub fn all() -> Vec<Case> {
    let read = |path| Some(Case { text: fs::read_to_string(&path).ok()?, path });
    let expects = |case: &Case| ["dst", "show", "out", "fails"].iter().any(|key| !case.lines(key).is_empty());
    files_under("testsuite/cases").into_iter().filter_map(read).filter(expects).collect()
}

pub struct Case {
    pub path: PathBuf,
    text: String,
}

impl Case {
    fn lines(&self, key: &str) -> Vec<&str> {
        directives(&self.text, key)
    }

    pub fn words(&self, key: &str) -> Vec<&str> {
        self.lines(key).into_iter().flat_map(str::split_whitespace).collect()
    }

    fn runs_on(&self, device: &str) -> bool {
        let is_skipped = self.lines("skip").iter().any(|line| line.split(' ').next() == Some(device));
        match &self.words("devices")[..] {
            // Only the interpreter looks for faults.
            [] if !self.lines("fails").is_empty() => device == "cpu",
            [] => !is_skipped,
            only => only.contains(&device),
        }
    }

    fn check(&self, device: &str) -> Result<(), Failed> {
        let sizes = self.words("subgroup-sizes").into_iter().filter(|_| device == "cpu");
        let settings =
            [vec!["-O0"], vec!["-O2"]].into_iter().chain(sizes.map(|size| vec!["--subgroup-size", size]));
        for flags in settings {
            self.run(device, &flags)
                .map_err(|error| format!("with {}: {}", flags.join(" "), error.message().unwrap_or("")))?;
        }
        Ok(())
    }

    fn run(&self, device: &str, flags: &[&str]) -> Result<(), Failed> {
        let scratch = tempfile::tempdir()?;
        let saved = scratch.path().join("saved.bin");
        let (src, dst) = (self.numbers("src")?, self.numbers("dst")?);
        let shown: Vec<_> = self.lines("show").into_iter().filter_map(|line| line.split_once(' ')).collect();

        // `KILN_WRAPPER` names a program to run `krun` under, such as compute-sanitizer.
        let wrapper = std::env::var("KILN_WRAPPER").unwrap_or_default();
        let mut krun = tools::command("env");
        krun.args(wrapper.split_whitespace()).arg("krun").current_dir(self.path.with_file_name(""));
        krun.args(self.path.file_name()).args(["--device", device]).args(flags).args(self.words("args"));
        for (name, words) in [("src", src), ("dst", vec![0; dst.len()])] {
            if !words.is_empty() {
                let file = scratch.path().join(name).with_extension("bin");
                fs::write(&file, words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
                krun.arg(format!("--bind={name}={}", file.display()));
            }
        }
        krun.args((!dst.is_empty()).then(|| format!("--save=dst={}", saved.display())));
        krun.args(self.words("launch").iter().map(|launch| format!("--launch={launch}")));
        krun.args(shown.iter().map(|(name, _)| format!("--show={name}")));
        let output = krun.output()?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);

        let complaints = self.words("fails");
        let has_all = complaints.iter().all(|word| stderr.to_lowercase().contains(&word.to_lowercase()));
        if output.status.code() != Some((!complaints.is_empty()).into()) || !has_all {
            return Err(format!("krun ended with {}:\n{stderr}", output.status).into());
        }
        let lines: Vec<&str> = stdout.lines().collect();
        let (printed, values) = lines.split_at(lines.len().saturating_sub(shown.len()));
        expect_text("the printed text", &self.lines("out").join("\n"), &printed.join("\n"))?;
        if !complaints.is_empty() {
            return Ok(());
        }
        self.check_shown(&shown, values)?;
        if dst.is_empty() { Ok(()) } else { check_words(&dst, &saved) }
    }

    fn numbers(&self, key: &str) -> Result<Vec<u32>, Failed> {
        let number = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => word.parse::<i64>().map(|number| number as u32),
        };
        Ok(self.words(key).into_iter().map(number).collect::<Result<_, _>>()?)
    }

    fn check_shown(&self, expected: &[(&str, &str)], found: &[&str]) -> Result<(), Failed> {
        let tolerance = self.words("tolerance").first().map_or(Ok(0.0), |word| word.parse())?;
        for (index, (name, expected)) in expected.iter().enumerate() {
            let found = found.get(index).ok_or_else(|| format!("`{name}` was not shown"))?;
            if !is_close(&serde_json::from_str(expected)?, &serde_json::from_str(found)?, tolerance) {
                return Err(format!("`{name}` should be\n{expected}\nbut is\n{found}").into());
            }
        }
        Ok(())
    }
}

fn check_words(expected: &[u32], saved: &Path) -> Result<(), Failed> {
    let found: Vec<u32> =
        fs::read(saved)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let listing = |words: &[u32]| {
        words.iter().enumerate().map(|(index, word)| format!("dst[{index}] = {word}\n")).collect::<String>()
    };
    expect_text("dst", &listing(expected), &listing(&found))
}

/// The tolerance is absolute up to 1, and relative above. Integers must be equal.
fn is_close(expected: &Value, found: &Value, tolerance: f64) -> bool {
    match (expected, found) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= tolerance * a.abs().max(1.0))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_close(a, b, tolerance))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_close(a, b, tolerance)))
        }
        _ => expected == found,
    }
}
