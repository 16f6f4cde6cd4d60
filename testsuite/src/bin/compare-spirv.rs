//! Compiles shaders to SPIR-V, and reports what the input said and the output does not.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use kiln_testsuite::preservation::{self, Kept};
use kiln_testsuite::{map_in_parallel, tools};

/// Checks that Kiln's SPIR-V keeps its input's decorations, execution modes and memory semantics
#[derive(Parser)]
struct Cli {
    /// SPIR-V (.spv), its assembly (.spvasm), or GLSL
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The optimisation level
    #[arg(short = 'O', default_value_t = 2)]
    level: u8,
    /// Compare with this SPIR-V, and do not run `kiln`
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcomes = map_in_parallel(&cli.files, |path| check(path, &cli));
    for (path, outcome) in cli.files.iter().zip(&outcomes) {
        let report = match outcome {
            Ok(kept) if kept.hints_gone.is_empty() => "all kept".to_owned(),
            Ok(kept) => {
                format!("all kept but the hints {}", Vec::from_iter(kept.hints_gone.clone()).join(", "))
            }
            Err(complaint) => complaint.clone(),
        };
        for line in report.lines() {
            println!("{}: {line}", path.display());
        }
    }
    ExitCode::from(u8::from(outcomes.iter().any(Result::is_err)))
}

fn check(path: &Path, cli: &Cli) -> Result<Kept, String> {
    let input = to_spirv(path)?;
    let output = match &cli.against {
        Some(path) => to_spirv(path)?,
        None => tools::run("kiln", [&format!("-O{}", cli.level), "--emit=spirv", "-"], &input)?,
    };
    preservation::compare(&input, &preservation::optimize(&input)?, &output)
}

fn to_spirv(path: &Path) -> Result<Vec<u8>, String> {
    let read = |path| std::fs::read(path).map_err(|cause| format!("cannot read it: {cause}"));
    let (program, flags) = match path.extension().and_then(|extension| extension.to_str()) {
        Some("spv") => return read(path),
        Some("spvasm") => ("spirv-as", &["--target-env", "vulkan1.2", "-o"][..]),
        _ => ("glslang", &["-V", "--target-env", "vulkan1.2", "-o"][..]),
    };
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let product = scratch.path().join("out.spv");
    tools::run(program, flags.iter().map(Path::new).chain([&*product, path]), &[])?;
    read(&product)
}
