use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use kiln_filter::{Input, IrOutput};

/// Optimises a module
#[derive(Parser)]
#[command(
    name = "kopt",
    after_help = "Example:\n  kparse blur.nzsl | kresolve | kopt -O2 | kgen-spirv -o blur.spv"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kopt::Options,
    /// List the passes, and stop
    #[arg(long)]
    list_passes: bool,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        if cli.list_passes {
            return cli.output.output.write(pass_list().as_bytes(), &[], report);
        }
        let (mut module, encoding, again) = cli.input.read_module_and_again(report)?;
        kopt::optimize_and_verify(&mut module, &again, &cli.options, report)?;
        cli.output.write_verified(module, encoding, report)
    })
}

fn pass_list() -> String {
    let passes = kopt::Pass::value_variants().iter().filter_map(ValueEnum::to_possible_value);
    passes.map(|pass| format!("{:<23}{}\n", pass.get_name(), pass.get_help().unwrap_or_default())).collect()
}
