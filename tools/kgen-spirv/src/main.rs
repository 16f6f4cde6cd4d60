use std::process::ExitCode;

use clap::Parser;
use kgen_spirv::Spirv;
use kiln_filter::{CodeOutput, Input, PassFlags};
use kiln_passes::{TargetOptions, backend};

/// Writes a module as SPIR-V, for Vulkan or OpenCL
#[derive(Parser)]
#[command(
    name = "kgen-spirv",
    mut_arg("dump_after", |arg| arg.value_parser(kiln_flags::pass_names::<Spirv>())),
    after_help = "Example:\n  kparse blur.nzsl | kresolve | kopt | kgen-spirv --env vulkan1.2 -o blur.spv"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kgen_spirv::Options,
    #[command(flatten)]
    target: kiln_flags::TargetFlags,
    /// Check the output with spirv-val
    #[arg(long)]
    validate: bool,
    /// Add the source, its lines and the names of values
    #[arg(short = 'g')]
    debug_info: bool,
    #[command(flatten)]
    passes: PassFlags,
    #[command(flatten)]
    output: CodeOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, encoding, again) = cli.input.read_module_and_again(report)?;
        let target = TargetOptions {
            validate: cli.validate,
            debug_info: cli.debug_info,
            verify_each: cli.passes.verifies_each(),
            ..cli.target.0
        };
        if let Some(pass) = &cli.passes.dump_after {
            let module = backend::lower_until::<Spirv>(module, pass, &cli.options, &target, report)?;
            return cli.passes.dump(module, encoding, cli.output, report);
        }
        let generated = kgen_spirv::generate(module, &again, &cli.options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
