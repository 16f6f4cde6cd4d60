//! Which file declares which module, under a list of folders and files.
//!
//! A later root overrides an earlier. Under one root, source overrides what was saved, which may be stale.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kiln_filter::{Location, decode_text, note_input};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span, limits};
use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use super::file::{ParsedFile, no_tree, unreadable};
use super::header::{Form, Header, is_named_as_source, seems_to_declare};

/// Folders and files, which are searched at the first import.
pub struct Roots {
    roots: Vec<Location>,
    index: OnceLock<Index>,
}

#[derive(Default)]
struct Index {
    modules: FxHashMap<String, Found>,
    folders: Vec<Folder>,
    /// The files whose headers cannot be read, each with the position of its root.
    headless: Vec<(usize, Location)>,
    /// Why each file or folder that was passed over has no name.
    passed_over: Vec<String>,
}

/// The files that declare one module, under the last root that has any.
struct Found {
    /// The position of that root.
    root: usize,
    form: Form,
    files: Vec<Location>,
    parsed: OnceLock<Result<ParsedFile, Diagnostic>>,
}

struct Folder {
    root: usize,
    path: PathBuf,
    has_modules: bool,
    /// Files that nothing can import, such as shaders and what is built from them.
    has_other_files: bool,
}

impl Roots {
    /// A root on disk may have the form `NAME=DIR`, whose name is for WESL.
    pub fn new(roots: impl IntoIterator<Item = Location>) -> Roots {
        let without_name = |root: Location| match root.on_disk().and_then(kiln_wgsl::named_package) {
            Some((_, folder)) => root.store.at(folder),
            None => root,
        };
        let roots: Vec<Location> = roots.into_iter().map(without_name).collect();
        roots.iter().filter_map(Location::on_disk).for_each(note_input);
        Roots { roots, index: OnceLock::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// Fails if a root names nothing, unless it has been searched already.
    pub fn check(&self) -> Result<(), Diagnostic> {
        if self.index.get().is_some() {
            return Ok(());
        }
        let mut paths = self.roots.iter().filter_map(Location::on_disk);
        paths.try_for_each(|path| path.metadata().map(drop).map_err(|cause| unreadable(path, &cause)))
    }

    pub fn find(&self, name: &str) -> Option<Result<&ParsedFile, Diagnostic>> {
        let found = self.index().modules.get(name)?;
        Some(found.parsed.get_or_init(|| self.load(name, found)).as_ref().map_err(Diagnostic::clone))
    }

    /// Fails if a broken file here was meant to override `file`, which declares `name` and is under none of these roots.
    pub fn check_overrides(&self, name: &str, file: &ParsedFile) -> Result<(), Diagnostic> {
        let path = file.path.as_deref().unwrap_or(Path::new(&*file.source.path));
        let Some(broken) = self.broken_override(name, path, 0) else { return Ok(()) };
        let path = broken.path.display();
        Err(error!(
            E0211,
            Span::NONE,
            "`{path}` seems to override module `{name}`, but has no header that can be read"
        ))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.index().modules.keys().map(String::as_str)
    }

    pub fn passed_over(&self) -> &[String] {
        &self.index().passed_over
    }

    /// The files on disk that may hold modules, as the folders are now.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for root in self.roots.iter().filter(|root| root.on_disk().is_some()) {
            // A build may write IR here, which must not set off the next.
            let may_hold_module = |entry: &DirEntry| {
                entry.depth() == 0
                    || is_named_as_source(entry.path())
                    || matches!(
                        Header::of(&root.store.at(entry.path()), false),
                        Header::Module(..) | Header::Broken(_)
                    )
            };
            let entries = walk(&root.path).flatten().filter(|entry| entry.file_type().is_file());
            files.extend(entries.filter(may_hold_module).map(DirEntry::into_path));
        }
        files
    }

    /// See [`Library::rivals_of`](super::Library::rivals_of). `has_imported` says whether a file came from roots
    /// that all of these override, and is set if one came from these.
    pub fn rivals_of(
        &self,
        imported: &[PathBuf],
        outputs: &[&Path],
        has_imported: &mut bool,
    ) -> Vec<PathBuf> {
        let Some(index) = self.index.get().filter(|_| !imported.is_empty()) else { return Vec::new() };
        let imported: FxHashSet<_> = imported.iter().map(|file| file.as_os_str()).collect();
        let is_used =
            |found: &&Found| found.files[0].on_disk().is_some_and(|file| imported.contains(file.as_os_str()));
        let used = || index.modules.values().filter(is_used);
        let first_rival = used().map(Found::first_rival_root).chain(has_imported.then_some(0)).min();
        let Some(first_rival) = first_rival else { return Vec::new() };
        *has_imported = true;
        let mut rivals: Vec<PathBuf> =
            used().flat_map(|found| &found.files[1..]).map(|file| file.path.clone()).collect();
        rivals.sort();
        let headless = index.headless.iter().filter(|(root, _)| *root >= first_rival);
        rivals.extend(headless.filter_map(|(_, file)| file.on_disk()).map(PathBuf::from));

        let written: Vec<PathBuf> = outputs
            .iter()
            .filter_map(|output| std::path::absolute(output).ok()?.parent()?.canonicalize().ok())
            .collect();
        for folder in index.folders.iter().filter(|folder| folder.root >= first_rival) {
            if written.is_empty() || !self.may_be_written(folder, &written) {
                // With the dot, make cannot take it for a phony target of the same name.
                rivals.push(folder.path.join("."));
            }
        }
        rivals
    }

    /// Where a build writes under a root, it may write to any folder there that is not kept for modules.
    fn may_be_written(&self, folder: &Folder, written: &[PathBuf]) -> bool {
        let (Ok(root), Ok(path)) = (self.roots[folder.root].path.canonicalize(), folder.path.canonicalize())
        else {
            return true;
        };
        let is_kept_for_modules = folder.has_modules && !folder.has_other_files && !written.contains(&path);
        written.iter().any(|written| written.starts_with(&root)) && !is_kept_for_modules
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::scan(&self.roots))
    }

    fn load(&self, name: &str, found: &Found) -> Result<ParsedFile, Diagnostic> {
        let file = &found.files[0];
        if let Some(broken) = self.broken_override(name, &file.path, found.first_rival_root()) {
            return ParsedFile::read(broken);
        }
        let parsed = ParsedFile::read(file)?;
        for other in &found.files[1..] {
            if !ParsedFile::read(other)?.is_copy_of(&parsed) {
                let root = self.roots[found.root].path.display();
                return Err(error!(E0219, Span::NONE, "two files under `-M {root}` declare module `{name}`")
                    .note(format!("one is `{}`", file.path.display()))
                    .note(format!("the other is `{}`", other.path.display()))
                    .help("remove one, or name the one that counts with a later `-M FILE`"));
            }
        }
        Ok(parsed)
    }

    /// A broken file that was meant to override the module `name` at `path` must not be passed over.
    fn broken_override(&self, name: &str, path: &Path, first_root: usize) -> Option<&Location> {
        let seems_meant = |broken: &&Location| {
            let text = || broken.read(limits::SOURCE_BYTES).ok().flatten();
            broken.path.file_stem() == path.file_stem()
                || text().is_some_and(|text| seems_to_declare(&decode_text(&text), name))
        };
        let rivals = self.index().headless.iter().rev().filter(|(root, _)| *root >= first_root);
        rivals.map(|(_, broken)| broken).find(seems_meant)
    }
}

impl Found {
    /// The position of the first root under which a new file would override these.
    fn first_rival_root(&self) -> usize {
        self.root + usize::from(self.form == Form::Source)
    }
}

impl Index {
    fn scan(roots: &[Location]) -> Index {
        let mut index = Index::default();
        for (position, root) in roots.iter().enumerate() {
            match root.on_disk() {
                Some(_) => index.add_tree(position, root),
                None => index.add_file(position, root.clone(), true),
            }
        }
        index
    }

    fn add_tree(&mut self, root: usize, top: &Location) {
        for entry in walk(&top.path) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    let path = entry.into_path();
                    self.folders.push(Folder { root, path, has_modules: false, has_other_files: false });
                }
                Ok(entry) if entry.file_type().is_file() => {
                    self.add_file(root, top.store.at(entry.path()), entry.depth() == 0);
                }
                Ok(entry) => self.note_in_folder(root, entry.path(), false),
                Err(cause) => {
                    let path = cause.path().filter(|path| is_named_as_source(path));
                    self.headless.extend(path.map(|path| (root, top.store.at(path))));
                    self.passed_over.push(cause.to_string());
                }
            }
        }
    }

    fn add_file(&mut self, root: usize, file: Location, is_root: bool) {
        let header = Header::of(&file, is_root);
        self.note_in_folder(root, &file.path, matches!(&header, Header::Module(name, _) if !name.is_empty()));
        if let (Header::Module(..) | Header::Broken(_), Some(path)) = (&header, file.on_disk()) {
            note_input(path);
        }
        match header {
            Header::Module(name, form) if !name.is_empty() => self.add_module(name, root, form, file),
            Header::Broken(cause) => {
                self.passed_over.push(cause);
                self.headless.push((root, file));
            }
            Header::OtherIr => self.passed_over.push(no_tree(&file.path.to_string_lossy())),
            Header::Module(..) | Header::Foreign => {}
        }
    }

    fn add_module(&mut self, name: String, root: usize, form: Form, file: Location) {
        match self.modules.get_mut(&name).filter(|found| found.root == root && found.form >= form) {
            Some(found) if found.form > form || found.files.iter().any(|other| other.is_same_file(&file)) => {
            }
            Some(found) => found.files.push(file),
            None => {
                _ = self
                    .modules
                    .insert(name, Found { root, form, files: vec![file], parsed: OnceLock::new() })
            }
        }
    }

    fn note_in_folder(&mut self, root: usize, file: &Path, is_module: bool) {
        let holds_it = |folder: &&mut Folder| folder.root == root && Some(&*folder.path) == file.parent();
        if let Some(folder) = self.folders.iter_mut().rfind(holds_it) {
            folder.has_modules |= is_module;
            folder.has_other_files |= !is_module;
        }
    }
}

fn walk(path: &Path) -> walkdir::IntoIter {
    WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter()
}
