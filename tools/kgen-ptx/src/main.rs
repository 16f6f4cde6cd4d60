use std::process::ExitCode;

use clap::Parser;
use kgen_ptx::Ptx;
use kiln_filter::{CodeOutput, Input, PassFlags};
use kiln_passes::{TargetOptions, backend};

/// Writes a module's compute entry points as PTX, for CUDA
#[derive(Parser)]
#[command(
    name = "kgen-ptx",
    mut_arg("dump_after", |arg| arg.value_parser(kiln_flags::pass_names::<Ptx>())),
    after_help = "Example:\n  kparse scan.wgsl | kresolve | kopt | kgen-ptx --arch sm_90 --reflect scan.json -o scan.ptx"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kgen_ptx::Options,
    #[command(flatten)]
    target: kiln_flags::TargetFlags,
    /// Add source lines, for profilers and compute-sanitizer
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
            debug_info: cli.debug_info,
            verify_each: cli.passes.verifies_each(),
            ..cli.target.0
        };
        if let Some(pass) = &cli.passes.dump_after {
            let module = backend::lower_until::<Ptx>(module, pass, &cli.options, &target, report)?;
            return cli.passes.dump(module, encoding, cli.output, report);
        }
        let generated = kgen_ptx::generate(module, &again, &cli.options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
