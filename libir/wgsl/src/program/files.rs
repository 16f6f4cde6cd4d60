//! Reads a program's files, and lists what each declares and imports.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kiln_ir::{Diagnostic, Id, Name, SideTable, SourceId, Sources, Span, limits};
use kiln_syntax::suggest;
use rustc_hash::FxHashMap;

use super::conditions::{add_flags, apply_conditions};
use super::imports::flatten;
use super::packages::{ModulePath, Packages};
use super::{Decl, DeclId, File, FileId, Meaning, Program, reserved};
use crate::Defines;
use crate::errors::{Fault, Messages, Result};
use crate::syntax::{self, Ident, ItemKind, Symbol, Tree};

/// The package whose items `-D` gives.
pub(super) const CONSTANTS: &str = "constants";

pub struct Linker<'l> {
    pub program: Program,
    /// The files that were read, but for the root.
    pub dependencies: Vec<PathBuf>,
    pub(super) scopes: Vec<Scope>,
    pub(super) messages: &'l mut Messages,
    /// The declaration in which each was last named.
    pub(super) last_user: SideTable<DeclId, Option<DeclId>>,
    pub(super) sources: &'l mut Sources,
    defines: &'l Defines,
    pub(super) packages: Packages,
    pub(super) home: ModulePath,
    /// `None` if it has given an error.
    modules: FxHashMap<ModulePath, Option<FileId>>,
    /// By its canonical path, since two module paths may lead to one file.
    files: FxHashMap<PathBuf, Option<FileId>>,
    constants: FxHashMap<Name, Option<DeclId>>,
    flags: BTreeSet<String>,
}

/// The module scope of a file.
pub(super) struct Scope {
    pub module: ModulePath,
    pub names: SideTable<Symbol, Option<Entry>>,
    /// The whole path of each imported name.
    pub imports: Vec<Rc<[Ident]>>,
    /// What each word has been found to mean, where no local hides it.
    pub meanings: SideTable<Symbol, Option<Meaning>>,
    /// The local that each word means at present.
    pub locals: SideTable<Symbol, Option<super::names::Local>>,
}

#[derive(Clone, Copy)]
pub(super) enum Entry {
    Decl(DeclId),
    Import(usize, Span),
}

impl<'l> Linker<'l> {
    /// `modules` are the `-M` flags.
    pub fn new(
        root: SourceId,
        modules: &[PathBuf],
        defines: &'l Defines,
        sources: &'l mut Sources,
        messages: &'l mut Messages,
    ) -> Linker<'l> {
        let (packages, home) = Packages::new(modules, Path::new(&*sources[root].path));
        Linker {
            program: Program::default(),
            dependencies: Vec::new(),
            scopes: Vec::new(),
            messages,
            last_user: SideTable::default(),
            sources,
            defines,
            packages,
            home,
            modules: FxHashMap::default(),
            files: FxHashMap::default(),
            constants: FxHashMap::default(),
            flags: BTreeSet::new(),
        }
    }

    /// `None` if its header or its conditions have errors, after which others would mislead.
    pub fn add_root(&mut self, tree: Tree, source: SourceId) -> Option<FileId> {
        let is_wesl = tree.is_wesl;
        let root = self.add_file(tree, self.home.clone());
        if is_wesl && let Ok(path) = Path::new(&*self.sources[source].path).canonicalize() {
            self.files.insert(path, root);
        }
        root
    }

    /// Whether a condition or a path in the files that were read has this name for a `-D`.
    pub fn has_asked_for(&self, name: &str) -> bool {
        self.flags.contains(name) || self.constants.contains_key(name)
    }

    /// `span` names the module.
    pub(super) fn load(&mut self, module: ModulePath, span: Span) -> Result<FileId> {
        if let Some(&known) = self.modules.get(&module) {
            return known.ok_or(Fault::ECHO);
        }
        self.modules.insert(module.clone(), None);
        let (path, text) = self.read(&module, span)?;
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        let file = match self.files.get(&identity) {
            Some(&known) => known,
            None => {
                let source = self.sources.add(&path.to_string_lossy(), &text);
                self.dependencies.push(path);
                let file = self.parse(source).and_then(|tree| self.add_file(tree, module.clone()));
                self.files.insert(identity, file);
                file
            }
        };
        self.modules.insert(module, file);
        file.ok_or(Fault::ECHO)
    }

    /// The path and the text of a module's file.
    pub(super) fn read(&self, module: &ModulePath, span: Span) -> Result<(PathBuf, String)> {
        let candidates = self.packages.candidates(module);
        for path in &candidates {
            // Opening a FIFO would wait for its other end.
            if path.exists() && !path.is_file() {
                continue;
            }
            match kiln_filter::read_file(path, limits::SOURCE_BYTES + 1) {
                Ok(bytes) if bytes.len() > limits::SOURCE_BYTES => {
                    return Err(kiln_syntax::too_large(&path.to_string_lossy()).at(span).into());
                }
                Ok(bytes) => return Ok((path.clone(), kiln_filter::decode_text(&bytes).into_owned())),
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(cause) => fail!(IMPORT, span, "cannot read `{}`: {cause}", path.display()),
            }
        }
        let error = error!(IMPORT, span, "there is no module `{}`", self.packages.spell(module))
            .note(format!("its file would be `{}`", candidates[0].display()));
        let folder = candidates[0].with_file_name(".");
        let beside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let stems: Vec<_> = beside.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect();
        let wanted = module.segments.last().map_or("", |last| last);
        Err(suggest(error, wanted, stems.iter().map(String::as_str)).into())
    }

    /// `constants::NAME`. Each is a file of its own, so that an error shows the flag, and only if it is used.
    pub(super) fn constant(&mut self, name: &Name, span: Span) -> Result<DeclId> {
        if let Some(&known) = self.constants.get(name) {
            return known.ok_or(Fault::ECHO);
        }
        self.constants.insert(name.clone(), None);
        let Some(value) = self.defines.get(name.as_str()) else {
            let error = error!(IMPORT, span, "`{CONSTANTS}::{name}` has no value");
            let error = suggest(error, name, self.defines.keys().map(String::as_str));
            return Err(error.help(format!("give it one with `-D {name}=VALUE`")).into());
        };
        let source = self.sources.add(&format!("<-D {name}>"), &format!("const {name} = {value};"));
        let tree = self.parse(source).ok_or(Fault::ECHO)?;
        if tree.items.len() != 1 {
            fail!(IMPORT, span, "`-D {name}={value}` gives more than an expression");
        }
        let decl = DeclId::from_index(self.program.decls.len());
        self.add_file(tree, self.home.clone()).ok_or(Fault::ECHO)?;
        self.constants.insert(name.clone(), Some(decl));
        Ok(decl)
    }

    fn parse(&mut self, source: SourceId) -> Option<Tree> {
        let syntax::Parsed { tree, errors } = syntax::parse(&self.sources[source].text, source);
        let is_whole = errors.is_empty();
        for error in errors {
            self.messages.add(error);
        }
        is_whole.then_some(tree)
    }

    fn add_file(&mut self, mut tree: Tree, module: ModulePath) -> Option<FileId> {
        let errors = self.messages.errors;
        if tree.is_wesl {
            add_flags(&tree, &mut self.flags);
            apply_conditions(&mut tree, self.defines, self.messages);
        }
        self.program.extensions.read(&tree, self.messages);
        if self.messages.errors > errors {
            return None;
        }
        if self.messages.is_strict {
            for error in std::mem::take(&mut tree.leniencies) {
                self.messages.add(error);
            }
        }
        let (meanings, tree) = (tree.exprs.side_table(), Rc::new(tree));
        let module_name = self.packages.spell(&module);
        let file = self.program.files.push(File { tree: tree.clone(), meanings, module_name });
        let (names, meanings, locals) = Default::default();
        self.scopes.push(Scope { module, names, imports: Vec::new(), meanings, locals });
        self.declare_items(file, &tree);
        Some(file)
    }

    fn declare_items(&mut self, file: FileId, tree: &Tree) {
        for (position, item) in tree.items.iter().enumerate() {
            match &item.kind {
                ItemKind::Import(import) => {
                    for (name, path) in flatten(import) {
                        let imports = &mut self.scopes[file.index()].imports;
                        imports.push(path.into());
                        let entry = Entry::Import(imports.len() - 1, name.span);
                        self.declare(file, name, entry);
                    }
                }
                ItemKind::Enable(_) | ItemKind::Requires(_) | ItemKind::Diagnostic(_) => {}
                _ => {
                    let decl = self.program.decls.push(Decl { file, item: position, uses: Vec::new() });
                    if let Some(name) = item.name() {
                        self.messages.recover(reserved::check_name(&tree[name.symbol], name.span));
                        self.declare(file, name, Entry::Decl(decl));
                    }
                }
            }
        }
    }

    fn declare(&mut self, file: FileId, name: Ident, entry: Entry) {
        let first = match *self.scopes[file.index()].names[name.symbol].get_or_insert(entry) {
            Entry::Decl(decl) => self.program.span(decl),
            Entry::Import(_, span) => span,
        };
        if first != name.span {
            self.messages.add(declared_twice(&self.program.files[file].tree[name.symbol], name.span, first));
        }
    }
}

pub fn declared_twice(name: &str, span: Span, first: Span) -> Diagnostic {
    error!(INVALID, span, "`{name}` is declared twice").note_at(first, "this is the first")
}
