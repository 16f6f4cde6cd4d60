//! The stable way in.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use clap::Parser;
use kiln_filter::{InputFile, MessageFormat};
use kiln_ir::{Failed, Report};
use kiln_passes::Generated;

use crate::{Checks, Emit, Input, Loaded, Options};

/// Settings for compiling. They are the flags of the `kiln` tool, and give the same bytes.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    flags: Vec<OsString>,
    /// What `flags` say, from the first compilation on.
    options: OnceLock<Result<Options, Error>>,
}

/// The product of one compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// SPIR-V words in little-endian order, or UTF-8 text.
    pub code: Vec<u8>,
    /// The interface of `code`, as the JSON that `--reflect` writes.
    pub reflection: String,
    /// Every file that was read. The output is stale once one of them changes.
    pub dependencies: Vec<PathBuf>,
    /// As the tool would show them; empty if there are none.
    pub warnings: String,
    /// Where a module could appear that overrides one of the dependencies.
    rivals: Vec<PathBuf>,
}

/// Why a compilation failed. It displays as the tool's diagnostics, source lines included.
#[derive(Clone)]
pub struct Error(String);

#[derive(Parser)]
#[command(name = "kiln", no_binary_name = true, args_override_self = true)]
struct Flags {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    checks: Checks,
}

impl Compiler {
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Adds a folder or a file of NZSL modules, as `-M` does.
    pub fn modules(self, path: impl AsRef<Path>) -> Compiler {
        let mut flag = OsString::from("-M=");
        flag.push(path.as_ref());
        self.flags([flag])
    }

    /// Sets an option, an override or a GLSL macro, as `-D` does.
    pub fn define(self, name: &str, value: impl fmt::Display) -> Compiler {
        self.flags([format!("-D{name}={value}")])
    }

    /// Adds any of the stages' flags, such as `["--bounds", "unchecked"]`. A wrong one fails the compilation.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Compiler {
        self.flags.extend(flags.into_iter().map(Into::into));
        self.options.take();
        self
    }

    /// Compiles a file of NZSL, WGSL, GLSL, SPIR-V or IR.
    pub fn compile(&self, path: impl AsRef<Path>, emit: Emit) -> Result<Output, Error> {
        self.link([path], emit)
    }

    /// Compiles several files to one output.
    pub fn link(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        emit: Emit,
    ) -> Result<Output, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        if paths.is_empty() {
            return Err(Error("error: there are no files to link".into()));
        }
        let mut output = self.run(emit, |options, report| options.read(&paths, report))?;
        output.dependencies.splice(..0, paths);
        Ok(output)
    }

    /// Compiles what is in memory. `name` is for messages, and its extension tells the language.
    pub fn compile_source(
        &self,
        name: &str,
        source: impl Into<Vec<u8>>,
        emit: Emit,
    ) -> Result<Output, Error> {
        self.run(emit, |options, report| {
            let file = InputFile::new(name.into(), source.into(), report)?;
            Ok(vec![options.parse_file(file, report)?])
        })
    }

    fn run(
        &self,
        emit: Emit,
        read: impl FnOnce(&Options, &mut Report) -> Result<Vec<Input>, Failed>,
    ) -> Result<Output, Error> {
        let parse = || match Flags::try_parse_from(&self.flags) {
            Ok(Flags { options, checks }) => Ok(checks.apply(options)),
            Err(error) => Err(Error(error.to_string())),
        };
        let options = self.options.get_or_init(parse).as_ref().map_err(Error::clone)?;
        let mut report = Report::default();
        let outcome = kiln_filter::with_deep_stack(|| {
            let inputs = read(options, &mut report)?;
            let library = options.library();
            let load = |report: &mut Report| {
                options.resolve_inputs(inputs.clone(), &library, &options.resolve.defines, report)
            };
            let Loaded { module, dependencies, .. } = load(&mut report)?;
            let again = || load(&mut Report::default()).ok().map(|loaded| loaded.module);
            let Generated { code, reflection } = options.emit(module, &again, emit, &mut report)?;
            let reflection =
                kiln_filter::reflection_json(&reflection).map_err(|error| report.fail_with(error))?;
            let built = std::env::var_os("OUT_DIR").map(PathBuf::from);
            let rivals = library.rivals_of(&dependencies, built.as_deref().as_slice());
            Ok(Output { code, reflection, dependencies, warnings: String::new(), rivals })
        });
        let messages = kiln_filter::render(&report, MessageFormat::Human, false);
        match outcome {
            Ok(output) => Ok(Output { warnings: messages, ..output }),
            Err(Failed) => Err(Error(messages)),
        }
    }
}

impl Output {
    /// The code, unless it is binary.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(&self.code).ok().filter(|text| !text.contains('\0'))
    }

    /// In a `build.rs`: has cargo run it again when a dependency changes, and show the warnings.
    pub fn tell_cargo(&self) {
        for path in self.dependencies.iter().chain(&self.rivals) {
            // Cargo reads a directive to the end of its line, and reruns for a path that is missing.
            println!("cargo::rerun-if-changed={}", path.display().to_string().replace('\n', " "));
        }
        self.warnings.lines().for_each(|line| println!("cargo::warning={line}"));
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

/// As `Display`, so that `?` in `main` and `unwrap` show the diagnostics readably.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}
