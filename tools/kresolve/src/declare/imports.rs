//! Imports. A module is declared once for each program, however many paths lead to it.

use kiln_ir::codes::*;
use kiln_ir::{Id, Span};
use kiln_syntax::{Feature, Ident, Selection, quoted_list, suggest};
use rustc_hash::FxHashSet;

use crate::names::{Role, Symbol};
use crate::resolver::{ModuleId, ROOT, Res, Resolver, Stop};
use crate::term::Term;

impl<'a> Resolver<'a> {
    pub(super) fn import_module(&mut self, path: &'a Ident, rename: Option<&'a Ident>) -> Res<()> {
        let faulty = Symbol { term: Term::Faulty, span: Span::NONE, role: Role::Private };
        let id = self.load_module(path).inspect_err(|_| self.declare_as(local_name(path, rename), faulty))?;
        self.declare_module_name(id, path, rename, Role::Imported(id, ""));
        Ok(())
    }

    pub(super) fn declare_module_name(
        &mut self,
        id: ModuleId,
        path: &'a Ident,
        rename: Option<&'a Ident>,
        role: Role<'a>,
    ) {
        let span = self.locate(rename.unwrap_or(path).1);
        self.declare_as(local_name(path, rename), Symbol { term: Term::Module(id), span, role });
    }

    pub(super) fn import_names(&mut self, selections: &'a [Selection], path: &'a Ident) -> Res<()> {
        let loaded = self.load_module(path);
        let from = self.recover(loaded);
        let (mut listed, mut bound, mut missing) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
        for selection in selections {
            let Selection::Name(name, rename) = selection else { continue };
            let local = rename.as_ref().unwrap_or(name);
            listed.insert(name.0.as_str());
            match from {
                _ if !bound.insert((&name.0, &local.0)) => {
                    self.report(error!(E0213, name.1, "`{}` is listed twice", name.0))
                }
                Some(from) if self.export(from, &name.0).is_some() => {
                    self.import(from, &name.0, &local.0, local.1)
                }
                _ => {
                    missing.push(name);
                    self.declare_item(local, Ok(Term::Faulty), Role::Private);
                }
            }
        }
        let takes_rest = selections.contains(&Selection::Rest);
        let Some(from) = from else {
            self.modules[self.frame.module].is_incomplete |= takes_rest;
            return Ok(());
        };
        if takes_rest {
            for name in self.modules[from].exports.clone().into_iter().filter(|name| !listed.contains(name)) {
                self.import(from, name, name, path.1);
            }
        }
        if missing.is_empty() { Ok(()) } else { Err(self.not_exported(from, &missing).into()) }
    }

    /// `Module.name`.
    pub fn module_member(&mut self, id: ModuleId, Ident(name, span): &'a Ident) -> Res<Term> {
        let module = &self.modules[id];
        let Some(Symbol { term, role, .. }) = module.symbols.get(name.as_str()).cloned() else {
            let error = error!(E0203, *span, "module `{}` has no `{name}`", module.name);
            return Err(suggest(error, name, module.exports.iter().copied()).into());
        };
        if role != Role::Exported && module.source != self.frame.source {
            let message = format!("module `{}` does not export `{name}`", module.name);
            self.warn(W0214, *span, message, "it is used all the same, as NZSL's own compiler allows");
        }
        self.use_term(term, *span)
    }

    pub(super) fn check_features(&self, id: ModuleId, span: Span) -> Res<()> {
        let (module, root) = (&self.modules[id], &self.modules[ROOT]);
        match Feature::ALL
            .into_iter()
            .find(|&feature| module.language.has(feature) && !root.language.has(feature))
        {
            Some(feature) => {
                Err(error!(E0215, span, "module `{}` needs the feature `{}`", module.name, feature.name())
                    .help(format!(
                        "add the line `[feature({})]` before `module` in the program's main file",
                        feature.name()
                    ))
                    .into())
            }
            None => Ok(()),
        }
    }

    fn load_module(&mut self, Ident(name, span): &'a Ident) -> Res<ModuleId> {
        match self.modules_by_name.get(name.as_str()) {
            Some(&Some(id)) if self.modules[id].rank.is_none() => {
                let open = self.modules.values().skip(id.index()).filter(|module| module.rank.is_none());
                let cycle: Vec<_> = open.map(|module| module.name).chain([name.as_str()]).collect();
                return Err(error!(E0212, *span, "module `{name}` imports itself")
                    .note(cycle.join(" imports "))
                    .into());
            }
            Some(known) => return known.ok_or(Stop(None)),
            None => self.modules_by_name.insert(name, None),
        };
        let file = self.library.find(name).map_err(|error| error.at(*span))?;
        self.dependencies.extend(file.path.clone());
        let source = Span::new(self.b.module.sources.push(file.source.clone()), 0..0).source;
        let syntax = file.module.as_ref().map_err(|errors| {
            let import = self.locate(*span);
            let importer = std::mem::replace(&mut self.frame.source, source);
            errors
                .iter()
                .for_each(|error| self.report(error.clone().note_at(import, "the module is imported here")));
            self.frame.source = importer;
            Stop(None)
        })?;
        let id = self.declare_module(syntax, source, false)?;
        let has_features = self.check_features(id, *span);
        self.recover(has_features);
        Ok(id)
    }

    fn export(&self, from: ModuleId, name: &str) -> Option<&Term> {
        let symbol = self.modules[from].symbols.get(name)?;
        (symbol.role == Role::Exported).then_some(&symbol.term)
    }

    fn import(&mut self, from: ModuleId, name: &'a str, local: &'a str, span: Span) {
        let Some(term) = self.export(from, name).cloned() else { return };
        match term {
            // What is imported counts as used: it may be an entry point, and its externals take bindings.
            Term::Function(id, _) => self.want_exported(id),
            Term::Pipe(id) => self.kept_pipes[id] = true,
            _ => {}
        }
        self.declare_as(local, Symbol { term, span: self.locate(span), role: Role::Imported(from, name) });
    }

    fn not_exported(&self, from: ModuleId, missing: &[&Ident]) -> kiln_ir::Diagnostic {
        let module = &self.modules[from];
        let names = quoted_list(missing.iter().map(|name| name.0.as_str()), "or");
        let error = error!(E0214, missing[0].1, "module `{}` does not export {names}", module.name);
        missing.iter().fold(error, |error, Ident(name, _)| match module.symbols.get(name.as_str()) {
            Some(Symbol { role: Role::Private, span, .. }) => {
                error.note_at(*span, format!("`{name}` is declared without `[export]`"))
            }
            _ => suggest(error, name, module.exports.iter().copied()),
        })
    }
}

/// `import P.Q;` binds `Q`.
fn local_name<'a>(path: &'a Ident, rename: Option<&'a Ident>) -> &'a str {
    let name = &rename.unwrap_or(path).0;
    name.rsplit('.').next().unwrap_or(name)
}
