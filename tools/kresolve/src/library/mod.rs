//! Finds modules by their declared names: the built-in `Kiln.*`, then the files that `-M` names, then what a host
//! provides.
//!
//! Nothing is read until an import needs it. Then only headers are read, and a file is parsed when it is
//! first imported, so a broken file that nothing imports is no error.

mod file;
mod header;
mod index;
mod provided;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use kiln_filter::{Search, Store};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Report, SourceOption, Span};
use kiln_syntax::{SyntaxTree, suggest};

use crate::{Define, Resolved, program};
pub(crate) use file::{ParsedFile, THIS_FILE};
use index::Roots;
pub use provided::{Loader, Provided, Provisions, Request};

const BUILT_IN: [(&str, &str); 3] = [
    ("Kiln.Hash", include_str!("../../library/Hash.nzsl")),
    ("Kiln.Random", include_str!("../../library/Random.nzsl")),
    ("Kiln.Workgroup", include_str!("../../library/Workgroup.nzsl")),
];

/// The built-in modules, each once it has been imported.
type BuiltIn = [OnceLock<ParsedFile>; BUILT_IN.len()];

/// The modules that programs may import. Any number of threads may resolve against one library, which
/// parses each file once.
pub struct Library {
    /// Each `-M`, as it was given.
    pub(crate) flags: Vec<PathBuf>,
    own: Roots,
    pub(crate) provided: Option<Arc<Provided>>,
    built_in: BuiltIn,
}

/// Where the file at which a program starts came from, and so where the files beside it are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Disk,
    Memory,
}

impl Library {
    /// A module under a later path overrides one of the same name under an earlier path, and any that is `provided`.
    pub fn new(flags: &[PathBuf], provided: Option<Arc<Provided>>) -> Library {
        let own = Roots::new(flags.iter().map(|flag| Store::Disk.at(flag)));
        Library { flags: flags.to_vec(), own, provided, built_in: BuiltIn::default() }
    }

    pub fn resolve(
        &self,
        tree: &SyntaxTree,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<Resolved, Failed> {
        self.check_paths(report)?;
        program::resolve(tree, self, defines, report)
    }

    /// Fails if an `-M`, or a path that is provided, names nothing.
    pub fn check_paths(&self, report: &mut Report) -> Result<(), Failed> {
        self.layers().try_for_each(Roots::check).map_err(|error| report.fail_with(error))
    }

    /// The options of this program under `defines`, in the order of their declarations. A program with errors has
    /// those that could be declared.
    pub fn options(&self, tree: &SyntaxTree, defines: &[Define], report: &mut Report) -> Vec<SourceOption> {
        program::options(tree, self, defines, report)
    }

    /// The names that `-D` may set in this program, sorted.
    pub fn option_names(&self, tree: &SyntaxTree) -> Vec<String> {
        program::option_names(tree, self)
    }

    /// Where WESL's modules and GLSL's headers are, besides the folders of flags.
    pub fn search(&self, origin: Origin) -> Search {
        self.provided.as_ref().map(|provided| provided.search(origin)).unwrap_or_default()
    }

    /// The files under `-M` that may hold modules, as the folders are now.
    pub fn files(&self) -> Vec<PathBuf> {
        self.own.files()
    }

    /// What else could change a program that has imported the files `imported`: their copies, and the places where
    /// a module could appear and override one. A build tool sees that by the time of a folder, so those that the
    /// build itself writes to, as it does `outputs`, are left out.
    pub fn rivals_of(&self, imported: &[PathBuf], outputs: &[&Path]) -> Vec<PathBuf> {
        let mut has_imported = false;
        self.layers().rev().flat_map(|roots| roots.rivals_of(imported, outputs, &mut has_imported)).collect()
    }

    /// The best first.
    fn layers(&self) -> impl DoubleEndedIterator<Item = &Roots> {
        std::iter::once(&self.own).chain(self.provided.as_ref().map(|provided| &provided.roots))
    }

    pub(crate) fn find(&self, name: &str) -> Result<&ParsedFile, Diagnostic> {
        if let Some(position) = BUILT_IN.iter().position(|(built_in, _)| *built_in == name) {
            let parsed = self.provided.as_ref().map_or(&self.built_in, |provided| &provided.built_in);
            let parse = || ParsedFile::of_text(&format!("<{name}>"), BUILT_IN[position].1);
            return Ok(parsed[position].get_or_init(parse));
        }
        if let Some(found) = self.own.find(name) {
            return found;
        }
        let provided = self.provided.as_ref().and_then(|provided| provided.find(name));
        let file = provided.ok_or_else(|| self.not_found(name))??;
        self.own.check_overrides(name, file).map(|()| file)
    }

    fn not_found(&self, name: &str) -> Diagnostic {
        let known = self.layers().flat_map(Roots::names).chain(BUILT_IN.map(|(name, _)| name));
        let mut error = suggest(error!(E0210, Span::NONE, "module `{name}` is not found"), name, known);
        if self.layers().any(|roots| !roots.is_empty()) {
            error = error.note("a module is found by the name in its `module` line, not by its path");
        }
        error = match &self.provided {
            Some(provided) if provided.has_loader() => error.note("the loader was asked for it too"),
            _ if self.layers().any(|roots| !roots.is_empty()) => error,
            Some(_) => error.help("add its source to the library"),
            None => error.help("say where modules are with `-M DIR`"),
        };
        self.layers().flat_map(Roots::passed_over).take(5).fold(error, Diagnostic::note)
    }
}
