use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Encoding, Input, IrOutput};
use kiln_ir::{Diagnostic, Sources};
use kparse::Language;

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
    /// Define a GLSL macro, or change a specialisation constant's default
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let input = cli.input.read(report)?;
        let options = kparse::Options { defines: cli.defines, ..cli.options };
        let language = Language::of(&input.name, &input.bytes, &options);
        if matches!(language, Language::Nzsl | Language::Wgsl) && !options.defines.is_empty() {
            let error = Diagnostic::error("E0403", "`kparse -D` is for GLSL and SPIR-V");
            return Err(report.fail_with(error.help("set options and overrides with `kresolve -D`")));
        }
        let parsed = kparse::parse(&input.name, &input.bytes, &options, report)?;
        for (_, diagnostic) in parsed.unused_defines {
            report.add(&Sources::default(), diagnostic);
        }
        report.check()?;
        cli.output.write(parsed.document, Encoding::Text, report)
    })
}
