mod array;
mod variants;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use kiln::{Checks, Emit, Options};
use kiln_filter::{CodeOutput, Product};
use kiln_ir::{Failed, Report};

/// Compiles NZSL, WGSL, GLSL or SPIR-V for any target: all of Kiln's stages in one process
#[derive(Parser)]
#[command(
    name = "kiln",
    after_help = "Examples:\n  kiln blur.nzsl -M lib -D Radius=4 -o blur.spv\n  kiln scan.wgsl --emit ptx --arch sm_90 | grep .entry"
)]
struct Cli {
    /// Source or IR; several are linked; stdin for none or `-`
    files: Vec<PathBuf>,
    /// What to write [default: by the extension of -o]
    #[arg(long, value_enum)]
    emit: Option<Emit>,
    /// Write IR in binary
    #[arg(short, long)]
    binary: bool,
    #[command(flatten)]
    output: CodeOutput,
    #[command(flatten)]
    array: array::Options,
    /// Compile again whenever a source changes, until interrupted
    #[arg(long, requires = "output", requires = "files")]
    watch: bool,
    /// Compile once for each row of options in FILE, into the folder -o
    #[arg(long, value_name = "FILE", requires = "output", requires = "emit")]
    #[arg(conflicts_with_all = ["watch", "reflect", "array", "depfile"])]
    variants: Option<PathBuf>,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    kiln_filter::run(|mut cli: Cli, report| {
        cli.options = cli.checks.apply(cli.options);
        let emit = match cli.choose_emit().unwrap_or_else(|error| error.exit()) {
            Emit::Ir if cli.binary => Emit::BinaryIr,
            emit => emit,
        };
        match (&cli.variants, &cli.output.output.path) {
            (Some(table), Some(folder)) => {
                variants::compile(table, &cli.files, &cli.options, emit, folder, report)
            }
            _ if cli.watch => watch::forever(&cli.files, &cli.options, |report| cli.compile(emit, report)),
            _ => cli.compile(emit, report).map(drop),
        }
    })
}

impl Cli {
    fn choose_emit(&self) -> Result<Emit, clap::Error> {
        let usage = |message| Cli::command().error(ErrorKind::MissingRequiredArgument, message);
        let path = self.output.output.path.as_ref();
        if self.options.resolve.depfile.is_some()
            && path.is_none()
            && self.options.resolve.dep_target.is_none()
        {
            return Err(usage("--depfile needs -o or --dep-target"));
        }
        let by_extension = path.filter(|_| self.array.language.is_none()).and_then(Emit::of_path);
        self.emit
            .or(by_extension)
            .ok_or_else(|| usage("say what to write, with --emit or as -o FILE.spv, .wgsl or .ptx"))
    }

    /// Gives the files that the inputs imported or included.
    fn compile(&self, emit: Emit, report: &mut Report) -> Result<Vec<PathBuf>, Failed> {
        let (output, resolve) = (self.output.output.path.as_deref(), &self.options.resolve);
        let loaded = self.options.load(&self.files, report)?;
        let emitted = self.options.emit(loaded.module, emit, report)?;
        let code = self.array.wrap(emitted.code, emit, output.or(self.files.first().map(AsRef::as_ref)));

        let rule = resolve.depfile.as_deref().map(|path| {
            let target = resolve.dep_target.clone().or(output.map(|path| path.display().to_string()));
            let sources = self.files.iter().filter(|&file| file != "-").chain(&loaded.dependencies);
            (path, kresolve::depfile(&target.unwrap_or_default(), &sources.cloned().collect::<Vec<_>>()))
        });
        let depfile = rule.as_ref().map(|(path, rule)| Product::new(Some(path), rule.as_bytes()));
        self.output.write_with(&code, &emitted.reflection, depfile.as_slice(), report)?;
        Ok(loaded.dependencies)
    }
}
