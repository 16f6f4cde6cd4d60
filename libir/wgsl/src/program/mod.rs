//! From a root file to the declarations that a program needs, with what each name in them means.
//!
//! A file is read when a needed declaration first names one of its items. So an import that nothing uses may
//! lead nowhere, as WESL's users expect of those that only some flags need.

mod conditions;
mod files;
mod imports;
mod names;
mod options;
mod packages;
mod reserved;
mod trees;

use std::rc::Rc;

use kiln_ir::{Arena, SideTable, Span, TexelFormat};

use crate::errors::Messages;
use crate::extensions::Extensions;
use crate::predeclared::Predeclared;
use crate::syntax::{ExprId, Item, ItemKind, LocalId, Tree};
pub use files::{Linker, declared_twice};
pub use options::{OptionNames, option_names};
pub use packages::named_package;
pub use reserved::check_name;
pub use trees::Trees;

kiln_ir::id!(
    /// A [`File`] of a program. The root is the first.
    FileId
);
kiln_ir::id!(
    /// A [`Decl`] of a program.
    DeclId
);

#[derive(Default)]
pub struct Program {
    pub files: Arena<FileId, File>,
    pub decls: Arena<DeclId, Decl>,
    /// The declarations that are needed, each after all that it uses.
    pub order: Vec<DeclId>,
    pub extensions: Extensions,
}

pub struct File {
    /// With its conditions applied.
    pub tree: Rc<Tree>,
    /// For the names and paths in needed declarations.
    pub meanings: SideTable<ExprId, Meaning>,
    /// As an import from another package would spell it.
    pub module_name: String,
}

/// A declaration or an assertion at module scope.
pub struct Decl {
    pub file: FileId,
    item: usize,
    /// What it names, each once, with the first place.
    pub uses: Vec<(DeclId, Span)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Meaning {
    /// An error has said why.
    #[default]
    Unknown,
    Local(LocalId),
    Decl(DeclId),
    Predeclared(Predeclared),
    Format(TexelFormat),
}

impl Program {
    pub fn tree(&self, decl: DeclId) -> &Tree {
        &self.files[self.decls[decl].file].tree
    }

    pub fn item(&self, decl: DeclId) -> &Item {
        &self.tree(decl).items[self.decls[decl].item]
    }

    /// Empty for an assertion.
    pub fn name(&self, decl: DeclId) -> &str {
        self.item(decl).name().map_or("", |name| &self.tree(decl)[name.symbol])
    }

    /// The place of its name.
    pub fn span(&self, decl: DeclId) -> Span {
        self.item(decl).name().map_or(self.item(decl).span, |name| name.span)
    }

    /// Whether it is a function with a stage.
    pub fn has_stage(&self, decl: DeclId) -> bool {
        let (tree, item) = (self.tree(decl), self.item(decl));
        let mut names = item.attributes.iter().map(|attribute| tree[attribute.name.symbol].as_str());
        matches!(item.kind, ItemKind::Function(_))
            && names.any(|name| matches!(name, "vertex" | "fragment" | "compute"))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Visit {
    #[default]
    Unseen,
    Open,
    Done,
}

impl Linker<'_> {
    /// Finds and orders the declarations that the root needs.
    pub fn link(&mut self, root: FileId, is_wesl: bool) {
        let own: Vec<DeclId> = self.program.decls.ids().collect();
        // WESL keeps what its entry points use. WGSL has no unused code: all of it must be right.
        let is_stripped = is_wesl && own.iter().any(|&decl| self.program.has_stage(decl));
        let mut visits = SideTable::default();
        // The list grows as files are read.
        let mut next = 0;
        while next < self.program.decls.len() && !self.messages.is_full() {
            let decl: DeclId = kiln_ir::Id::from_index(next);
            let is_own = self.program.decls[decl].file == root;
            let is_assertion = matches!(self.program.item(decl).kind, ItemKind::ConstAssert(_));
            if is_assertion || is_own && (!is_stripped || self.program.has_stage(decl)) {
                self.visit(decl, &mut visits);
            }
            next += 1;
        }
    }

    /// Depth first, with a stack of its own, since a chain of declarations may be of any length.
    fn visit(&mut self, start: DeclId, visits: &mut SideTable<DeclId, Visit>) {
        if visits[start] != Visit::Unseen {
            return;
        }
        // Each declaration on the path, and how many of its uses have been followed.
        let mut path = vec![(start, 0)];
        while let Some(&mut (decl, ref mut followed)) = path.last_mut() {
            if visits[decl] == Visit::Unseen {
                visits[decl] = Visit::Open;
                self.bind(decl);
            }
            let Some(&(used, _)) = self.program.decls[decl].uses.get(*followed) else {
                visits[decl] = Visit::Done;
                self.program.order.push(decl);
                path.pop();
                continue;
            };
            *followed += 1;
            match visits[used] {
                Visit::Unseen => path.push((used, 0)),
                Visit::Open => report_cycle(&self.program, &path, used, self.messages),
                Visit::Done => {}
            }
        }
    }
}

fn report_cycle(program: &Program, path: &[(DeclId, usize)], first: DeclId, messages: &mut Messages) {
    const MOST_STEPS_SHOWN: usize = 8;
    if messages.is_full() {
        return;
    }
    let name = program.name(first);
    let mut error = match program.item(first).kind {
        ItemKind::Function(_) => {
            error!(INVALID, program.span(first), "`{name}` calls itself, which WGSL forbids")
        }
        _ => error!(INVALID, program.span(first), "`{name}` is defined by way of itself"),
    };
    for &(decl, followed) in path.iter().skip_while(|&&(decl, _)| decl != first).take(MOST_STEPS_SHOWN) {
        let (used, span) = program.decls[decl].uses[followed - 1];
        error = error.note_at(span, format!("`{}` uses `{}` here", program.name(decl), program.name(used)));
    }
    messages.add(error);
}
