//! Reads a program's files, and lists what each declares and imports.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use kiln_filter::{FileIdentity, Location};
use kiln_ir::{Diagnostic, Id, Name, SideTable, SourceId, Sources, Span, limits};
use kiln_syntax::suggest;
use rustc_hash::FxHashMap;

use super::conditions::{add_flags, apply_conditions};
use super::imports::flatten;
use super::packages::{ModulePath, Packages};
use super::{Decl, DeclId, File, FileId, Meaning, Program, reserved};
use crate::Options;
use crate::errors::{Fault, Messages, Result};
use crate::syntax::{self, Ident, ItemKind, Symbol, Tree};

/// The package whose items `-D` gives.
pub(super) const CONSTANTS: &str = "constants";

pub struct Linker<'l> {
    pub program: Program,
    /// The files that were read from the disk, but for the root.
    pub dependencies: Vec<PathBuf>,
    pub(super) scopes: Vec<Scope>,
    pub(super) messages: &'l mut Messages,
    /// The declaration in which each was last named.
    pub(super) last_user: SideTable<DeclId, Option<DeclId>>,
    pub(super) sources: &'l mut Sources,
    options: &'l Options,
    root: Location,
    pub(super) packages: Packages,
    pub(super) home: ModulePath,
    /// `None` if it has given an error.
    modules: FxHashMap<ModulePath, Option<FileId>>,
    /// Two module paths may lead to one file.
    files: FxHashMap<FileIdentity, Option<FileId>>,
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
    pub fn new(options: &'l Options, sources: &'l mut Sources, messages: &'l mut Messages) -> Linker<'l> {
        let root = options.search.home.at(&*sources[SourceId::from_index(0)].path);
        let (packages, home) = Packages::new(&options.modules, &options.search, &root);
        Linker {
            program: Program::default(),
            dependencies: Vec::new(),
            scopes: Vec::new(),
            messages,
            last_user: SideTable::default(),
            sources,
            options,
            root,
            packages,
            home,
            modules: FxHashMap::default(),
            files: FxHashMap::default(),
            constants: FxHashMap::default(),
            flags: BTreeSet::new(),
        }
    }

    /// `None` if its header or its conditions have errors, after which others would mislead.
    pub fn add_root(&mut self, tree: Tree) -> Option<FileId> {
        let is_wesl = tree.is_wesl;
        let root = self.add_file(tree, self.home.clone());
        if is_wesl {
            self.files.insert(self.root.identity(), root);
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
        let (location, bytes) = self.read(&module, span)?;
        let identity = location.identity();
        let file = match self.files.get(&identity) {
            Some(&known) => known,
            None => {
                self.dependencies.extend(location.on_disk().map(PathBuf::from));
                let file =
                    self.parse_file(&location, &bytes).and_then(|tree| self.add_file(tree, module.clone()));
                self.files.insert(identity, file);
                file
            }
        };
        self.modules.insert(module, file);
        file.ok_or(Fault::ECHO)
    }

    /// The place and the bytes of a module's file.
    pub(super) fn read(&self, module: &ModulePath, span: Span) -> Result<(Location, Arc<[u8]>)> {
        let candidates = self.packages.candidates(module);
        for file in &candidates {
            match file.read(limits::SOURCE_BYTES + 1) {
                Ok(Some(bytes)) if bytes.len() > limits::SOURCE_BYTES => {
                    return Err(kiln_syntax::too_large(&file.path.to_string_lossy()).at(span).into());
                }
                Ok(Some(bytes)) => return Ok((file.clone(), bytes)),
                Ok(None) => {}
                Err(cause) => fail!(IMPORT, span, "cannot read `{}`: {cause}", file.path.display()),
            }
        }
        let error = error!(IMPORT, span, "there is no module `{}`", self.packages.spell(module))
            .note(format!("its file would be `{}`", candidates[0].path.display()));
        let beside = candidates[0].parent().entries();
        let stems = beside.iter().filter_map(|name| Path::new(name).file_stem()?.to_str());
        let wanted = module.segments.last().map_or("", |last| last);
        Err(suggest(error, wanted, stems).into())
    }

    /// `constants::NAME`. Each is a file of its own, so that an error shows the flag, and only if it is used.
    pub(super) fn constant(&mut self, name: &Name, span: Span) -> Result<DeclId> {
        if let Some(&known) = self.constants.get(name) {
            return known.ok_or(Fault::ECHO);
        }
        self.constants.insert(name.clone(), None);
        let Some(value) = self.options.defines.get(name.as_str()) else {
            let error = error!(IMPORT, span, "`{CONSTANTS}::{name}` has no value");
            let error = suggest(error, name, self.options.defines.keys().map(String::as_str));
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

    /// Adds the file to the sources too.
    fn parse_file(&mut self, file: &Location, bytes: &[u8]) -> Option<Tree> {
        let next = SourceId::from_index(self.sources.len());
        if let Some((source, tree)) = self.options.trees.get(file, next) {
            self.sources.push(source);
            return Some(tree);
        }
        let source = self.sources.add(&file.path.to_string_lossy(), &kiln_filter::decode_text(bytes));
        let tree = self.parse(source)?;
        self.options.trees.keep(file, source, &self.sources[source], &tree);
        Some(tree)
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
            apply_conditions(&mut tree, &self.options.defines, self.messages);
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
