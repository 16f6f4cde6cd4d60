use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Document, Input, IrOutput};

/// Splits combined samplers into a texture and a sampler
#[derive(Parser)]
#[command(
    name = "ksplit-samplers",
    after_help = "Example:\n  kparse blur.frag | kresolve | ksplit-samplers --scheme pairs | kopt | kgen-wgsl"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: ksplit_samplers::Options,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let (mut module, encoding) = cli.input.read_module(report)?;
        ksplit_samplers::split_samplers(&mut module, &cli.options, report)?;
        cli.output.write(Document::Module(module), encoding, report)
    })
}
