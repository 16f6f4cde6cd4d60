use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{CodeOutput, Input};
use kiln_passes::TargetOptions;

/// Writes a module as SPIR-V, for Vulkan or OpenCL
#[derive(Parser)]
#[command(
    name = "kgen-spirv",
    after_help = "Example:\n  kparse blur.nzsl | kresolve | kopt | kgen-spirv --env vulkan1.2 -o blur.spv"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kgen_spirv::Options,
    #[command(flatten)]
    target: TargetOptions,
    /// Check the output with spirv-val
    #[arg(long)]
    validate: bool,
    /// Add the source, its lines and the names of values
    #[arg(short = 'g')]
    debug_info: bool,
    #[command(flatten)]
    output: CodeOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, _) = cli.input.read_module(report)?;
        let target = TargetOptions { validate: cli.validate, debug_info: cli.debug_info, ..cli.target };
        let generated = kgen_spirv::generate(module, &cli.options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
