//! Follows imports and paths to the declarations that they name.

use std::rc::Rc;

use kiln_ir::{Diagnostic, Id, Span};
use kiln_syntax::suggest;

use super::files::{CONSTANTS, Entry};
use super::packages::ModulePath;
use super::{DeclId, File, FileId, Linker};
use crate::errors::Result;
use crate::syntax::{Ident, Import, ImportEnd, Tree, Visibility};

impl Linker<'_> {
    /// The declaration that an imported name stands for.
    pub(super) fn follow_import(&mut self, file: FileId, import: usize) -> Result<DeclId> {
        let path = self.scopes[file.index()].imports[import].clone();
        self.follow(file, &path)
    }

    /// The declaration that `modules::name` in the code of `file` stands for.
    pub(super) fn follow_path(&mut self, file: FileId, modules: &[Ident], name: Ident) -> Result<DeclId> {
        let scope = &self.scopes[file.index()];
        let start = match scope.names[modules[0].symbol] {
            Some(Entry::Import(import, _)) => &scope.imports[import],
            _ => &modules[..1],
        };
        self.follow(file, &[start, &modules[1..], &[name]].concat())
    }

    /// `path` starts with a package. A module that imports a name passes it on to those who import it in turn.
    fn follow(&mut self, mut file: FileId, path: &[Ident]) -> Result<DeclId> {
        let (mut path, mut passed) = (Rc::from(path), Vec::new());
        loop {
            let tree = self.program.files[file].tree.clone();
            let (last, modules): (&Ident, _) = <[Ident]>::split_last(&path).expect("a path has a word");
            let name = &tree[last.symbol];
            let owner = match modules {
                [] => fail!(IMPORT, last.span, "`{name}` is a package, and no item of one"),
                [only] if tree[only.symbol] == CONSTANTS && self.packages.named(CONSTANTS).is_none() => {
                    return self.constant(name, last.span);
                }
                _ => {
                    let from = self.scopes[file.index()].module.clone();
                    let module = self.module_path(&tree, from, modules)?;
                    self.load(module, modules[modules.len() - 1].span)?
                }
            };
            match self.exported(owner, name, last.span)? {
                Entry::Decl(decl) => return self.check_visible(decl, file, last.span),
                Entry::Import(import, _) if passed.contains(&(owner, import)) => {
                    fail!(IMPORT, last.span, "`{name}` is imported in a circle, and declared nowhere")
                }
                Entry::Import(import, _) => {
                    passed.push((owner, import));
                    (file, path) = (owner, self.scopes[owner.index()].imports[import].clone());
                }
            }
        }
    }

    fn exported(&self, owner: FileId, name: &str, span: Span) -> Result<Entry> {
        let File { tree, module_name, .. } = &self.program.files[owner];
        let entry = tree.words.find(name).and_then(|symbol| self.scopes[owner.index()].names[symbol]);
        entry.ok_or_else(|| {
            let error = error!(IMPORT, span, "`{module_name}` has no `{name}`");
            if tree.words.find(name).is_some() && !tree.conditions.is_empty() {
                return error
                    .help("an `@if` may have left it out; flags are false unless `-D` sets them")
                    .into();
            }
            let declared = tree.items.iter().filter_map(|item| item.name());
            suggest(error, name, declared.map(|known| tree[known.symbol].as_str())).into()
        })
    }

    fn check_visible(&self, decl: DeclId, user: FileId, span: Span) -> Result<DeclId> {
        if self.program.item(decl).visibility == Some(Visibility::Private)
            && self.program.decls[decl].file != user
        {
            let error = error!(IMPORT, span, "`{}` is private to its module", self.program.name(decl));
            return Err(error.note_at(self.program.span(decl), "it is declared here").into());
        }
        Ok(decl)
    }

    /// The module that `words` name in the module `from`.
    pub(super) fn module_path(
        &mut self,
        tree: &Tree,
        from: ModulePath,
        words: &[Ident],
    ) -> Result<ModulePath> {
        let mut module = from;
        for (position, word) in words.iter().enumerate() {
            match (tree[word.symbol].as_str(), position) {
                ("super", _) => match self.packages.parent(module) {
                    Some(parent) => module = parent,
                    None => fail!(IMPORT, word.span, "this `super` leaves its package"),
                },
                ("self", 0) => {}
                ("package", 0) => module.segments.clear(),
                (name, 0) => match self.packages.named(name) {
                    Some(package) => module = ModulePath { package, segments: Vec::new() },
                    None => return Err(self.unknown_package(name, module, word.span).into()),
                },
                (name, _) => module.segments.push(name.into()),
            }
        }
        Ok(module)
    }

    fn unknown_package(&self, name: &str, mut from: ModulePath, span: Span) -> Diagnostic {
        let error = error!(IMPORT, span, "there is no package `{name}`");
        from.segments = vec![name.into()];
        if self
            .packages
            .candidates(&from)
            .iter()
            .any(|file| file.exists() || file.store.at(file.path.with_extension("")).exists())
        {
            return error.help(format!("a module of this package is written `package::{name}`"));
        }
        suggest(error, name, self.packages.names()).help(format!("say where it is with `-M {name}=DIR`"))
    }
}

/// Each name that an import brings, and its whole path.
pub(super) fn flatten(import: &Import) -> Vec<(Ident, Vec<Ident>)> {
    match &import.end {
        ImportEnd::Item(name) => {
            vec![(name.unwrap_or(import.path[import.path.len() - 1]), import.path.clone())]
        }
        ImportEnd::Collection(imports) => {
            let inner = imports.iter().flat_map(flatten);
            inner.map(|(name, path)| (name, [&import.path[..], &path].concat())).collect()
        }
    }
}
