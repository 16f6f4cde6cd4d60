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
    for entry in serde_json::from_slice::<kiln_ir::reflect::Reflection>(&reflection)?.entry_points {
        opengl::glslang(&opengl::compile(&arguments, &["--entry", &entry.name])?)?;
    }
    Ok(())
}
