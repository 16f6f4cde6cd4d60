use std::process::ExitCode;

use clap::Parser;
use kgen_wgsl::Wgsl;
use kiln_filter::{CodeOutput, Input, PassFlags};
use kiln_passes::{TargetOptions, backend};

/// Writes a module as WGSL
#[derive(Parser)]
#[command(
    name = "kgen-wgsl",
    mut_arg("dump_after", |arg| arg.value_parser(kiln_flags::pass_names::<Wgsl>())),
    after_help = "Example:\n  kparse blur.frag | kresolve | ksplit-samplers | kopt | kgen-wgsl > blur.wgsl"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kgen_wgsl::Options,
    #[command(flatten)]
    target: kiln_flags::TargetFlags,
    /// Check the output with naga, in the wgpu spelling
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    passes: PassFlags,
    #[command(flatten)]
    output: CodeOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, encoding, again) = cli.input.read_module_and_again(report)?;
        let target =
            TargetOptions { validate: cli.validate, verify_each: cli.passes.verifies_each(), ..cli.target.0 };
        if let Some(pass) = &cli.passes.dump_after {
            let module = backend::lower_until::<Wgsl>(module, pass, &cli.options, &target, report)?;
            return cli.passes.dump(module, encoding, cli.output, report);
        }
        let generated = kgen_wgsl::generate(module, &again, &cli.options, &target, report)?;
        cli.output.write(&generated.code, &generated.reflection, report)
    })
}
