//! A shader, read as far as it can be before its defines are known.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kiln_filter::{Encoding, InputFile};
use kiln_ir::{Failed, Report};
use kresolve::Origin;

use crate::guard::DeepDrop;
use crate::{Compiler, Error, Input, guarded};

/// A parsed shader, which any [`Compiler`] can [build](Compiler::build) any number of times. It is cheap to clone, and
/// threads may share one.
///
/// GLSL is only kept, since its macros come from the defines. The compiler that builds it must know its language
/// and its stage, from its name or as settings.
#[derive(Clone)]
pub struct Program(Arc<Parsed>);

struct Parsed {
    name: String,
    /// `None` if it came from memory.
    path: Option<PathBuf>,
    input: DeepDrop<Input>,
    /// Each build gives them again.
    warnings: Report,
}

impl Compiler {
    /// Reads and parses a file of NZSL, WGSL, WESL, GLSL, SPIR-V or IR. Its imports wait for a build.
    pub fn parse(&self, path: impl AsRef<Path>) -> Result<Program, Error> {
        guarded(|report| self.read_program(path.as_ref(), report)).map(|(program, _)| program)
    }

    /// Parses what is in memory. `name` is for messages, and its extension tells the language.
    pub fn parse_source(&self, name: &str, source: impl Into<Vec<u8>>) -> Result<Program, Error> {
        guarded(|report| self.take_program(name, source.into(), report)).map(|(program, _)| program)
    }

    /// What `kparse` writes for `program`.
    #[doc(hidden)]
    pub fn to_ron(&self, program: &Program) -> Result<Vec<u8>, Error> {
        let encode = |report: &mut Report| {
            let (options, library) = self.prepare(report)?;
            let document = options.document_of(program.input().clone(), &library, report)?;
            Ok(kiln_filter::encode(document, Encoding::Text))
        };
        guarded(encode).map(|(ron, _)| ron)
    }

    pub(crate) fn read_program(&self, path: &Path, report: &mut Report) -> Result<Program, Failed> {
        self.program(Some(path), report, |report| InputFile::read(path, report))
    }

    pub(crate) fn take_program(
        &self,
        name: &str,
        bytes: Vec<u8>,
        report: &mut Report,
    ) -> Result<Program, Failed> {
        self.program(None, report, |report| InputFile::new(name.into(), bytes, report))
    }

    /// Only a failure adds to `report`.
    fn program(
        &self,
        path: Option<&Path>,
        report: &mut Report,
        read: impl FnOnce(&mut Report) -> Result<InputFile, Failed>,
    ) -> Result<Program, Failed> {
        let options = self.options().map_err(|error| report.fail_with(error))?;
        let file = read(report)?;
        let (name, mut warnings) = (file.name.clone(), Report::default());
        let origin = if path.is_some() { Origin::Disk } else { Origin::Memory };
        let Ok(input) = options.parse_from(origin, file, &mut warnings) else {
            report.append(warnings);
            return Err(Failed);
        };
        Ok(Program(Arc::new(Parsed {
            name,
            path: path.map(PathBuf::from),
            input: DeepDrop::new(input),
            warnings,
        })))
    }
}

impl Program {
    /// Its path, or the name that it was given.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    pub(crate) fn input(&self) -> &Input {
        &self.0.input
    }

    pub(crate) fn warnings(&self) -> &Report {
        &self.0.warnings
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.0.name).finish()
    }
}
