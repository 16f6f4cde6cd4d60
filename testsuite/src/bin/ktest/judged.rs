//! What outside programs say of the cases, beyond running them.

use std::ffi::OsString;

use kiln_testsuite::judges::{self, Shader};
use kiln_testsuite::tools;
use libtest_mimic::{Failed, Trial};

use crate::cases::{self, Case};
use crate::devices::Devices;

const JUDGES: [&str; 9] = [
    "glslang",
    "slangc",
    "spirv-as",
    "spirv-link",
    "spirv-opt",
    "spirv-val",
    "ptxas",
    "tint-check",
    "gl-check",
];

pub fn trials(devices: &Devices) -> Vec<Trial> {
    let trials = [
        Trial::test("judges::are_installed", are_installed),
        Trial::test("cases::make_pipelines", make_pipelines),
    ];
    trials.into_iter().filter_map(|trial| devices.admit(None, trial)).collect()
}

fn are_installed() -> Result<(), Failed> {
    let is_missing = |judge: &&str| tools::run("bash", ["-c", "command -v \"$0\"", judge], &[]).is_err();
    match &JUDGES.into_iter().filter(is_missing).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        missing => Err(format!("{missing:?} are not on PATH; `make .tools/env` installs them").into()),
    }
}

/// The `webgpu` device is wgpu, which takes some modules and pipelines that a browser does not. This is one test,
/// since Dawn takes longer to start than to judge.
fn make_pipelines() -> Result<(), Failed> {
    let (mut faults, mut judged, mut programs) = (Vec::new(), Vec::new(), Vec::new());
    for case in cases::all().into_iter().filter(|case| case.runs_on("webgpu")) {
        match case.expect_code("wgsl", Shader::compile(arguments(&case))) {
            Ok(Some(shader)) => {
                judged.push(case.path);
                programs.push([shader]);
            }
            Ok(None) => {}
            Err(complaint) => faults.push(format!("{}: {complaint}", case.path.display())),
        }
    }
    for (path, verdict) in judged.iter().zip(judges::dawn(&programs)) {
        faults.extend(verdict.err().map(|complaint| format!("{}: {complaint}", path.display())));
    }
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

/// A case's flags name files from its own folder.
pub fn arguments(case: &Case) -> Vec<OsString> {
    let locate = |word: &str| {
        // As in `-M NAME=DIR`, a path may follow a name.
        let (name, path) = word.split_at(word.find('=').map_or(0, |equals| equals + 1));
        let beside = case.path.with_file_name(path);
        if beside.exists() { [name.as_ref(), beside.as_os_str()].into_iter().collect() } else { word.into() }
    };
    [case.path.clone().into()].into_iter().chain(case.compiler_args().into_iter().map(locate)).collect()
}
