use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Document, Encoding, InputFile, IrOutput};

/// Joins modules into one: resolves `extern fn`, and joins stages and pipes
#[derive(Parser)]
#[command(
    name = "klink",
    after_help = "Example:\n  klink <(kparse main.nzsl | kresolve) <(kparse noise.wgsl) | kopt | kgen-ptx"
)]
struct Cli {
    /// The modules to read; stdin for none or `-`
    #[arg(default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let read = cli.files.iter().map(|path| InputFile::read(path, report)?.module(report));
        let (modules, encodings): (Vec<_>, Vec<_>) = read.collect::<Result<_, _>>()?;
        let encoding = if encodings.contains(&Encoding::Binary) { Encoding::Binary } else { Encoding::Text };
        cli.output.write(Document::Module(klink::link(modules, report)?), encoding, report)
    })
}
