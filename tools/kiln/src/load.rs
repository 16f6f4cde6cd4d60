//! From files to one module: `kparse`, `kresolve` and `klink`.

use std::path::PathBuf;
use std::sync::Arc;

use kiln_filter::{Document, InputFile};
use kiln_ir::{Failed, Module, Override, OverrideKind, Report};
use kiln_syntax::SyntaxTree;
use kresolve::{Define, Library};

use crate::Options;
use crate::stages::hand_on;

/// A file, read as far as it can be before `-D` is known.
#[derive(Clone)]
pub enum Input {
    Tree(Arc<SyntaxTree>),
    /// It has been verified.
    Module(Box<Module>),
    /// Its macros come from `-D`.
    Glsl(InputFile),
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
        self.resolve_inputs(inputs, &self.library(), &self.resolve.defines, report)
    }

    pub fn read(&self, paths: &[PathBuf], report: &mut Report) -> Result<Vec<Input>, Failed> {
        let stdin = [PathBuf::from("-")];
        let read = |path: &PathBuf| self.parse_file(InputFile::read(path, report)?, report);
        if paths.is_empty() { &stdin } else { paths }.iter().map(read).collect()
    }

    pub fn parse_file(&self, file: InputFile, report: &mut Report) -> Result<Input, Failed> {
        if kiln_filter::is_ir(&file.bytes) {
            return Ok(file.document(report)?.0.into());
        }
        if kparse::Language::of(&file.name, &file.bytes, &self.parse) == kparse::Language::Glsl {
            return Ok(Input::Glsl(file));
        }
        Ok(kparse::parse(&file.name, &file.bytes, &self.parse, report)?.document.into())
    }

    pub fn library(&self) -> Library {
        Library::new(&self.resolve.modules)
    }

    /// Resolves each input and links them. Each of `defines` must mean something to one of them.
    pub fn resolve_inputs(
        &self,
        inputs: Vec<Input>,
        library: &Library,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<Loaded, Failed> {
        let shares = share_out(defines, &inputs, library);
        let (mut modules, mut dependencies) = (Vec::new(), Vec::new());
        for (input, defines) in inputs.into_iter().zip(shares) {
            let loaded = self.resolve_input(input, library, defines, report)?;
            modules.push(loaded.module);
            dependencies.extend(loaded.dependencies);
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

    fn resolve_input(
        &self,
        input: Input,
        library: &Library,
        mut defines: Vec<Define>,
        report: &mut Report,
    ) -> Result<Loaded, Failed> {
        match input {
            Input::Tree(tree) => {
                let kresolve::Resolved { mut module, dependencies } =
                    library.resolve(&tree, &defines, report)?;
                hand_on(&mut module, report).map(|()| Loaded { module, dependencies })
            }
            Input::Module(mut module) => {
                if defines.is_empty() {
                    module.compact();
                } else {
                    kresolve::define(
                        &mut module,
                        &kresolve::Options { defines, ..Default::default() },
                        report,
                    )?;
                    hand_on(&mut module, report)?;
                }
                Ok(Loaded { module: *module, dependencies: Vec::new() })
            }
            Input::Glsl(file) => {
                let spell =
                    |define: &Define| format!("{}={}", define.name, define.value.as_deref().unwrap_or("1"));
                let options =
                    kparse::Options { defines: defines.iter().map(spell).collect(), ..self.parse.clone() };
                let parsed = kparse::parse(&file.name, &file.bytes, &options, report)?;
                let input = Input::from(parsed.document);
                defines.retain(|define| input.knows(&define.name, library));
                let loaded = self.resolve_input(input, library, defines, report)?;
                Ok(Loaded { dependencies: parsed.dependencies, ..loaded })
            }
        }
    }
}

/// The defines for each input: those that it knows. The last also gets those that none knows, to report them.
fn share_out(defines: &[Define], inputs: &[Input], library: &Library) -> Vec<Vec<Define>> {
    if let [_] = inputs {
        return vec![defines.to_vec()];
    }
    let mut shares = vec![Vec::new(); inputs.len()];
    for define in defines {
        let mut is_taken = false;
        for (index, input) in inputs.iter().enumerate() {
            if input.knows(&define.name, library) || index + 1 == inputs.len() && !is_taken {
                shares[index].push(define.clone());
                is_taken = true;
            }
        }
    }
    shares
}

impl Input {
    /// Whether `-D` can set `name`. An override also goes by its number, and any name can be a macro.
    fn knows(&self, name: &str, library: &Library) -> bool {
        let is_named = |item: &Override| match item.kind {
            OverrideKind::Settable { id, .. } => item.name == name || id.is_some() && id == name.parse().ok(),
            OverrideKind::Derived(..) => false,
        };
        match self {
            Input::Tree(tree) => library.option_names(tree).iter().any(|option| option == name),
            Input::Module(module) => module.overrides.values().any(is_named),
            Input::Glsl(_) => true,
        }
    }
}

impl From<Document> for Input {
    fn from(document: Document) -> Input {
        match document {
            Document::Tree(tree) => Input::Tree(Arc::new(tree)),
            Document::Module(module) => Input::Module(Box::new(module)),
        }
    }
}
