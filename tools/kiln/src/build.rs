//! From programs to an output.

use std::path::{Path, PathBuf};

use kiln_filter::MessageFormat;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Report};
use kiln_passes::Generated;

use crate::{
    Compiler, DeferredReflection, Emit, Error, Input, Library, Loaded, Options, Output, Program, guarded,
};

impl Compiler {
    /// Compiles a file of NZSL, WGSL, WESL, GLSL, SPIR-V or IR.
    pub fn compile(&self, path: impl AsRef<Path>, emit: Emit) -> Result<Output, Error> {
        self.link([path], emit)
    }

    /// Compiles several files to one output.
    pub fn link(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        emit: Emit,
    ) -> Result<Output, Error> {
        let paths: Vec<_> = paths.into_iter().collect();
        self.run(emit, |report| paths.iter().map(|path| self.read_program(path.as_ref(), report)).collect())
    }

    /// Compiles what is in memory. `name` is for messages, and its extension tells the language.
    pub fn compile_source(
        &self,
        name: &str,
        source: impl Into<Vec<u8>>,
        emit: Emit,
    ) -> Result<Output, Error> {
        let source = source.into();
        self.run(emit, |report| Ok(vec![self.take_program(name, source, report)?]))
    }

    /// Compiles what has been [parsed](Compiler::parse).
    pub fn build(&self, program: &Program, emit: Emit) -> Result<Output, Error> {
        self.build_linked(std::slice::from_ref(program), emit)
    }

    /// Compiles several programs to one output. A define need only be known to one of them.
    pub fn build_linked(&self, programs: &[Program], emit: Emit) -> Result<Output, Error> {
        self.run(emit, |_| Ok(programs.to_vec()))
    }

    /// [`Compiler::build_linked`], for a binding that writes the JSON only if it is asked to. The output's
    /// `reflection` is empty.
    #[doc(hidden)]
    pub fn build_deferred(
        &self,
        programs: &[Program],
        emit: Emit,
    ) -> Result<(Output, DeferredReflection), Error> {
        self.run_deferred(emit, |_| Ok(programs.to_vec()))
    }

    /// `programs`, resolved under the defines and linked. Call it in [`guarded`].
    #[doc(hidden)]
    pub fn load(&self, programs: &[Program], report: &mut Report) -> Result<Loaded, Failed> {
        let (options, library) = self.prepare(report)?;
        load(programs, report, |inputs, report| {
            options.resolve_inputs(inputs, &library, &options.resolve.defines, report)
        })
    }

    /// The options, and the modules as they are now.
    pub(crate) fn prepare(&self, report: &mut Report) -> Result<(&Options, kresolve::Library), Failed> {
        let options = self.options().map_err(|error| report.fail_with(error))?;
        let provided = self.library.as_ref().map(Library::provided);
        Ok((options, kresolve::Library::new(&options.resolve.modules, provided)))
    }

    fn run(
        &self,
        emit: Emit,
        read: impl FnOnce(&mut Report) -> Result<Vec<Program>, Failed>,
    ) -> Result<Output, Error> {
        let (output, reflection) = self.run_deferred(emit, read)?;
        Ok(Output { reflection: reflection.to_json(), ..output })
    }

    fn run_deferred(
        &self,
        emit: Emit,
        read: impl FnOnce(&mut Report) -> Result<Vec<Program>, Failed>,
    ) -> Result<(Output, DeferredReflection), Error> {
        let ((output, reflection), report) = guarded(|report| {
            let (options, library) = self.prepare(report)?;
            let programs = read(report)?;
            let outcome = build(&programs, options, &library, emit, report);
            // Broken IR shows only in a later stage. Once more, to name the pass.
            if report.has_bug() && !options.target.verifies_each() {
                let mut verified = Report::default();
                if build(&programs, &options.verifying_each(), &library, emit, &mut verified).is_err() {
                    *report = verified;
                }
            }
            outcome
        })?;
        let warnings = kiln_filter::render(&report, MessageFormat::Human, false);
        Ok((Output { warnings, diagnostics: kiln_filter::diagnostics_of(&report), ..output }, reflection))
    }
}

/// Leaves the output's warnings in `report`.
fn build(
    programs: &[Program],
    options: &Options,
    library: &kresolve::Library,
    emit: Emit,
    report: &mut Report,
) -> Result<(Output, DeferredReflection), Failed> {
    let resolve = |inputs, report: &mut Report| options.resolve_for(emit, inputs, library, report);
    let Loaded { module, dependencies, .. } = load(programs, report, resolve)?;
    let again = || load(programs, &mut Report::default(), resolve).ok().map(|loaded| loaded.module);
    let Generated { code, reflection } = options.emit(module, &again, emit, report)?;
    let deferred = DeferredReflection::new(reflection).map_err(|error| report.fail_with(error))?;
    let built = if dependencies.is_empty() { None } else { std::env::var_os("OUT_DIR").map(PathBuf::from) };
    let rivals = library.rivals_of(&dependencies, built.as_deref().as_slice());
    let (reflection, warnings, diagnostics) = Default::default();
    Ok((Output { code, reflection, dependencies, warnings, diagnostics, rivals }, deferred))
}

/// Its dependencies start with the programs' own files.
fn load(
    programs: &[Program],
    report: &mut Report,
    resolve: impl FnOnce(Vec<Input>, &mut Report) -> Result<Loaded, Failed>,
) -> Result<Loaded, Failed> {
    if programs.is_empty() {
        return Err(report.fail_with(Diagnostic::error(E0002, "there are no files to link")));
    }
    for program in programs {
        report.append(program.warnings().clone());
    }
    let inputs = programs.iter().map(|program| program.input().clone()).collect();
    let mut loaded = resolve(inputs, report)?;
    loaded.dependencies.splice(..0, programs.iter().filter_map(Program::path).map(PathBuf::from));
    Ok(loaded)
}
