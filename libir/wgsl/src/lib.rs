//! Reads WGSL, and WESL, which adds modules and conditions to it. Internal to Kiln.
//!
//! | Step | Does |
//! |---|---|
//! | [`syntax`] | text to a tree, one file at a time |
//! | `program` | applies `@if`, follows imports, gives each name its meaning, and orders the declarations |
//! | `lower` | checks types, evaluates constants and builds the IR, in one walk |
//! | `strict` | the analyses that only a browser's verdict needs |

#[macro_use]
mod errors;
mod extensions;
mod filters;
mod lower;
mod predeclared;
mod program;
mod strict;
pub mod syntax;
mod types;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use kiln_filter::Search;
use kiln_ir::{Failed, Id, Module, Report, Source, SourceId, Sources};

use errors::Messages;
use program::Linker;
pub use program::{OptionNames, Trees, named_package};
use syntax::Tree;

/// The text of each `-D`, by its name.
pub type Defines = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Refuse all that a browser would.
    pub strict: bool,
    /// Each `-M`: `DIR` or `NAME=DIR`.
    pub modules: Vec<PathBuf>,
    /// Where else modules are.
    pub search: Search,
    /// What has been parsed of the files in `search`.
    pub trees: Arc<Trees>,
    /// Flags, and the values of `constants::NAME`.
    pub defines: Defines,
}

/// The file at which a program starts, parsed.
#[derive(Clone)]
pub struct Root {
    sources: Sources,
    tree: Tree,
}

pub struct Resolved {
    /// It has been verified.
    pub module: Module,
    /// The files of the imported modules.
    pub dependencies: Vec<PathBuf>,
    /// The defines that no condition and no path in these files has asked for.
    pub unmentioned: Vec<String>,
}

impl Root {
    /// Reports all the syntax errors that it can find.
    pub fn parse(path: &str, text: &str, report: &mut Report) -> Result<Root, Failed> {
        let mut sources = Sources::default();
        let source = sources.add(path, text);
        let syntax::Parsed { tree, errors } = syntax::parse(&sources[source].text, source);
        if errors.is_empty() {
            return Ok(Root { sources, tree });
        }
        for error in errors {
            report.add(&sources, error);
        }
        Err(Failed)
    }

    /// Whether `-M` and `-D` can change what the file means.
    pub fn is_wesl(&self) -> bool {
        self.tree.is_wesl
    }

    /// Takes the file as WESL, even if it has only what WGSL has.
    pub fn into_wesl(mut self) -> Root {
        self.tree.is_wesl = true;
        self
    }

    pub fn source(&self) -> &Source {
        &self.sources[SourceId::from_index(0)]
    }

    pub fn resolve(self, options: &Options, report: &mut Report) -> Result<Resolved, Failed> {
        let mut module = Module { sources: self.sources, ..Module::default() };
        let mut messages = Messages { is_strict: options.strict, ..Messages::default() };
        let is_wesl = self.tree.is_wesl;
        let mut linker = Linker::new(options, &mut module.sources, &mut messages);
        if let Some(root) = linker.add_root(self.tree) {
            linker.link(root, is_wesl);
        }
        let unmentioned =
            options.defines.keys().filter(|name| !linker.has_asked_for(name)).cloned().collect();
        let Linker { program, dependencies, .. } = linker;
        let tables = lower::lower(&program, &mut module, &mut messages);
        if options.strict && messages.errors == 0 {
            strict::check(&program, &tables, &mut messages);
        }

        messages.all.sort_by_key(|message| message.span);
        for message in messages.all {
            report.add(&module.sources, message);
        }
        if messages.errors > 0 {
            return Err(Failed);
        }
        module.verify().map_err(|error| report.fail(&module.sources, error))?;
        Ok(Resolved { module, dependencies, unmentioned })
    }

    /// The names that `-D` may set, with any flags.
    pub fn option_names(mut self, options: &Options) -> OptionNames {
        let mut messages = Messages::default();
        program::option_names(&mut Linker::new(options, &mut self.sources, &mut messages), self.tree)
    }
}
