//! Asks glslang and OpenGL whether GLSL is valid, and laid out as its reflection says.

use std::ffi::{OsStr, OsString};

use crate::judges::{self, Shader};
use crate::tools;

/// What `kiln` makes of `args`, which name the files too, for one stage.
pub fn compile(args: impl IntoIterator<Item = impl AsRef<OsStr>>, flags: &[&str]) -> Result<Shader, String> {
    let args = args.into_iter().map(|arg| OsString::from(arg.as_ref()));
    Shader::compile_to("glsl", args.chain(flags.iter().map(OsString::from)))
}

/// For each program, how many offsets OpenGL has confirmed once it linked its stages.
pub fn link(programs: &[impl AsRef<[Shader]>]) -> Vec<Result<usize, String>> {
    let count = |said: String| said.split(' ').next().and_then(|count| count.parse().ok()).expect("a count");
    let verdicts = judges::judge_programs("gl-check", &[], ["glsl", "glsl.json"], programs);
    verdicts.into_iter().map(|verdict| verdict.map(count)).collect()
}

/// The reference compiler knows extensions that a driver may lack, and forgives less.
pub fn glslang(shader: &Shader) -> Result<(), String> {
    let reflection: serde_json::Value =
        serde_json::from_slice(&shader.reflection).map_err(|it| it.to_string())?;
    let stage = reflection["entry_points"][0]["stage"].as_str().unwrap_or_default().to_lowercase();
    tools::run("glslang", ["--stdin", "-S", &stage[..4]], &shader.code).map(drop)
}

/// llvmpipe has none, so only [`glslang`] can judge such code there.
pub fn needs_subgroups(shader: &Shader) -> bool {
    String::from_utf8_lossy(&shader.reflection).contains("GL_KHR_shader_subgroup")
}
