use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{CodeOutput, Input};
use kiln_passes::TargetOptions;

/// Writes a module as WGSL
#[derive(Parser)]
#[command(
    name = "kgen-wgsl",
    after_help = "Example:\n  kparse blur.frag | kresolve | ksplit-samplers | kopt | kgen-wgsl > blur.wgsl"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kgen_wgsl::Options,
    #[command(flatten)]
    target: TargetOptions,
    /// Check the output with naga, in the wgpu spelling
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    output: CodeOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, _) = cli.input.read_module(report)?;
        let target = TargetOptions { validate: cli.validate, ..cli.target };
        let generated = kgen_wgsl::generate(module, &cli.options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
