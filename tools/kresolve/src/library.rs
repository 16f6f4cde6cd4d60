//! Finds modules by their declared names: the built-in `Kiln.*`, then the files that `-M` names.
//!
//! Nothing is read until an import needs it. Then only headers are read, and a file is parsed when it is
//! first imported, so a broken file that nothing imports is no error.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kiln_filter::{decode_text, is_same_file, read_file};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Report, Source, Sources, Span, limits};
use kiln_syntax::{ModuleDecl, SyntaxTree, scan_module_name, suggest};
use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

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
    /// Each `-M`, as it was given.
    pub(crate) flags: Vec<PathBuf>,
    /// The file or the folder of each.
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
    modules: FxHashMap<String, Found>,
    folders: Vec<Folder>,
    /// The files whose headers cannot be read, each with the position of its `-M`.
    headless: Vec<(usize, PathBuf)>,
    /// Why each file or folder that was passed over has no name.
    passed_over: Vec<String>,
}

/// The files that declare one module, under the last `-M` that has any.
struct Found {
    /// The position of that `-M`.
    root: usize,
    files: Vec<PathBuf>,
    parsed: OnceLock<Result<ParsedFile, Diagnostic>>,
}

struct Folder {
    root: usize,
    path: PathBuf,
    has_modules: bool,
    /// Files that nothing can import, such as shaders and what is built from them.
    has_other_files: bool,
}

impl Library {
    /// A module under a later path overrides one of the same name under an earlier path.
    pub fn new(flags: &[PathBuf]) -> Library {
        let path_of =
            |flag: &PathBuf| kiln_wgsl::named_package(flag).map_or(flag.clone(), |(_, folder)| folder.into());
        let paths: Vec<PathBuf> = flags.iter().map(path_of).collect();
        paths.iter().for_each(|path| kiln_filter::note_input(path));
        Library { flags: flags.to_vec(), paths, built_in: Default::default(), index: OnceLock::new() }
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

    /// Fails if an `-M` names nothing.
    pub fn check_paths(&self, report: &mut Report) -> Result<(), Failed> {
        for path in &self.paths {
            path.metadata().map_err(|cause| report.fail_with(unreadable(path, &cause)))?;
        }
        Ok(())
    }

    /// The names that `-D` may set in this program, sorted.
    pub fn option_names(&self, tree: &SyntaxTree) -> Vec<String> {
        program::option_names(tree, self)
    }

    /// The files that may hold modules, as the folders are now.
    pub fn files(&self) -> Vec<PathBuf> {
        self.paths
            .iter()
            .flat_map(|path| walk(path))
            .flatten()
            .filter(is_candidate)
            .map(DirEntry::into_path)
            .collect()
    }

    /// What else could change a program that has imported the files `imported`: their copies, and the places where
    /// a module could appear and override one. A build tool sees that by the time of a folder, so those that the
    /// build itself writes to, as it does `outputs`, are left out.
    pub fn rivals_of(&self, imported: &[PathBuf], outputs: &[&Path]) -> Vec<PathBuf> {
        let Some(index) = self.index.get() else { return Vec::new() };
        let imported: FxHashSet<_> = imported.iter().map(|file| file.as_os_str()).collect();
        let used = || index.modules.values().filter(|found| imported.contains(found.files[0].as_os_str()));
        let Some(first_root) = used().map(|found| found.root).min() else { return Vec::new() };
        let mut rivals: Vec<PathBuf> = used().flat_map(|found| &found.files[1..]).cloned().collect();
        rivals.sort();
        rivals.extend(
            index.headless.iter().filter(|(root, _)| *root > first_root).map(|(_, file)| file.clone()),
        );

        let written: Vec<PathBuf> = outputs
            .iter()
            .filter_map(|output| std::path::absolute(output).ok()?.parent()?.canonicalize().ok())
            .collect();
        for folder in index.folders.iter().filter(|folder| folder.root > first_root) {
            let (Ok(root), Ok(path)) = (self.paths[folder.root].canonicalize(), folder.path.canonicalize())
            else {
                continue;
            };
            // Where the build writes under the `-M`, it may write to any folder that is not kept for modules.
            let is_built_in_tree = written.iter().any(|written| written.starts_with(&root));
            if !is_built_in_tree || folder.has_modules && !folder.has_other_files && !written.contains(&path)
            {
                // With the dot, make cannot take it for a phony target of the same name.
                rivals.push(folder.path.join("."));
            }
        }
        rivals
    }

    pub(crate) fn find(&self, name: &str) -> Result<&ParsedFile, Diagnostic> {
        if let Some(position) = BUILT_IN.iter().position(|(built_in, _)| *built_in == name) {
            return Ok(self.built_in[position]
                .get_or_init(|| parse(None, &format!("<{name}>"), BUILT_IN[position].1)));
        }
        let index = self.index.get_or_init(|| Index::scan(&self.paths));
        let found = index.modules.get(name).ok_or_else(|| self.not_found(name, index))?;
        found.parsed.get_or_init(|| self.load(name, found, index)).as_ref().map_err(Diagnostic::clone)
    }

    fn load(&self, name: &str, found: &Found, index: &Index) -> Result<ParsedFile, Diagnostic> {
        let text_of = |path: &Path| {
            let bytes =
                read_file(path, limits::SOURCE_BYTES + 1).map_err(|cause| unreadable(path, &cause))?;
            Ok::<_, Diagnostic>(decode_text(&bytes).into_owned())
        };
        let path = &found.files[0];
        // A broken file that was meant to override the module must not be passed over.
        for (_, broken) in index.headless.iter().rev().filter(|(root, _)| *root > found.root) {
            let text = text_of(broken);
            if broken.file_name() == path.file_name()
                || text.as_ref().is_ok_and(|text| seems_to_declare(text, name))
            {
                return Ok(parse(Some(broken.clone()), &broken.to_string_lossy(), &text?));
            }
        }
        let text = text_of(path)?;
        for other in &found.files[1..] {
            if text_of(other)? != text {
                let root = self.paths[found.root].display();
                return Err(error!(E0219, Span::NONE, "two files under `-M {root}` declare module `{name}`")
                    .note(format!("one is `{}`", path.display()))
                    .note(format!("the other is `{}`", other.display()))
                    .help("remove one, or name the one that counts with a later `-M FILE`"));
            }
        }
        Ok(parse(Some(path.clone()), &path.to_string_lossy(), &text))
    }

    fn not_found(&self, name: &str, index: &Index) -> Diagnostic {
        let known = index.modules.keys().map(String::as_str).chain(BUILT_IN.map(|(name, _)| name));
        let error = suggest(error!(E0210, Span::NONE, "module `{name}` is not found"), name, known);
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
        for (root, path) in paths.iter().enumerate() {
            for entry in walk(path) {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() => {
                        let path = entry.into_path();
                        index.folders.push(Folder { root, path, has_modules: false, has_other_files: false });
                    }
                    Ok(entry) => index.add_file(root, &entry),
                    Err(cause) => {
                        index.headless.extend(
                            cause.path().filter(|path| has_extension(path)).map(|path| (root, path.into())),
                        );
                        index.passed_over.push(cause.to_string());
                    }
                }
            }
        }
        index
    }

    fn add_file(&mut self, root: usize, entry: &DirEntry) {
        let path = entry.path();
        let name = is_candidate(entry)
            .then(|| self.module_name(root, path))
            .flatten()
            .filter(|name| !name.is_empty());
        let parent = path.parent();
        let holds_it = |folder: &&mut Folder| folder.root == root && Some(&*folder.path) == parent;
        if let Some(folder) = self.folders.iter_mut().rfind(holds_it) {
            folder.has_modules |= name.is_some();
            folder.has_other_files |= name.is_none();
        }
        let Some(name) = name else { return };
        match self.modules.get_mut(&name).filter(|found| found.root == root) {
            Some(found) if found.files.iter().any(|file| is_same_file(file, path)) => {}
            Some(found) => found.files.push(path.into()),
            None => {
                _ = self
                    .modules
                    .insert(name, Found { root, files: vec![path.into()], parsed: OnceLock::new() })
            }
        }
    }

    fn module_name(&mut self, root: usize, path: &Path) -> Option<String> {
        let name_in = |bytes: &[u8]| scan_module_name(&Sources::normalize(&decode_text(bytes)));
        let name = read_file(path, HEADER_BYTES).and_then(|start| match name_in(&start) {
            None if start.len() >= HEADER_BYTES => Ok(name_in(&read_file(path, limits::SOURCE_BYTES)?)),
            name => Ok(name),
        });
        self.passed_over.push(match name {
            Ok(Some(name)) => return Some(name),
            Ok(None) => format!("`{}` has no header that can be read", path.display()),
            Err(cause) => unreadable(path, &cause).message.clone(),
        });
        self.headless.push((root, path.into()));
        None
    }
}

fn walk(path: &Path) -> walkdir::IntoIter {
    WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter()
}

/// Whether `-M` names this file itself, or it has NZSL's extension.
fn is_candidate(entry: &DirEntry) -> bool {
    entry.file_type().is_file() && (entry.depth() == 0 || has_extension(entry.path()))
}

fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("nzsl"))
}

/// Whether `text`, whose header cannot be read, has the words `module NAME`.
fn seems_to_declare(text: &str, name: &str) -> bool {
    let text = text.replace('\0', "");
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && !"_.".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    words.windows(2).any(|pair| pair == ["module", name])
}

fn parse(path: Option<PathBuf>, shown: &str, text: &str) -> ParsedFile {
    let mut sources = Sources::default();
    let id = sources.add(shown, text);
    let source = sources[id].clone();
    let module = kiln_filter::refuse_nul(&source.text, Span { source: THIS_FILE, ..Span::NONE })
        .map_err(|error| vec![error])
        .and_then(|()| kiln_syntax::parse_module(shown, &source.text, THIS_FILE));
    ParsedFile { path, module, source }
}

fn unreadable(path: &Path, cause: &io::Error) -> Diagnostic {
    error!(E0211, Span::NONE, "cannot read `{}`: {cause}", path.display())
}
