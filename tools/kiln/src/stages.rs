//! The filters, joined in one process. Each step leaves the module as the next filter would read it, so the
//! output has the pipeline's bytes.

use std::borrow::Cow;
use std::path::PathBuf;

use kiln_filter::{Document, InputFile};
use kiln_ir::{Failed, Module, Override, OverrideKind, Report};
use kiln_passes::{Generated, TargetOptions};
use kresolve::{Define, Library};

// The flags of every stage.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "kiln")]
pub struct Options {
    #[command(flatten, next_help_heading = "Reading")]
    pub parse: kparse::Options,
    #[command(flatten)]
    pub resolve: kresolve::Options,
    #[command(flatten, next_help_heading = "Optimising")]
    pub optimize: kopt::Options,
    #[command(flatten, next_help_heading = "Every target")]
    pub target: TargetOptions,
    #[command(flatten, next_help_heading = "SPIR-V")]
    pub spirv: kgen_spirv::Options,
    #[command(flatten, next_help_heading = "WGSL")]
    pub wgsl: kgen_wgsl::Options,
    #[command(flatten)]
    pub split: ksplit_samplers::Options,
    #[command(flatten, next_help_heading = "PTX")]
    pub ptx: kgen_ptx::Options,
    #[command(flatten, next_help_heading = "Declarations")]
    pub style: kreflect::Style,
}

// The flags that several back ends have, but not all.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Checking")]
pub struct Checks {
    /// Check SPIR-V with spirv-val, and WGSL with naga
    #[arg(long)]
    validate: bool,
    /// Keep source lines in SPIR-V and PTX
    #[arg(short = 'g', long)]
    debug_info: bool,
}

impl Checks {
    pub fn apply(self, mut options: Options) -> Options {
        (options.target.validate, options.target.debug_info) = (self.validate, self.debug_info);
        options
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Spirv,
    Wgsl,
    Ptx,
}

/// A file, read as far as it can be before `-D` is known.
pub struct Input {
    file: InputFile,
    /// `None` for GLSL, whose macros come from `-D`.
    document: Option<Document>,
}

pub struct Loaded {
    pub module: Module,
    /// The files that the inputs imported or included.
    pub dependencies: Vec<PathBuf>,
}

impl Options {
    /// Source or IR, to one module. No path is stdin.
    pub fn load(&self, paths: &[PathBuf], report: &mut Report) -> Result<Loaded, Failed> {
        let inputs = self.read(paths, report)?;
        self.resolve_inputs(&inputs, &self.library(), &self.resolve.defines, report)
    }

    pub fn read(&self, paths: &[PathBuf], report: &mut Report) -> Result<Vec<Input>, Failed> {
        let stdin = [PathBuf::from("-")];
        let read = |path: &PathBuf| self.parse_file(InputFile::read(path, report)?, report);
        if paths.is_empty() { &stdin } else { paths }.iter().map(read).collect()
    }

    pub fn parse_file(&self, file: InputFile, report: &mut Report) -> Result<Input, Failed> {
        let document = if kiln_filter::is_ir(&file.bytes) {
            Some(file.document(report)?.0)
        } else if kparse::Language::of(&file.name, &file.bytes, &self.parse) == kparse::Language::Glsl {
            None
        } else {
            Some(kparse::parse(&file.name, &file.bytes, &self.parse, report)?.document)
        };
        Ok(Input { file, document })
    }

    pub fn library(&self) -> Library {
        Library::new(&self.resolve.modules)
    }

    /// Resolves each input and links them. Each of `defines` must mean something to one of them.
    pub fn resolve_inputs(
        &self,
        inputs: &[Input],
        library: &Library,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<Loaded, Failed> {
        let mut modules = Vec::new();
        let mut dependencies = Vec::new();
        let mut is_used = vec![false; defines.len()];
        for (index, input) in inputs.iter().enumerate() {
            let (document, included) = self.document(input, defines, report)?;
            // The last input gets the names that no other knew, and reports them.
            let is_last = index + 1 == inputs.len() && input.document.is_some();
            let is_alone = is_last && index == 0;
            let known =
                if is_alone || defines.is_empty() { Vec::new() } else { settable_names(&document, library) };
            let mut own = Vec::new();
            for (define, is_used) in defines.iter().zip(&mut is_used) {
                let is_known = known.contains(&define.name);
                own.extend((is_known || is_last && !*is_used).then(|| define.clone()));
                *is_used |= is_known || input.document.is_none();
            }
            let mut module = match document {
                Cow::Borrowed(Document::Tree(tree)) => {
                    let resolved = library.resolve(tree, &own, report)?;
                    dependencies.extend(resolved.dependencies);
                    resolved.module
                }
                document => {
                    let Document::Module(mut module) = document.into_owned() else {
                        unreachable!("GLSL gives a module")
                    };
                    kresolve::define(
                        &mut module,
                        &kresolve::Options { defines: own, ..Default::default() },
                        report,
                    )?;
                    module
                }
            };
            hand_on(&mut module, report)?;
            modules.push(module);
            dependencies.extend(included);
        }
        let module = match <[Module; 1]>::try_from(modules) {
            Ok([only]) => only,
            Err(modules) => {
                let mut linked = klink::link(modules, report)?;
                hand_on(&mut linked, report)?;
                linked
            }
        };
        Ok(Loaded { module, dependencies })
    }

    /// The parsed input, and the files that it included.
    fn document<'i>(
        &self,
        input: &'i Input,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<(Cow<'i, Document>, Vec<PathBuf>), Failed> {
        if let Some(document) = &input.document {
            return Ok((Cow::Borrowed(document), Vec::new()));
        }
        let defines = defines
            .iter()
            .map(|define| format!("{}={}", define.name, define.value.as_deref().unwrap_or("1")))
            .collect();
        let options = kparse::Options { defines, ..self.parse.clone() };
        let parsed = kparse::parse(&input.file.name, &input.file.bytes, &options, report)?;
        Ok((Cow::Owned(parsed.document), parsed.dependencies))
    }

    pub fn optimize(&self, module: &mut Module, report: &mut Report) -> Result<(), Failed> {
        kopt::optimize(module, &self.optimize, report)?;
        hand_on(module, report)
    }

    /// Splits samplers if `target` needs it, and optimises.
    pub(crate) fn prepare(
        &self,
        module: &mut Module,
        target: Target,
        report: &mut Report,
    ) -> Result<(), Failed> {
        if target == Target::Wgsl {
            ksplit_samplers::split_samplers(module, &self.split, report)?;
            hand_on(module, report)?;
        }
        self.optimize(module, report)
    }

    pub fn generate(
        &self,
        mut module: Module,
        target: Target,
        report: &mut Report,
    ) -> Result<Generated, Failed> {
        self.prepare(&mut module, target, report)?;
        match target {
            Target::Spirv => kgen_spirv::generate(module, &self.spirv, &self.target, report),
            Target::Wgsl => kgen_wgsl::generate(module, &self.wgsl, &self.target, report),
            Target::Ptx => kgen_ptx::generate(module, &self.ptx, &self.target, report),
        }
    }
}

/// What `-D` can set. An override also goes by its number.
fn settable_names(document: &Document, library: &Library) -> Vec<String> {
    let names = |item: &Override| match item.kind {
        OverrideKind::Settable { id, .. } => [Some(item.name.to_string()), id.map(|id| id.to_string())],
        OverrideKind::Derived(..) => [None, None],
    };
    match document {
        Document::Tree(tree) => library.option_names(tree),
        Document::Module(module) => module.overrides.values().flat_map(names).flatten().collect(),
    }
}

/// What writing a module and reading it back would do.
fn hand_on(module: &mut Module, report: &mut Report) -> Result<(), Failed> {
    report.check()?;
    module.verify().map_err(|error| report.fail(&module.sources, error))?;
    module.compact();
    Ok(())
}
