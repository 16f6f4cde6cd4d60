use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{CodeOutput, Input};
use kiln_passes::TargetOptions;

/// Writes a module's compute entry points as PTX, for CUDA
#[derive(Parser)]
#[command(
    name = "kgen-ptx",
    after_help = "Example:\n  kparse scan.wgsl | kresolve | kopt | kgen-ptx --arch sm_90 --reflect scan.json -o scan.ptx"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kgen_ptx::Options,
    #[command(flatten)]
    target: TargetOptions,
    /// Add source lines, for profilers and compute-sanitizer
    #[arg(short = 'g')]
    debug_info: bool,
    #[command(flatten)]
    output: CodeOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, _) = cli.input.read_module(report)?;
        let target = TargetOptions { debug_info: cli.debug_info, ..cli.target };
        let generated = kgen_ptx::generate(module, &cli.options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
