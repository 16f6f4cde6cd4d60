//! Asks outside programs whether generated code is valid. Each gives its complaint as the error.

use std::path::Path;

use naga::back::spv;

use crate::tools;

/// `environment` is spirv-val's `--target-env`.
pub fn spirv_val(code: &[u8], environment: &str, flags: &[&str]) -> Result<(), String> {
    tools::run("spirv-val", [&["--target-env", environment, "-"], flags].concat(), code).map(drop)
}

/// Whether WGSL is still valid as the SPIR-V that wgpu would hand to a driver.
pub fn naga_to_spirv(code: &[u8]) -> Result<(), String> {
    let (module, info) = kgen_wgsl::read_with_naga(&String::from_utf8_lossy(code), |_| true)
        .map_err(|cause| format!("{cause:?}"))?;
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
    if modules.is_empty() {
        return Vec::new();
    }
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let names: Vec<String> = (0..modules.len()).map(|index| format!("{index}.wgsl")).collect();
    for (name, code) in names.iter().zip(modules) {
        std::fs::write(scratch.path().join(name), code).expect("a scratch file");
    }
    let output =
        tools::command("tint-check").current_dir(&scratch).args(&names).output().expect("tint-check on PATH");
    let verdicts = String::from_utf8_lossy(&output.stdout);
    let verdict =
        |line: &str| line.split_once(": ").map_or(Ok(()), |(_, complaint)| Err(complaint.to_owned()));
    let verdicts: Vec<_> = verdicts.lines().map(verdict).collect();
    assert_eq!(verdicts.len(), modules.len(), "tint-check: {}", String::from_utf8_lossy(&output.stderr));
    verdicts
}
