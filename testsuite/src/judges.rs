//! Asks outside programs whether generated code is valid. Each gives its complaint as the error.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use naga::back::{pipeline_constants, spv};

use crate::tools;

/// What `krun` says on an OpenGL that lacks them, as llvmpipe does.
pub const OPENGL_WITHOUT_SUBGROUPS: &str = "error[E0851]: the opengl device has no GL_KHR_shader_subgroup,";

/// `environment` is spirv-val's `--target-env`.
pub fn spirv_val(code: &[u8], environment: &str, flags: &[&str]) -> Result<(), String> {
    tools::run("spirv-val", [&["--target-env", environment, "-"], flags].concat(), code).map(drop)
}

/// Whether WGSL is still valid as the SPIR-V that wgpu would hand to a driver.
pub fn naga_to_spirv(code: &[u8]) -> Result<(), String> {
    let (module, info) = kgen_wgsl::read_with_naga(&String::from_utf8_lossy(code), |_| true)
        .map_err(|cause| format!("{cause:?}"))?;
    // Overrides take their defaults, as where the host sets none.
    let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &Default::default())
        .map_err(|cause| cause.to_string())?;
    let options = spv::Options { lang_version: (1, 5), ..Default::default() };
    let words = spv::write_vec(&module, &info, &options, None).map_err(|cause| cause.to_string())?;
    // By Vulkan's own rules, naga's layout of workgroup arrays is an error in every module.
    spirv_val(&words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(), "spv1.5", &[])
}

pub fn ptxas(code: &[u8], architecture: &str) -> Result<(), String> {
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let (input, output) = (scratch.path().join("in.ptx"), scratch.path().join("out.o"));
    std::fs::write(&input, code).expect("a scratch file");
    let flags = ["-O0", "--compile-only", "-arch", architecture, "-o"].map(Path::new);
    tools::run("ptxas", flags.into_iter().chain([&*output, &*input]), &[]).map(drop)
}

/// Tint's verdict on each module. Its start-up costs more than a check, so ask about many at once.
pub fn tint(modules: &[impl AsRef<[u8]>]) -> Vec<Result<(), String>> {
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let names: Vec<String> = (0..modules.len()).map(|index| format!("{index}.wgsl")).collect();
    for (name, code) in names.iter().zip(modules) {
        std::fs::write(scratch.path().join(name), code).expect("a scratch file");
    }
    ask("tint-check", scratch.path(), &[], &names).into_iter().map(|verdict| verdict.map(drop)).collect()
}

/// Code, with the reflection by which a host makes its pipelines.
#[derive(Clone)]
pub struct Shader {
    pub code: Vec<u8>,
    /// As JSON.
    pub reflection: Vec<u8>,
}

impl Shader {
    /// The WGSL that `kiln` makes of `args`, which name the files too.
    pub fn compile(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Shader, String> {
        Shader::compile_to("wgsl", args)
    }

    pub fn compile_to(
        emit: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Shader, String> {
        let scratch = tempfile::tempdir().expect("a scratch folder");
        let path = scratch.path().join("reflection.json");
        let mut args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().into()).collect();
        args.extend([format!("--emit={emit}").into(), "--reflect".into(), path.clone().into()]);
        let code = tools::run("kiln", args, &[])?;
        Ok(Shader { code, reflection: std::fs::read(path).map_err(|cause| cause.to_string())? })
    }
}

/// For each program, whether Tint takes its modules and Dawn makes a pipeline of every entry point. A program
/// has several modules where its stages were compiled apart.
pub fn dawn(programs: &[impl AsRef<[Shader]>]) -> Vec<Result<(), String>> {
    let verdicts = judge_programs("tint-check", &["--pipelines"], ["wgsl", "json"], programs);
    verdicts.into_iter().map(|verdict| verdict.map(drop)).collect()
}

/// Gives each stage's code and reflection to `judge`, in files with these extensions.
pub(crate) fn judge_programs(
    judge: &str,
    flags: &[&str],
    [code, reflection]: [&str; 2],
    programs: &[impl AsRef<[Shader]>],
) -> Vec<Result<String, String>> {
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let mut arguments = Vec::new();
    for (number, program) in programs.iter().enumerate() {
        let mut names = Vec::new();
        for (part, shader) in program.as_ref().iter().enumerate() {
            let name = format!("{number}_{part}.{code}");
            let path = scratch.path().join(&name);
            std::fs::write(&path, &shader.code).expect("a scratch file");
            std::fs::write(path.with_extension(reflection), &shader.reflection).expect("a scratch file");
            names.push(name);
        }
        arguments.push(names.join("+"));
    }
    ask(judge, scratch.path(), flags, &arguments)
}

/// For each argument, what the judge says after `ok ARGUMENT: ` or `fail ARGUMENT: `.
fn ask(judge: &str, folder: &Path, flags: &[&str], arguments: &[String]) -> Vec<Result<String, String>> {
    if arguments.is_empty() {
        return Vec::new();
    }
    let mut command = tools::command(judge);
    let output = command.current_dir(folder).args(flags).args(arguments).output().expect("the judge on PATH");
    let verdicts = String::from_utf8_lossy(&output.stdout);
    let verdict = |line: &str| {
        let said = line.split_once(": ").map_or(line, |(_, said)| said).to_owned();
        if line.starts_with("ok ") { Ok(said) } else { Err(said) }
    };
    let verdicts: Vec<_> = verdicts.lines().map(verdict).collect();
    assert_eq!(verdicts.len(), arguments.len(), "{judge}: {}", String::from_utf8_lossy(&output.stderr));
    verdicts
}
