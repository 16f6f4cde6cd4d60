mod array;
mod variants;
mod watch;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use kiln::{Checks, Emit, Options};
use kiln_filter::{CodeOutput, DepfileFlags, Document, Encoding, Product};
use kiln_ir::codes::E0016;
use kiln_ir::{Diagnostic, Failed, Module, Report};

/// The C library's heap grows by one page fault at a time, which is much of a short run. This one has huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Stop after this pass of the back end that --emit chooses, and write the IR in place of the code
    #[arg(long, value_name = "PASS", requires = "emit", conflicts_with_all = ["reflect", "array", "variants"])]
    dump_after: Option<String>,
    /// Say what a diagnostic's code means, such as E0412, and stop
    #[arg(long, value_name = "CODE", conflicts_with_all = ["files", "emit", "watch", "variants"])]
    explain: Option<String>,
    #[command(flatten)]
    depfile: DepfileFlags,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    kiln_filter::run(|mut cli: Cli, report| {
        if let Some(code) = &cli.explain {
            return cli.output.output.write(explain(code, report)?.as_bytes(), &[], report);
        }
        cli.options = cli.checks.apply(cli.options);
        let emit = match cli.choose_emit().unwrap_or_else(|error| error.exit()) {
            Emit::Ir if cli.binary => Emit::BinaryIr,
            emit => emit,
        };
        if let Err(problem) = cli.array.check().and_then(|()| cli.check_pass(emit)) {
            Cli::command().error(ErrorKind::InvalidValue, problem).exit();
        }
        match (&cli.variants, &cli.output.output.path) {
            (Some(_), Some(folder)) if folder == "-" => {
                Cli::command().error(ErrorKind::InvalidValue, "--variants needs a folder for -o").exit()
            }
            (Some(table), Some(folder)) => {
                variants::compile(table, &cli.files, &cli.options, emit, folder, report)
            }
            _ if cli.watch => watch::forever(&cli.options, |report| cli.compile(emit, report), report),
            _ => cli.compile(emit, report),
        }
    })
}

fn explain(code: &str, report: &mut Report) -> Result<&'static str, Failed> {
    kiln::explain(code).ok_or_else(|| {
        let error = Diagnostic::error(E0016, format!("no diagnostic has the code `{code}`"));
        report.fail_with(error.help("a code is what stands in brackets in a message, as in `error[E0412]`"))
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

    fn check_pass(&self, emit: Emit) -> Result<(), String> {
        let Some(pass) = &self.dump_after else { return Ok(()) };
        let passes = emit.target().ok_or("--dump-after needs --emit spirv, wgsl or ptx")?.passes();
        if passes.contains(&pass.as_str()) {
            return Ok(());
        }
        Err(format!("this back end has no pass `{pass}`; its passes are {}", passes.join(", ")))
    }

    fn compile(&self, emit: Emit, report: &mut Report) -> Result<(), Failed> {
        let outcome = self.compile_once(emit, report);
        // Broken IR shows only in a later stage. Once more, to name the pass, unless the input is used up.
        if report.has_bug() && !self.options.target.verifies_each() && self.can_reread() {
            let (options, mut verified) = (self.options.verifying_each(), Report::default());
            let loaded = options.load(&self.files, &mut verified);
            if loaded
                .and_then(|loaded| options.emit(loaded.module, &|| self.reload(), emit, &mut verified))
                .is_err()
            {
                *report = verified;
            }
        }
        outcome
    }

    fn compile_once(&self, emit: Emit, report: &mut Report) -> Result<(), Failed> {
        let options = &self.options;
        let (output, library) = (self.output.output.path.as_deref(), options.library());
        let inputs = options.read(&self.files, report)?;
        let loaded = options.resolve_for(emit, inputs, &library, report)?;

        let target = options.resolve.dep_target.as_deref().map(Path::new).or(output);
        let rule = options.resolve.depfile.as_deref().zip(target).map(|(path, target)| {
            let mut files: Vec<PathBuf> = self.files.iter().filter(|&file| file != "-").cloned().collect();
            files.extend_from_slice(&loaded.dependencies);
            files.extend(library.rivals_of(&loaded.dependencies, &[output.unwrap_or(target), path]));
            (path, kresolve::depfile(target, &files, self.depfile.format))
        });
        let depfile = rule.as_ref().map(|(path, rule)| Product::new(Some(path), rule));

        if let Some((pass, target)) = self.dump_after.as_deref().zip(emit.target()) {
            let module = options.lower_until(loaded.module, target, pass, report)?;
            return self.output.output.write(&self.encode(module), depfile.as_slice(), report);
        }
        let spare = (!self.can_reread()).then(|| loaded.module.clone());
        let emitted =
            options.emit(loaded.module, &|| spare.clone().or_else(|| self.reload()), emit, report)?;
        let code = self.array.wrap(emitted.code, emit, output.or(self.files.first().map(AsRef::as_ref)));
        self.output.write_with(&code, &emitted.reflection, depfile.as_slice(), report)
    }

    fn can_reread(&self) -> bool {
        !self.files.is_empty() && self.files.iter().all(|file| kiln_filter::can_reread(file))
    }

    /// Its warnings have been given once.
    fn reload(&self) -> Option<Module> {
        self.options.load(&self.files, &mut Report::default()).ok().map(|loaded| loaded.module)
    }

    /// The IR for `--dump-after`.
    fn encode(&self, module: Module) -> Vec<u8> {
        let is_binary =
            self.binary || self.output.output.path.as_ref().and_then(Emit::of_path) == Some(Emit::BinaryIr);
        kiln_filter::encode(
            Document::Module(module),
            if is_binary { Encoding::Binary } else { Encoding::Text },
        )
    }
}
