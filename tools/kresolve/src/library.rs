//! Finds modules by their declared names: the built-in `Kiln.*`, then the files that `-M` names.
//!
//! Nothing is read until an import needs it. Then only headers are read, and a file is parsed when it is
//! first imported, so a broken file that nothing imports is no error.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::ByteVec;
use kiln_ir::{Diagnostic, Failed, Report, Source, Sources, Span, limits};
use kiln_syntax::{ModuleDecl, SyntaxTree, scan_module_name, suggest};
use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use crate::{Define, Resolved, program};

/// The file of every span in an imported tree. Programs share the tree, and each gives the file a number.
pub const THIS_FILE: u32 = u32::MAX;

/// Enough for nearly every header, with a licence before it.
const HEADER_BYTES: usize = 4096;

const BUILT_IN: [(&str, &str); 3] = [
    ("Kiln.Hash", include_str!("../library/Hash.nzsl")),
    ("Kiln.Random", include_str!("../library/Random.nzsl")),
    ("Kiln.Workgroup", include_str!("../library/Workgroup.nzsl")),
];

/// The modules that programs may import. Any number of threads may resolve against one library, which
/// parses each file once.
pub struct Library {
    paths: Vec<PathBuf>,
    built_in: [OnceLock<ParsedFile>; BUILT_IN.len()],
    index: OnceLock<Index>,
}

pub(crate) struct ParsedFile {
    /// `None` for a built-in module.
    pub path: Option<PathBuf>,
    pub source: Source,
    pub module: Result<ModuleDecl, Vec<Diagnostic>>,
}

#[derive(Default)]
struct Index {
    files: FxHashMap<String, (PathBuf, OnceLock<io::Result<ParsedFile>>)>,
    /// Why each file or folder that was passed over has no name.
    passed_over: Vec<String>,
}

impl Library {
    /// Of two modules with one name, the one that is found last counts.
    pub fn new(paths: &[PathBuf]) -> Library {
        Library { paths: paths.to_vec(), built_in: Default::default(), index: OnceLock::new() }
    }

    pub fn resolve(
        &self,
        tree: &SyntaxTree,
        defines: &[Define],
        report: &mut Report,
    ) -> Result<Resolved, Failed> {
        for path in &self.paths {
            path.metadata().map_err(|cause| report.fail_with(unreadable(path, &cause)))?;
        }
        program::resolve(tree, self, defines, report)
    }

    /// The names that `-D` may set in this program, sorted.
    pub fn option_names(&self, tree: &SyntaxTree) -> Vec<String> {
        program::option_names(tree, self)
    }

    pub(crate) fn find(&self, name: &str) -> Result<&ParsedFile, Diagnostic> {
        if let Some(position) = BUILT_IN.iter().position(|(built_in, _)| *built_in == name) {
            return Ok(self.built_in[position]
                .get_or_init(|| parse(None, &format!("<{name}>"), BUILT_IN[position].1)));
        }
        let index = self.index.get_or_init(|| Index::scan(&self.paths));
        let (path, parsed) = index.files.get(name).ok_or_else(|| self.not_found(name, index))?;
        let load = || {
            let text = read(path, limits::SOURCE_BYTES + 1)?;
            Ok(parse(Some(path.clone()), &path.to_string_lossy(), &text))
        };
        parsed.get_or_init(load).as_ref().map_err(|cause| unreadable(path, cause))
    }

    fn not_found(&self, name: &str, index: &Index) -> Diagnostic {
        let known = index.files.keys().map(String::as_str).chain(BUILT_IN.map(|(name, _)| name));
        let error = suggest(error!("E0210", Span::NONE, "module `{name}` is not found"), name, known);
        let error = match self.paths[..] {
            [] => error.help("say where modules are with `-M DIR`"),
            _ => error.note("a module is found by the name in its `module` line, not by its path"),
        };
        index.passed_over.iter().take(5).fold(error, Diagnostic::note)
    }
}

impl Index {
    fn scan(paths: &[PathBuf]) -> Index {
        let mut index = Index::default();
        for entry in paths.iter().flat_map(|path| WalkDir::new(path).follow_links(true).sort_by_file_name()) {
            match entry {
                Ok(entry) if !entry.file_type().is_file() => {}
                Ok(entry) if entry.depth() == 0 || entry.path().extension() == Some("nzsl".as_ref()) => {
                    index.add(entry.into_path());
                }
                Ok(_) => {}
                Err(cause) => index.passed_over.push(cause.to_string()),
            }
        }
        index
    }

    fn add(&mut self, path: PathBuf) {
        let name = read(&path, HEADER_BYTES).and_then(|start| match scan_module_name(&start) {
            None if start.len() >= HEADER_BYTES => Ok(scan_module_name(&read(&path, limits::SOURCE_BYTES)?)),
            name => Ok(name),
        });
        match name {
            Ok(Some(name)) => _ = self.files.insert(name, (path, OnceLock::new())),
            Ok(None) => self.passed_over.push(format!("`{}` has no header that can be read", path.display())),
            Err(cause) => self.passed_over.push(unreadable(&path, &cause).message.clone()),
        }
    }
}

fn read(path: &Path, most: usize) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(HEADER_BYTES);
    File::open(path)?.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes.into_string_lossy())
}

fn parse(path: Option<PathBuf>, shown: &str, text: &str) -> ParsedFile {
    let mut sources = Sources::default();
    let id = sources.add(shown, text);
    let source = sources[id].clone();
    ParsedFile { path, module: kiln_syntax::parse_module(shown, &source.text, THIS_FILE), source }
}

fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    error!("E0211", Span::NONE, "cannot read `{}`: {cause}", path.display())
}
