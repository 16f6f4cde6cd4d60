//! Programs with known results, run on every device with and without the optimiser.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clap::{Args, CommandFactory};
use kiln_testsuite::{files_under, tools};
use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::devices::{self, Devices};
use crate::hlsl::{self, Hlsl};
use crate::{directives, expect_text, malformed, name_of};

const TARGETS: [&str; 5] = ["spirv", "wgsl", "ptx", "glsl", "hlsl"];
const EXPECTATIONS: [&str; 4] = ["dst", "show", "out", "fails"];
const SETTINGS: [&str; 9] =
    ["src", "merge", "launch", "args", "tolerance", "devices", "skip", "subgroup-sizes", "refused"];
/// The interpreter has no back end to run the passes for speed, so it is told of each.
const PASSES_FOR_SPEED: &str = "--passes=inline_calls,localize_globals,split_aggregates,promote_variables,simplify,\
    hoist_invariants,remove_dead_code,scalarize_indices,canonicalize_loops,unroll_short_loops,spread_counters,\
    merge_invocations,version_ranges,unroll_ahead,predicate_loads,share_indices,vectorize_accesses,load_next_trip,\
    divide_by_multiplying,convert_fields,combine_atomics";

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let mut trials = Vec::new();
    let files = files();
    for file in &files {
        if let Err(complaint) = file.check_form(&files) {
            trials.extend(devices.admit(None, malformed(&file.path, complaint)));
        }
    }
    for case in files.into_iter().filter(Case::has_expectation).map(Arc::new) {
        for device in devices::ALL.into_iter().filter(|device| case.runs_on(device)) {
            let (name, case) = (format!("{}::{device}", name_of(&case.path)), case.clone());
            let trial = match device {
                "opengl" => Trial::ignorable_test(name, move || crate::opengl::check(&case)),
                _ => Trial::test(name, move || case.check(device)),
            };
            trials.extend(devices.admit(Some(device), trial));
        }
        if case.runs_through_hlsl() {
            let name = format!("{}::{}", name_of(&case.path), hlsl::NAME);
            trials.extend(devices.admit(Some("vulkan"), Trial::test(name, move || case.check_hlsl())));
        }
    }
    trials
}

/// The files that state a result.
pub fn all() -> Vec<Case> {
    files().into_iter().filter(Case::has_expectation).collect()
}

/// With the modules, headers and data that cases use.
fn files() -> Vec<Case> {
    let read = |path: PathBuf| {
        let bytes = fs::read(&path).unwrap_or_else(|cause| panic!("cannot read {}: {cause}", path.display()));
        Case { text: String::from_utf8_lossy(&bytes).into_owned(), path, parsed: OnceLock::new() }
    };
    files_under("testsuite/cases").into_iter().map(read).collect()
}

pub struct Case {
    pub path: PathBuf,
    text: String,
    /// What `kparse` says of a GLSL case.
    parsed: OnceLock<Result<Vec<u8>, String>>,
}

impl Case {
    fn lines(&self, key: &str) -> Vec<&str> {
        directives::values(&self.text, key)
    }

    fn words(&self, key: &str) -> Vec<&str> {
        self.lines(key).into_iter().flat_map(str::split_whitespace).collect()
    }

    /// The lines of `key`, each as its first word and the rest.
    fn pairs(&self, key: &str) -> Vec<(&str, &str)> {
        self.lines(key).into_iter().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect()
    }

    fn has_expectation(&self) -> bool {
        EXPECTATIONS.iter().any(|key| !self.lines(key).is_empty())
    }

    /// Refuses what would make a test check less than it seems to.
    fn check_form(&self, files: &[Case]) -> Result<(), String> {
        directives::check_spelling(
            &self.text,
            &[&EXPECTATIONS[..], &SETTINGS].concat(),
            char::is_ascii_lowercase,
        )?;
        if !self.has_expectation() && !files.iter().any(|other| other.uses(&self.path)) {
            return Err(format!("it has none of {EXPECTATIONS:?}, and no other file here uses it"));
        }
        devices::check_names(self.words("devices"))?;
        let skipped = self.pairs("skip").into_iter().map(|(device, _)| device);
        devices::check_names(skipped.filter(|&device| device != hlsl::NAME))?;
        for key in ["show", "skip", "refused"] {
            if self.pairs(key).iter().any(|(_, rest)| rest.is_empty()) {
                return Err(format!("a `{key}` line lacks its second part"));
            }
        }
        if let Some(key) = ["dst", "fails"].iter().find(|key| self.lines(key).contains(&"")) {
            return Err(format!("a `{key}` line is empty"));
        }
        if let Some((target, _)) = self.pairs("refused").iter().find(|(target, _)| !TARGETS.contains(target))
        {
            return Err(format!("`{target}` is no target; expected one of {TARGETS:?}"));
        }
        Ok(())
    }

    /// Whether this file names `path`, or has a folder above it searched.
    fn uses(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let searches = |word: &str| {
            let folder = word.trim_start_matches("-M").trim_start_matches("-I");
            !["", "."].contains(&folder) && path.starts_with(self.path.with_file_name(folder))
        };
        self.path != path && (self.text.contains(&*name) || self.words("args").into_iter().any(searches))
    }

    /// The words of `args` that `kiln` takes too: more files, and the flags of its stages.
    pub fn compiler_args(&self) -> Vec<&str> {
        let krun = krun::Cli::command();
        let stages = kiln::Options::augment_args(clap::Command::new("stages"));
        let (mut words, mut kept) = (self.words("args").into_iter(), Vec::new());
        while let Some(word) = words.next() {
            let long = word.strip_prefix("--").map(|flag| flag.split('=').next().unwrap_or(flag));
            let find = |command: &clap::Command| {
                command.get_arguments().find(|flag| long.is_some() && flag.get_long() == long).cloned()
            };
            let Some(flag) = find(&krun).filter(|_| find(&stages).is_none()) else {
                kept.push(word);
                continue;
            };
            if flag.get_action().takes_values() && !flag.is_require_equals_set() && !word.contains('=') {
                words.next();
            }
        }
        kept
    }

    /// Gives the code for `target`, or `None` for a refusal that the case states.
    pub fn expect_code<T>(&self, target: &str, compiled: Result<T, String>) -> Result<Option<T>, String> {
        let stated = self.pairs("refused").into_iter().find(|&(refuser, _)| refuser == target);
        let code = stated.and_then(|(_, rest)| rest.split(' ').next());
        match (compiled, code) {
            (Ok(product), None) => Ok(Some(product)),
            (Ok(_), Some(code)) => Err(format!("{target} takes it, and should refuse it with {code}")),
            (Err(said), Some(code))
                if said.contains("exit status: 1:") && said.contains(&format!("error[{code}]")) =>
            {
                Ok(None)
            }
            (Err(said), _) => {
                Err(format!("no `// refused: {target} CODE` line states this refusal:\n{said}"))
            }
        }
    }

    pub fn runs_on(&self, device: &str) -> bool {
        let is_listed = match &self.words("devices")[..] {
            // Only the interpreter looks for faults.
            [] if !self.lines("fails").is_empty() => device == "cpu",
            [] => true,
            only => only.contains(&device),
        };
        is_listed && self.pairs("skip").iter().all(|&(skipped, _)| skipped != device)
    }

    fn check(&self, device: &str) -> Result<(), Failed> {
        let sizes = self.words("subgroup-sizes").into_iter().filter(|_| device == "cpu");
        // A case's launch is too small for merged code, unless a box is forced.
        let is_forced = device == "cuda" && !self.words("args").iter().any(|word| word.contains("merge"));
        let boxes = self.words("merge").into_iter().chain(is_forced.then_some("3,2"));
        let merged = |copies| vec![if device == "cpu" { PASSES_FOR_SPEED } else { "-O2" }, "--merge", copies];
        let settings = [vec!["-O0"], vec!["-O2"]]
            .into_iter()
            .chain(sizes.map(|size| vec!["--subgroup-size", size]))
            .chain(boxes.map(merged));
        for flags in settings {
            self.run(device, &flags)
                .map_err(|error| format!("with {}: {}", flags.join(" "), error.message().unwrap_or("")))?;
        }
        Ok(())
    }

    fn runs_through_hlsl(&self) -> bool {
        let is_skipped = self.pairs("skip").iter().any(|&(skipped, _)| skipped == hlsl::NAME);
        !is_skipped && (self.runs_on("vulkan") || self.runs_on("webgpu"))
    }

    fn check_hlsl(&self) -> Result<(), Failed> {
        let (input, stdin) = self.input_for(hlsl::NAME)?;
        for &level in hlsl::levels() {
            let args = [vec![input, level], self.compiler_args()].concat();
            let compiled = Hlsl::compile(&self.path.with_file_name(""), &args, stdin);
            let Some(code) = self.expect_code(hlsl::NAME, compiled)? else { continue };
            let spirv = code.to_spirv(&self.words("launch"))?;
            self.run("vulkan", &[level, &format!("--code={}", spirv.display())])
                .map_err(|error| format!("with {level}: {}", error.message().unwrap_or("")))?;
        }
        Ok(())
    }

    /// A tool's file argument, and its stdin. glslang takes longer to start than a case to run, so all devices but the
    /// interpreter share one reading of GLSL.
    fn input_for(&self, device: &str) -> Result<(&str, &[u8]), String> {
        let file = self.path.file_name().and_then(|name| name.to_str()).ok_or("a path that is not UTF-8")?;
        if device == "cpu" || !file.ends_with(".comp") || !self.compiler_args().is_empty() {
            return Ok((file, &[]));
        }
        let folder = self.path.with_file_name("").display().to_string();
        let parse = || tools::run("env", ["--chdir", &folder, "kparse", "-b", file], &[]);
        Ok(("-", self.parsed.get_or_init(parse).as_ref()?))
    }

    pub fn run(&self, device: &str, flags: &[&str]) -> Result<(), Failed> {
        let scratch = tempfile::tempdir()?;
        let saved = scratch.path().join("saved.bin");
        let (src, dst) = (self.numbers("src")?, self.numbers("dst")?);
        let shown = self.pairs("show");

        // `KILN_WRAPPER` names a program to run `krun` under, such as compute-sanitizer.
        let wrapper = std::env::var("KILN_WRAPPER").unwrap_or_default();
        let mut krun = tools::command("env");
        krun.args(wrapper.split_whitespace()).arg("krun").current_dir(self.path.with_file_name(""));
        let (input, stdin) = self.input_for(device)?;
        krun.arg(input).write_stdin(stdin).args(["--device", device]).args(flags).args(self.words("args"));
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
        self.check_shown(&shown, values)?;
        // A failed run saves nothing, so there `dst` only sizes the buffer.
        if dst.is_empty() || !complaints.is_empty() { Ok(()) } else { check_words(&dst, &saved) }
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
