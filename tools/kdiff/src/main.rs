use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Document, Input, IrOutput};

/// Adds the derivative of a kernel to a module
#[derive(Parser)]
#[command(
    name = "kdiff",
    mut_arg("wrt", |wrt| wrt.required(true)),
    after_help = "Example:\n  kparse loss.nzsl | kresolve | kdiff --entry Loss --wrt w | kopt | kgen-ptx"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    /// The kernel to differentiate; the others stay [default: the only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    options: kdiff::Options,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (mut module, encoding) = cli.input.read_module(report)?;
        kdiff::differentiate(&mut module, &kdiff::Options { kernel: cli.entry, ..cli.options }, report)?;
        cli.output.write(Document::Module(module), encoding, report)
    })
}
