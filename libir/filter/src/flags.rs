//! The flags that tools share.

use std::io::IsTerminal;
use std::path::PathBuf;

use kiln_ir::codes::*;
use kiln_ir::reflect::Reflection;
use kiln_ir::{Diagnostic, Failed, Module, Report};

use crate::{
    Document, Encoding, InputFile, Product, can_reread, encode, reflection_json, show, write_products,
};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Input {
    /// The file to read; stdin for none or `-`
    pub file: Option<PathBuf>,
}

impl Input {
    pub fn read(&self, report: &mut Report) -> Result<InputFile, Failed> {
        InputFile::read(self.file.as_deref().unwrap_or("-".as_ref()), report)
    }

    /// Reads IR of either kind, and verifies it.
    pub fn read_document(&self, report: &mut Report) -> Result<(Document, Encoding), Failed> {
        self.read(report)?.document(report)
    }

    /// Reads a module, and verifies it.
    pub fn read_module(&self, report: &mut Report) -> Result<(Module, Encoding), Failed> {
        self.read(report)?.module(report)
    }

    /// Also gives a way to have the module once more. Only a stream's bytes are kept for that.
    pub fn read_module_and_again(
        &self,
        report: &mut Report,
    ) -> Result<(Module, Encoding, impl Fn() -> Option<Module> + use<'_>), Failed> {
        let file = self.read(report)?;
        let (module, encoding) = file.module(report)?;
        let kept = self.file.as_deref().is_none_or(|path| !can_reread(path)).then_some(file);
        let again = move || {
            let report = &mut Report::default();
            let read = match &kept {
                Some(file) => file.module(report),
                None => self.read_module(report),
            };
            read.ok().map(|(module, _)| module)
        };
        Ok((module, encoding, again))
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Output {
    /// The file to write, in place of stdout
    #[arg(id = "output", short, long, value_name = "FILE")]
    pub path: Option<PathBuf>,
}

impl Output {
    /// Writes `bytes` and the side products `others`: all of them or, on a failure, none.
    pub fn write(&self, bytes: &[u8], others: &[Product], report: &mut Report) -> Result<(), Failed> {
        report.check()?;
        let main = Product::new(self.path.as_deref(), bytes);
        if main.path.is_none() && std::io::stdout().is_terminal() && str::from_utf8(bytes).is_err() {
            let error = Diagnostic::error(E0005, "binary output would garble the terminal");
            return Err(report.fail_with(error.help("name a file with `-o`, or pipe it")));
        }
        // Warnings go first, or the next stage of a pipeline could speak before them.
        show(&std::mem::take(report));
        write_products(&[others, &[main]].concat(), report)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct IrOutput {
    #[command(flatten)]
    pub output: Output,
    /// Write binary IR; the default for binary input
    #[arg(short, long, overrides_with = "text")]
    pub binary: bool,
    /// Write RON, even for binary input
    #[arg(short, long)]
    pub text: bool,
}

impl IrOutput {
    /// `input` is the encoding of the IR that was read, or `Text` for source.
    pub fn write(&self, document: Document, input: Encoding, report: &mut Report) -> Result<(), Failed> {
        let bytes = self.encode(document, input, report)?;
        self.output.write(&bytes, &[], report)
    }

    /// Verifies and encodes `document`. A rule that it breaks is reported as a fault of the input, since
    /// some (two resources on one binding, a barrier in a fragment stage) are left to the verifier.
    pub fn encode(
        &self,
        document: Document,
        input: Encoding,
        report: &mut Report,
    ) -> Result<Vec<u8>, Failed> {
        report.check()?;
        if let Document::Module(module) = &document {
            module.verify().map_err(|error| report.fail(&module.sources, error))?;
        }
        Ok(encode(document, self.encoding(input)))
    }

    /// Writes a module that the caller has verified.
    pub fn write_verified(&self, module: Module, input: Encoding, report: &mut Report) -> Result<(), Failed> {
        self.output.write(&encode(Document::Module(module), self.encoding(input)), &[], report)
    }

    fn encoding(&self, input: Encoding) -> Encoding {
        match (self.binary, self.text) {
            (true, _) => Encoding::Binary,
            (_, true) => Encoding::Text,
            _ => input,
        }
    }
}

/// A back end's flags for looking into its passes.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PassFlags {
    /// Stop after this pass, and write the IR in place of the code
    #[arg(long, value_name = "PASS", conflicts_with = "reflect")]
    pub dump_after: Option<String>,
    /// Verify the IR after every pass, as a debug build always does
    #[arg(long)]
    verify_each: bool,
    /// With --dump-after, write binary IR; the default for binary input
    #[arg(short, long, overrides_with = "text")]
    binary: bool,
    /// With --dump-after, write RON, even for binary input
    #[arg(short, long)]
    text: bool,
}

impl PassFlags {
    /// A dump is always verified, so that a pass that has broken it is named.
    pub fn verifies_each(&self) -> bool {
        self.verify_each || self.dump_after.is_some()
    }

    /// Writes what `--dump-after` asks for. `input` is the encoding of the IR that was read.
    pub fn dump(
        &self,
        module: Module,
        input: Encoding,
        to: CodeOutput,
        report: &mut Report,
    ) -> Result<(), Failed> {
        let output = IrOutput { output: to.output, binary: self.binary, text: self.text };
        output.write_verified(module, input, report)
    }
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct CodeOutput {
    #[command(flatten)]
    pub output: Output,
    /// Also write the interface of the generated code, as JSON
    #[arg(long, value_name = "FILE")]
    pub reflect: Option<PathBuf>,
}

impl CodeOutput {
    pub fn write(&self, code: &[u8], reflection: &Reflection, report: &mut Report) -> Result<(), Failed> {
        self.write_with(code, reflection, &[], report)
    }

    /// Also writes the side products `others`.
    pub fn write_with(
        &self,
        code: &[u8],
        reflection: &Reflection,
        others: &[Product],
        report: &mut Report,
    ) -> Result<(), Failed> {
        let Some(path) = &self.reflect else { return self.output.write(code, others, report) };
        let json = reflection_json(reflection).map_err(|error| report.fail_with(error))?;
        self.output.write(code, &[others, &[Product::new(Some(path), json.as_bytes())]].concat(), report)
    }
}

/// The flags of a tool that has `--depfile`.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct DepfileFlags {
    /// What will read the depfile; each escapes paths in its own way
    #[arg(id = "depfile_format", long = "depfile-format", value_enum, value_name = "READER")]
    #[arg(default_value_t, requires = "depfile")]
    pub format: DepfileFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DepfileFormat {
    #[default]
    Make,
    Ninja,
    Cmake,
}
