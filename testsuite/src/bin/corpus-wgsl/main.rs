//! Compiles the corpus's WGSL for each target, and asks that target's judge.

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use kiln_ir::Scalar;
use kiln_ir::reflect::Reflection;
use kiln_testsuite::corpus::{Outcome, Selection, ask_tint, summarize};
use kiln_testsuite::{judges, map_in_parallel, tools};

/// How many modules each target may fail on.
const ALLOWED_FAILURES: usize = 2;

/// Compiles the corpus's WGSL to SPIR-V, WGSL and PTX
#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    selection: Selection,
    /// The optimisation level
    #[arg(short = 'O', default_value_t = 2)]
    level: u8,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let rows = cli.selection.rows("wgsl");
    let compile = |path: &Path, target: &str| {
        let mut flags = vec![format!("-O{}", cli.level), format!("--emit={target}")];
        if target == "ptx" {
            flags.extend(required_overrides(path)?);
        }
        tools::run("kiln", flags.iter().map(Path::new).chain([path]), &[])
    };

    let spirv: Vec<Outcome> = map_in_parallel(&rows, |(path, row)| {
        (
            row["path"].clone(),
            compile(path, "spirv").and_then(|code| judges::spirv_val(&code, "vulkan1.2", &[])),
        )
    });
    let mut holds = summarize("modules become SPIR-V that spirv-val takes", &spirv, ALLOWED_FAILURES);

    let mut wgsl = map_in_parallel(&rows, |(path, row)| (row["path"].clone(), compile(path, "wgsl")));
    ask_tint(&mut wgsl);
    holds &= summarize("modules become WGSL that Tint takes", &wgsl, ALLOWED_FAILURES);

    let kernels: Vec<_> = rows.iter().filter(|(_, row)| row["stages"].contains("compute")).collect();
    let ptx: Vec<Outcome> = map_in_parallel(&kernels, |(path, row)| {
        (row["path"].clone(), compile(path, "ptx").and_then(|code| judges::ptxas(&code, "sm_75")))
    });
    holds &= summarize("modules with compute entries become PTX that ptxas takes", &ptx, ALLOWED_FAILURES);
    ExitCode::from(u8::from(!holds))
}

/// PTX has no overrides, so each that has no default gets a value, as it would from a host.
fn required_overrides(path: &Path) -> Result<Vec<String>, String> {
    let module = tools::run("kparse", [Path::new("-b"), path], &[])?;
    let json = tools::run("kreflect", ["--lang=json"], &module)?;
    let reflection: Reflection = serde_json::from_slice(&json).map_err(|cause| cause.to_string())?;
    let required = reflection.overrides.into_iter().filter(|it| it.required);
    Ok(required
        .map(|it| format!("-D{}={}", it.name, if it.scalar == Scalar::Bool { "true" } else { "64" }))
        .collect())
}
