use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kiln_filter::{Document, Encoding, Input, IrOutput};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Sources};
use kparse::Language;

/// Reads NZSL to a syntax tree, and WGSL, SPIR-V or GLSL to a module
///
/// WESL is passed on for `kresolve` to finish, with any `-M` and `-D` that are given here.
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
    /// Look for WESL's modules in this folder; with a name, it is that package
    #[arg(short = 'M', long = "module", value_name = "[NAME=]DIR")]
    modules: Vec<PathBuf>,
    /// Define a GLSL macro or a WESL flag, or change a specialisation constant's default
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Read OpenGL's GLSL for a back end that is given `--flip-y`
    #[arg(long)]
    flip_y: bool,
    /// Leave NZSL's text and comments out of the tree; messages then give a line and a column, but do not show them
    #[arg(long)]
    strip: bool,
    #[command(flatten)]
    output: IrOutput,
}

fn main() -> ExitCode {
    kiln_filter::run(|cli: Cli, report| {
        let input = cli.input.read(report)?;
        let options = kparse::Options { defines: cli.defines, flip_y: cli.flip_y, ..cli.options };
        let mut parsed = kparse::parse(&input.name, &input.bytes, &options, report)?;
        let language = Language::of(&input.name, &input.bytes, &options);
        if let Document::Wesl(wesl) = &mut parsed.document {
            if let Some(path) = cli.modules.iter().find(|path| path.to_str().is_none()) {
                let error = Diagnostic::error(
                    E0403,
                    format!("IR cannot hold `-M {}`, which is not UTF-8", path.display()),
                );
                return Err(report.fail_with(error.help("give it to `kresolve`")));
            }
            (wesl.modules, wesl.defines) = (cli.modules, options.defines);
        } else if matches!(language, Language::Nzsl | Language::Wgsl) && !options.defines.is_empty() {
            let error = Diagnostic::error(E0403, "`kparse -D` is for GLSL, SPIR-V and WESL");
            return Err(report.fail_with(error.help("set options and overrides with `kresolve -D`")));
        } else if language == Language::Nzsl && !cli.modules.is_empty() {
            let error = Diagnostic::error(E0403, "`kparse -M` is for WESL");
            return Err(report.fail_with(error.help("give NZSL's modules to `kresolve -M`")));
        }
        match &mut parsed.document {
            Document::Tree(tree) if cli.strip => tree.strip(),
            _ if cli.strip => {
                return Err(report.fail_with(Diagnostic::error(E0403, "`kparse --strip` is for NZSL")));
            }
            _ => {}
        }
        for (_, diagnostic) in parsed.unused_defines {
            report.add(&Sources::default(), diagnostic);
        }
        report.check()?;
        cli.output.write(parsed.document, Encoding::Text, report)
    })
}
