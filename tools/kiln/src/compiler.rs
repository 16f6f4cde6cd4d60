//! The settings of a compilation.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;
use kresolve::Define;

use crate::{
    Arch, Bounds, DerivativeMode, Error, GlslVersion, Language, Level, Library, Options, PrintMode, SpirvEnv,
    Stage, WgslDialect,
};

/// Settings for compiling. They are the flags of the `kiln` tool, and give the same bytes.
///
/// Of two calls that set one thing, the later counts. A compiler is cheap to clone, and threads may share one.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    options: Options,
    pub(crate) library: Option<Library>,
    /// Flags that do not parse, and why. A later call may yet bring the value that the last one lacks.
    unparsed: Option<(Vec<OsString>, Diagnostic)>,
    /// The first define that was wrong.
    mistake: Option<Diagnostic>,
}

impl Compiler {
    /// The tool's defaults.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Adds a folder or a file of modules, as `-M` does. It is read again for each compilation, so edits are seen,
    /// and it overrides the [library](Compiler::library).
    pub fn modules(mut self, path: impl AsRef<Path>) -> Compiler {
        self.options.resolve.modules.push(path.as_ref().into());
        self
    }

    /// Adds a folder to search for GLSL's `#include` files, as `-I` does.
    pub fn include(mut self, folder: impl AsRef<Path>) -> Compiler {
        self.options.parse.includes.push(folder.as_ref().into());
        self
    }

    /// Takes modules and headers from `library`, in place of any earlier one. A source in memory then finds the files
    /// beside it there, and not on disk.
    pub fn library(mut self, library: Library) -> Compiler {
        self.library = Some(library);
        self
    }

    /// Sets an option, an override, a WESL flag or constant, or a GLSL macro, as `-D` does.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Compiler {
        let setting = format!("{name}={value}");
        match setting.parse::<Define>() {
            Ok(define) => {
                self.options.resolve.defines.retain(|earlier| earlier.name != define.name);
                self.options.resolve.defines.push(define);
            }
            Err(cause) => {
                _ = self.mistake.get_or_insert(Diagnostic::error(E0015, format!("`-D {setting}`: {cause}")))
            }
        }
        self
    }

    /// How much to optimise, as `-O` says.
    pub fn level(mut self, level: Level) -> Compiler {
        self.options.optimize.level = level.inner();
        self
    }

    /// What an index out of range does, as `--bounds` says.
    pub fn bounds(mut self, bounds: Bounds) -> Compiler {
        self.options.target.bounds = bounds.inner();
        self
    }

    /// What becomes of print and assert, as `--print` says.
    pub fn print(mut self, mode: PrintMode) -> Compiler {
        self.options.target.print = mode.inner();
        self
    }

    /// Keeps only the entry point of this name, and what it uses, as `--entry` does.
    pub fn entry(mut self, name: impl Into<String>) -> Compiler {
        self.options.optimize.entry = vec![name.into()];
        self
    }

    /// Adds a kernel's derivative with respect to these buffers or parameters, as `--wrt` and `--mode` do. The kernel
    /// is the only one, or the [entry](Compiler::entry).
    pub fn differentiate(
        mut self,
        mode: DerivativeMode,
        wrt: impl IntoIterator<Item = impl Into<String>>,
    ) -> Compiler {
        self.options.differentiate.mode = mode.inner();
        self.options.differentiate.wrt = wrt.into_iter().map(Into::into).collect();
        self
    }

    /// What is added to a buffer's binding for that of its gradient, as `--grad-binding` says.
    pub fn grad_binding(mut self, offset: u32) -> Compiler {
        self.options.differentiate.grad_binding = offset;
        self
    }

    /// Reads sources in this language whatever their names are, as `--lang` does.
    pub fn language(mut self, language: Language) -> Compiler {
        self.options.parse.lang = Some(language.inner());
        self
    }

    /// The stage of a GLSL source, and the one to write as GLSL, HLSL or MSL, as `--stage` says.
    pub fn stage(mut self, stage: Stage) -> Compiler {
        self.options.parse.stage = Some(stage.inner());
        self
    }

    /// Refuses all the WGSL that a browser would, as `--strict` does.
    pub fn strict(mut self, is_strict: bool) -> Compiler {
        self.options.parse.strict = is_strict;
        self
    }

    /// The oldest GPU that PTX is to run on, as `--arch` says: `"sm_90".parse()?`.
    pub fn arch(mut self, arch: Arch) -> Compiler {
        self.options.ptx.arch = arch;
        self
    }

    /// The API that will load SPIR-V, as `--env` says.
    pub fn spirv_env(mut self, env: SpirvEnv) -> Compiler {
        self.options.spirv.env = env.inner();
        self
    }

    /// Whose WGSL to write, as `--dialect` says.
    pub fn wgsl_dialect(mut self, dialect: WgslDialect) -> Compiler {
        self.options.wgsl.dialect = dialect.inner();
        self
    }

    /// Which GLSL to write, as `--glsl-version` says.
    pub fn glsl_version(mut self, version: GlslVersion) -> Compiler {
        self.options.glsl.glsl_version = version.inner();
        self
    }

    /// Negates the y of each vertex's position, as `--flip-y` does.
    pub fn flip_y(mut self, flips: bool) -> Compiler {
        self.options.target.flip_y = flips;
        self
    }

    /// The first binding, in set 0, of the buffers that Kiln adds, as `--aux-binding` says.
    pub fn aux_binding(mut self, binding: u32) -> Compiler {
        self.options.target.aux_binding = binding;
        self
    }

    /// Keeps source lines in SPIR-V and PTX, as `-g` does.
    pub fn debug_info(mut self, keeps: bool) -> Compiler {
        self.options.target.debug_info = keeps;
        self
    }

    /// Checks SPIR-V with `spirv-val`, and WGSL with naga, as `--validate` does.
    pub fn validate(mut self, validates: bool) -> Compiler {
        self.options.target.validate = validates;
        self
    }

    /// Adds any of the stages' flags, such as `["--bounds", "unchecked"]`, over what is set so far. A wrong one fails
    /// each compilation with E0015.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Compiler {
        let mut words = self.unparsed.take().map(|(words, _)| words).unwrap_or_default();
        words.extend(flags.into_iter().map(Into::into));
        // clap has large frames.
        let applied = kiln_filter::with_deep_stack(|| self.options.apply_flags(&words));
        self.unparsed = applied.err().map(|error| (words, error));
        self
    }

    /// Fails now, as each compilation would, if a flag or a define is malformed.
    pub fn check(&self) -> Result<(), Error> {
        self.options().map(drop).map_err(Error::of)
    }

    /// What the stages are given, unless a flag is wrong.
    #[doc(hidden)]
    pub fn settings(&self) -> Result<Options, Error> {
        self.options().cloned().map_err(Error::of)
    }

    pub(crate) fn options(&self) -> Result<&Options, Diagnostic> {
        match self.mistake.as_ref().or(self.unparsed.as_ref().map(|(_, error)| error)) {
            Some(error) => Err(error.clone()),
            None => Ok(&self.options),
        }
    }
}
