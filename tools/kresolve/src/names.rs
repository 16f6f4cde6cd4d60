//! Scopes. Only a variable shadows, and only another variable; but the names that extensions add are looked
//! up last, so that anything may take them, and with `feature(kiln)` a variable may take any intrinsic's.

use kiln_ir::codes::*;
use kiln_ir::{Span, Stage, Value};
use kiln_syntax::{Dialect, Ident, suggest};
use rustc_hash::FxHashMap;

use crate::builtins;
use crate::resolver::{ModuleId, Res, Resolver, Stop};
use crate::term::{Place, Term};

#[derive(Clone)]
pub struct Symbol<'a> {
    pub term: Term,
    pub span: Span,
    pub role: Role<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    Variable,
    Private,
    Exported,
    /// From this module, where it has this name; no name for the module itself.
    Imported(ModuleId, &'a str),
}

/// Nested scopes with one table, so that a look-up costs the same at any depth.
pub struct Scopes<'a, T> {
    visible: FxHashMap<&'a str, T>,
    /// Each name that is bound, and what it hid.
    hidden: Vec<(&'a str, Option<T>)>,
}

impl<T> Default for Scopes<'_, T> {
    fn default() -> Self {
        Scopes { visible: FxHashMap::default(), hidden: Vec::new() }
    }
}

impl<'a, T> Scopes<'a, T> {
    pub fn get(&self, name: &str) -> Option<&T> {
        self.visible.get(name)
    }

    pub fn bind(&mut self, name: &'a str, meaning: T) {
        // Most bodies have a few dozen names, for which the tables would otherwise grow four times.
        if self.hidden.capacity() == 0 {
            self.visible.reserve(28);
            self.hidden.reserve(28);
        }
        self.hidden.push((name, self.visible.insert(name, meaning)));
    }

    /// Gives the mark that [`Self::leave`] takes.
    pub fn enter(&self) -> usize {
        self.hidden.len()
    }

    pub fn leave(&mut self, mark: usize) {
        for (name, hidden) in self.hidden.drain(mark..).rev() {
            match hidden {
                Some(meaning) => self.visible.insert(name, meaning),
                None => self.visible.remove(name),
            };
        }
    }
}

impl<'a> Resolver<'a> {
    pub fn look_up(&mut self, name: &'a str, span: Span) -> Res<Term> {
        if let Some(symbol) = self.symbol(name).or_else(|| self.sibling_module(name)) {
            return self.use_term(symbol.term.clone(), span);
        }
        if let Some(found) = builtins::find(name) {
            return self.predeclared(found, name, span);
        }
        Err(self.unknown_name(name, span))
    }

    pub fn is_declared(&self, name: &str) -> bool {
        self.symbol(name).or_else(|| self.sibling_module(name)).is_some() || builtins::find(name).is_some()
    }

    pub fn unknown_name(&self, name: &str, span: Span) -> Stop {
        let module = &self.modules[self.frame.module];
        if module.is_incomplete {
            return Stop(None);
        }
        let own = self.frame.locals.visible.keys().chain(module.symbols.keys()).copied();
        let error = error!(E0200, span, "unknown name `{name}`");
        let owner = self
            .blocks
            .values()
            .find(|block| block.module == self.frame.module && block.variables.contains_key(name));
        match (owner, builtins::translate(name)) {
            (Some(block), _) => error.help(format!("did you mean `{}.{name}`?", block.name)).into(),
            (None, Some(spelling)) => error.help(format!("in NZSL that is `{spelling}`")).into(),
            (None, None) => {
                suggest(error, name, own.chain(builtins::names(self.frame.language.dialect))).into()
            }
        }
    }

    /// Notes that what a name stands for is in use.
    pub fn use_term(&mut self, term: Term, span: Span) -> Res<Term> {
        match term {
            Term::Faulty => return Err(Stop(None)),
            Term::Pipe(id) => self.kept_pipes[id] = true,
            Term::Place(Place { pointer: Value::Global(id), .. }) => {
                self.kept_globals[id] = true;
                if self.b.module.globals[id].space == kiln_ir::Space::Workgroup {
                    self.needs_stage(&[Stage::Compute], span, "workgroup memory");
                }
            }
            _ => {}
        }
        Ok(term)
    }

    /// Declares a name at the top level of the module at hand. An error leaves the name faulty.
    pub fn declare_item(&mut self, name: &'a Ident, meaning: Res<Term>, role: Role<'a>) {
        let term = self.recover(meaning).unwrap_or(Term::Faulty);
        self.declare_as(&name.0, Symbol { term, span: self.locate(name.1), role });
    }

    pub fn declare_as(&mut self, name: &'a str, symbol: Symbol<'a>) {
        let is_repeat = matches!(symbol.role, Role::Imported(..))
            && self.symbol(name).is_some_and(|first| first.role == symbol.role);
        if is_repeat {
            return;
        }
        if !matches!(symbol.term, Term::Faulty) {
            let is_free = self.check_free(name, symbol.span, false);
            if self.recover(is_free).is_none() {
                return;
            }
        }
        let module = &mut self.modules[self.frame.module];
        module.exports.extend((symbol.role == Role::Exported).then_some(name));
        module.symbols.insert(name, symbol);
    }

    /// Declares a name until the innermost scope ends. An error leaves the name faulty.
    pub fn declare_local(&mut self, name: &'a Ident, meaning: Res<Term>, role: Role<'a>) {
        let term = self.recover(meaning).unwrap_or(Term::Faulty);
        let is_free = self.check_free(&name.0, name.1, role == Role::Variable);
        self.recover(is_free);
        self.frame.locals.bind(&name.0, Symbol { term, span: self.locate(name.1), role });
    }

    /// Runs `work` in a scope of its own.
    pub fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.frame.locals.enter();
        let result = work(self);
        self.frame.locals.leave(mark);
        result
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol<'a>> {
        self.frame.locals.get(name).or_else(|| self.modules[self.frame.module].symbols.get(name))
    }

    fn sibling_module(&self, name: &str) -> Option<&Symbol<'a>> {
        let symbol = self.modules[self.modules[self.frame.module].outer?].symbols.get(name)?;
        matches!(symbol, Symbol { term: Term::Module(_), role: Role::Private, .. }).then_some(symbol)
    }

    fn check_free(&self, name: &str, span: Span, may_shadow: bool) -> Res<()> {
        match self.symbol(name) {
            Some(Symbol { term: Term::Faulty, .. }) => Ok(()),
            Some(Symbol { role: Role::Variable, .. }) if may_shadow => Ok(()),
            Some(first) => Err(already_declared(name, span, first.span).into()),
            None => match builtins::find(name) {
                Some(found) if may_shadow && found.is_intrinsic() && self.is_kiln() => Ok(()),
                Some(found)
                    if found.dialect == Dialect::Plain
                        && found.feature.is_none_or(|feature| self.frame.language.has(feature)) =>
                {
                    Err(error!(E0201, span, "`{name}` is a built-in name")
                        .note("NZSL lets nothing shadow its own types and intrinsics")
                        .into())
                }
                _ => Ok(()),
            },
        }
    }
}

pub fn already_declared(name: &str, span: Span, first: Span) -> kiln_ir::Diagnostic {
    error!(E0201, span, "`{name}` is already declared").note_at(first, "this is the other declaration")
}
