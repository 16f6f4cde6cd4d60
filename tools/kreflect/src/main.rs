use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Input, Output};

/// Describes a module's interface as JSON, or as Rust or C declarations
#[derive(Parser)]
#[command(
    name = "kreflect",
    after_help = "Example:\n  kparse blur.nzsl | kresolve | kreflect --lang c > blur.h"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kreflect::Options,
    #[command(flatten)]
    output: Output,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (module, _) = cli.input.read_module(report)?;
        let text = kreflect::reflect(&module, &cli.options, report)?;
        cli.output.write(text.as_bytes(), &[], report)
    })
}
