use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Encoding, Input, IrOutput};

/// Reads NZSL to a syntax tree, and WGSL, SPIR-V or GLSL to a module
#[derive(Parser)]
#[command(
    name = "kparse",
    after_help = "Example:\n  kparse blur.frag | kresolve | ksplit-samplers | kopt | kgen-wgsl"
)]
struct Cli {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    options: kparse::Options,
    /// Define a GLSL macro. Options and overrides are set with `kresolve -D`
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let input = cli.input.read(report)?;
        let options = kparse::Options { defines: cli.defines, ..cli.options };
        let parsed = kparse::parse(&input.name, &input.bytes, &options, report)?;
        cli.output.write(parsed.document, Encoding::Text, report)
    })
}
