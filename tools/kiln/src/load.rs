//! From files to one module: `kparse`, `kresolve`, `klink` and `kdiff`.

use std::path::PathBuf;
use std::sync::Arc;

use kiln_filter::{Document, InputFile};
use kiln_ir::{Diagnostic, Failed, Module, OverrideKind, Report, Sources, as_pass};
use kiln_passes::backend::verify_after;
use kiln_syntax::SyntaxTree;
use kparse::Api;
use kresolve::{Define, Library, Origin, ResolvedWesl, SetOverride, WeslFile};

use crate::stages::hand_on;
use crate::{Emit, Options};

/// A file, read as far as it can be before `-D` is known.
#[derive(Clone)]
pub enum Input {
    Tree(Arc<SyntaxTree>),
    Wesl(Arc<WeslFile>),
    /// It has been verified.
    Module(Box<Module>),
    /// GLSL, whose macros come from `-D`; or SPIR-V whose reader needs the value of a specialisation constant.
    Source(InputFile, Origin),
}

pub struct Loaded {
    pub module: Module,
    /// The files that the inputs imported or included.
    pub dependencies: Vec<PathBuf>,
    /// The overrides that `-D` has set, which the module has no more.
    pub set_overrides: Vec<SetOverride>,
    /// What `--wrt` has added.
    pub derivative: Option<kdiff::Derivative>,
}

/// The names among the defines that a source had no use for, each with its message.
type Unused = Vec<(String, Diagnostic)>;

impl Options {
    /// Source or IR, to one module. No path is stdin.
    pub fn load(&self, paths: &[PathBuf], report: &mut Report) -> Result<Loaded, Failed> {
        let inputs = self.read(paths, report)?;
        self.resolve_inputs(inputs, &self.library(), &self.resolve.defines, report)
    }

    pub fn read(&self, paths: &[PathBuf], report: &mut Report) -> Result<Vec<Input>, Failed> {
        let stdin = [PathBuf::from("-")];
        let read = |path: &PathBuf| self.parse_file(InputFile::read(path, report)?, report);
        if paths.is_empty() { &stdin } else { paths }.iter().map(read).collect()
    }

    pub fn parse_file(&self, file: InputFile, report: &mut Report) -> Result<Input, Failed> {
        self.parse_from(Origin::Disk, file, report)
    }

    pub(crate) fn parse_from(
        &self,
        origin: Origin,
        file: InputFile,
        report: &mut Report,
    ) -> Result<Input, Failed> {
        if kiln_filter::is_ir(&file.bytes) {
            return Ok(Input::new(file.document(report)?.0, origin));
        }
        if kparse::Language::of(&file.name, &file.bytes, &self.parse).is_glsl() {
            return Ok(Input::Source(file, origin));
        }
        let mut messages = Report::default();
        let parsed = as_pass("kparse", || kparse::parse(&file.name, &file.bytes, &self.parse, &mut messages));
        if let Ok(kparse::Parsed { document: Document::Module(module), .. }) = &parsed
            && module.overrides.values().any(|item| matches!(item.kind, OverrideKind::Fixed { .. }))
        {
            return Ok(Input::Source(file, origin));
        }
        report.append(messages);
        Ok(Input::new(parsed?.document, origin))
    }

    pub fn library(&self) -> Library {
        Library::new(&self.resolve.modules, None)
    }

    /// Resolves each input and links them. Each of `defines` must mean something to one of them.
    pub fn resolve_inputs(
        &self,
        inputs: Vec<Input>,
        library: &Library,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<Loaded, Failed> {
        self.resolve_and_link(inputs, library, defines, true, report)
    }

    /// [`Options::resolve_inputs`], for [`Options::emit`] alone. Where the optimiser comes next, NZSL is not compacted:
    /// no pass of a level heeds what is unlinked, and the module is compacted after them.
    pub fn resolve_for(
        &self,
        emit: Emit,
        inputs: Vec<Input>,
        library: &Library,
        report: &mut Report,
    ) -> Result<Loaded, Failed> {
        let goes_to_optimizer = inputs.len() == 1
            && matches!(emit, Emit::Spirv | Emit::Ptx | Emit::Glsl)
            && self.differentiate.wrt.is_empty()
            && self.optimize.level != kopt::Level::O0
            && self.optimize.passes.is_empty();
        self.resolve_and_link(inputs, library, &self.resolve.defines, !goes_to_optimizer, report)
    }

    fn resolve_and_link(
        &self,
        inputs: Vec<Input>,
        library: &Library,
        defines: &[Define],
        compacts: bool,
        report: &mut Report,
    ) -> Result<Loaded, Failed> {
        let (mut read, mut dependencies, mut unused) = (Vec::new(), Vec::new(), Vec::new());
        let mut sources = self.parse_sources(&inputs, library, defines, report)?.into_iter();
        for input in inputs {
            read.push(match input {
                Input::Source(_, origin) => {
                    let parsed = sources.next().expect("each source is parsed");
                    dependencies.extend(parsed.dependencies);
                    unused.push(parsed.unused_defines);
                    Input::new(parsed.document, origin)
                }
                other => other,
            });
        }
        let shares = share_out(defines, &read, &unused, library, report)?;

        let (mut modules, mut set_overrides) = (Vec::new(), Vec::new());
        for (input, defines) in read.into_iter().zip(shares) {
            let is_nzsl = matches!(input, Input::Tree(_));
            let verifies_each = self.target.verifies_each();
            let mut loaded =
                as_pass("kresolve", || resolve_input(input, library, defines, verifies_each, report))?;
            if is_nzsl && compacts {
                loaded.module.compact();
            }
            modules.push(loaded.module);
            dependencies.extend(loaded.dependencies);
            set_overrides.extend(loaded.set_overrides);
        }
        let mut module = match <[Module; 1]>::try_from(modules) {
            Ok([only]) => only,
            Err(modules) => {
                let mut linked = as_pass("klink", || klink::link(modules, report))?;
                hand_on(&mut linked, report)?;
                linked
            }
        };
        let derivative = self.differentiate(&mut module, report)?;
        Ok(Loaded { module, dependencies, set_overrides, derivative })
    }

    /// `input` as `kparse` would write it.
    pub(crate) fn document_of(
        &self,
        input: Input,
        library: &Library,
        report: &mut Report,
    ) -> Result<Document, Failed> {
        Ok(match input {
            Input::Tree(tree) => Document::Tree(Arc::unwrap_or_clone(tree)),
            Input::Wesl(file) => Document::Wesl(file.wesl.clone()),
            Input::Module(module) => Document::Module(*module),
            Input::Source(..) => {
                self.parse_sources(&[input], library, &self.resolve.defines, report)?.remove(0).document
            }
        })
    }

    /// Parses each [`Input::Source`].
    fn parse_sources(
        &self,
        inputs: &[Input],
        library: &Library,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<Vec<kparse::Parsed>, Failed> {
        let spell = |define: &Define| format!("{}={}", define.name, define.value.as_deref().unwrap_or("1"));
        let parse = |(file, origin): (&InputFile, Origin), lang, report: &mut Report| {
            let options = kparse::Options {
                lang,
                search: library.search(origin),
                defines: defines.iter().map(spell).collect(),
                flip_y: self.target.flip_y,
                is_one_of_several: inputs.len() > 1,
                ..self.parse.clone()
            };
            as_pass("kparse", || kparse::parse(&file.name, &file.bytes, &options, report))
        };
        let files = inputs.iter().filter_map(|input| match input {
            Input::Source(file, origin) => Some((file, *origin)),
            _ => None,
        });
        let mut sources: Vec<_> =
            files.clone().map(|file| parse(file, self.parse.lang, report)).collect::<Result<_, _>>()?;

        // The stages of one program are for one API, though a plain one would do for both.
        if sources.iter().any(|parsed| parsed.api == Api::OpenGl) {
            for (file, parsed) in files.zip(&mut sources).filter(|(_, parsed)| parsed.api == Api::Either) {
                if let Ok(again) = parse(file, Some(kparse::Language::Opengl), &mut Report::default()) {
                    *parsed = again;
                }
            }
        }
        Ok(sources)
    }
}

/// A module from NZSL is still to be compacted.
fn resolve_input(
    input: Input,
    library: &Library,
    defines: Vec<Define>,
    verifies_each: bool,
    report: &mut Report,
) -> Result<Loaded, Failed> {
    match input {
        Input::Tree(tree) => {
            let kresolve::Resolved { module, dependencies } = library.resolve(&tree, &defines, report)?;
            report.check()?;
            // The resolver's builder has typed each op.
            let mut verdict = module.verify_built();
            if verifies_each && verdict.is_ok() {
                verdict = verify_after("kresolve", &module);
            }
            verdict.map_err(|error| report.fail(&module.sources, error))?;
            Ok(Loaded { module, dependencies, set_overrides: Vec::new(), derivative: None })
        }
        Input::Wesl(wesl) => {
            let ResolvedWesl { mut module, dependencies, set_overrides } =
                library.resolve_wesl(&wesl, &defines, report)?;
            hand_on(&mut module, report)?;
            Ok(Loaded { module, dependencies, set_overrides, derivative: None })
        }
        Input::Module(mut module) => {
            let options = kresolve::Options { defines, ..Default::default() };
            let set_overrides = kresolve::define(&mut module, &options, report)?;
            if options.defines.is_empty() {
                module.compact();
            } else {
                hand_on(&mut module, report)?;
            }
            Ok(Loaded { module: *module, dependencies: Vec::new(), set_overrides, derivative: None })
        }
        Input::Source(..) => unreachable!("sources are parsed first"),
    }
}

/// The defines for each input: those that it knows. `unused` has an entry for each input that was parsed with all
/// the defines. One that no input has a use for is reported in the words of the last such input or, without one,
/// goes to the last input, to be reported there.
fn share_out(
    defines: &[Define],
    inputs: &[Input],
    unused: &[Unused],
    library: &Library,
    report: &mut Report,
) -> Result<Vec<Vec<Define>>, Failed> {
    if let ([_], []) = (inputs, unused) {
        return Ok(vec![defines.to_vec()]);
    }
    let mut shares = vec![Vec::new(); inputs.len()];
    for define in defines {
        let mut is_taken = false;
        for (share, _) in
            shares.iter_mut().zip(inputs).filter(|(_, input)| input.knows(&define.name, library))
        {
            share.push(define.clone());
            is_taken = true;
        }
        if is_taken {
            continue;
        }
        let complaints = unused.iter().map(|unused| unused.iter().find(|(name, _)| *name == define.name));
        match complaints.collect::<Option<Vec<_>>>().as_deref() {
            // It is a macro of some source.
            None => {}
            Some([.., (_, complaint)]) => report.add(&Sources::default(), complaint.clone()),
            Some([]) => shares.last_mut().expect("there is an input").push(define.clone()),
        }
    }
    report.check().map(|()| shares)
}

impl Input {
    fn new(document: Document, origin: Origin) -> Input {
        match document {
            Document::Tree(tree) => Input::Tree(Arc::new(tree)),
            Document::Wesl(wesl) => Input::Wesl(Arc::new(WeslFile::new(wesl, origin))),
            Document::Module(module) => Input::Module(Box::new(module)),
        }
    }

    /// Whether `kresolve` can set `name`.
    fn knows(&self, name: &str, library: &Library) -> bool {
        match self {
            Input::Tree(tree) => library.option_names(tree).iter().any(|option| option == name),
            Input::Wesl(wesl) => library.wesl_option_names(wesl).all().contains(name),
            Input::Module(module) => !module.find_overrides(name).is_empty(),
            Input::Source(..) => false,
        }
    }
}
