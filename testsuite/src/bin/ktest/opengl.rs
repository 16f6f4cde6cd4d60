//! How a case runs on OpenGL: optimised as GLSL 450, and unoptimised in the least version that has what it needs.

use kiln_testsuite::judges::OPENGL_WITHOUT_SUBGROUPS;
use kiln_testsuite::{opengl, tools};
use libtest_mimic::{Completion, Failed};

use crate::cases::Case;

/// What a version says of a feature that another has.
const LACKED_BY_VERSION: &str = "error[E0768]";

pub fn check(case: &Case) -> Result<Completion, Failed> {
    let run = |flags: &[&str]| {
        let outcome = case.run("opengl", flags);
        outcome
            .map_err(|failed| format!("with {}: {}", flags.join(" "), failed.message().unwrap_or_default()))
    };
    match case.expect_code("glsl", run(&["-O2"])) {
        Ok(Some(())) => {}
        Ok(None) => return Ok(Completion::Completed),
        Err(said) if said.contains(OPENGL_WITHOUT_SUBGROUPS) => {
            validate(case)?;
            return Ok(Completion::ignored_with("valid for glslang, but this OpenGL has no subgroups"));
        }
        Err(said) => return Err(said.into()),
    }
    let mut outcomes =
        ["310es", "430", "450"].into_iter().map(|version| run(&["-O0", "--glsl-version", version]));
    let has_all =
        |outcome: &Result<(), String>| !outcome.as_ref().is_err_and(|said| said.contains(LACKED_BY_VERSION));
    outcomes.find(has_all).ok_or("no version has all that it needs")??;
    Ok(Completion::Completed)
}

fn validate(case: &Case) -> Result<(), Failed> {
    let arguments = crate::judged::arguments(case);
    let reflection = tools::run("kiln", arguments.iter().cloned().chain(["--emit=json".into()]), &[])?;
    let entries = serde_json::from_slice::<kiln_ir::reflect::Reflection>(&reflection)?.entry_points;
    for entry in &entries {
        // With `--wrt`, to name a kernel keeps its derivative too, and GLSL holds only one.
        let derivatives = ["backward", "forward"].map(|mode| format!("{}_{mode}", entry.name));
        if entries.iter().any(|other| derivatives.contains(&other.name.to_string())) {
            continue;
        }
        opengl::glslang(&opengl::compile(&arguments, &["--entry", &entry.name])?)?;
    }
    Ok(())
}
