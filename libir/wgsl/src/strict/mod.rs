//! The analyses that only `--strict` runs. They walk the tree of a program that has no errors, since the standard
//! defines them on its syntax.

mod accesses;
mod aliasing;
mod uniformity;

use kiln_ir::SideTable;

use crate::errors::Messages;
use crate::lower::{Entity, Tables};
use crate::predeclared::{Builtin, Kind};
use crate::program::{DeclId, FileId, Meaning, Program};
use crate::syntax::{Attribute, ExprId, Function, ItemKind, LocalId, Tree};
use crate::types::{Pointer, Ty};

pub fn check(program: &Program, tables: &Tables, messages: &mut Messages) {
    let bodies = program.order.iter().filter_map(|&decl| Body::new(program, tables, decl));
    let functions: Vec<_> = bodies.map(|body| (body, accesses::collect(body))).collect();
    aliasing::check(program, &functions, messages);
    uniformity::check(program, &functions, messages);
}

/// A function, with what its names mean.
#[derive(Clone, Copy)]
struct Body<'a> {
    program: &'a Program,
    tables: &'a Tables,
    decl: DeclId,
    file: FileId,
    tree: &'a Tree,
    meanings: &'a SideTable<ExprId, Meaning>,
    attributes: &'a [Attribute],
    function: &'a Function,
}

enum Callee {
    Function(DeclId),
    Builtin(Builtin, &'static str),
    Constructor,
}

impl<'a> Body<'a> {
    /// `None` unless `decl` is a function.
    fn new(program: &'a Program, tables: &'a Tables, decl: DeclId) -> Option<Body<'a>> {
        let (item, file) = (program.item(decl), program.decls[decl].file);
        let ItemKind::Function(function) = &item.kind else { return None };
        let (tree, meanings) = (program.tree(decl), &program.files[file].meanings);
        Some(Body { program, tables, decl, file, tree, meanings, attributes: &item.attributes, function })
    }

    fn callee(self, name: ExprId) -> Callee {
        match self.meanings[name] {
            Meaning::Decl(decl) if let Some(Entity::Function(_)) = self.tables.decls[decl] => {
                Callee::Function(decl)
            }
            Meaning::Predeclared(name) if let Kind::Function(builtin) = name.kind() => {
                Callee::Builtin(builtin, name.name())
            }
            _ => Callee::Constructor,
        }
    }

    /// The type of a named value, or the store type of a variable.
    fn type_of(self, meaning: Meaning) -> Option<Ty> {
        let entity = match meaning {
            Meaning::Local(local) => &self.tables.locals[self.file][local],
            Meaning::Decl(decl) => &self.tables.decls[decl],
            _ => return None,
        };
        match entity {
            Some(Entity::Value(value)) => Some(value.ty),
            Some(Entity::Variable(reference)) => Some(reference.ty),
            _ => None,
        }
    }

    /// The type of a parameter, if it is a pointer.
    fn pointer(self, local: LocalId) -> Option<Pointer> {
        let Ty::Pointer(id) = self.type_of(Meaning::Local(local))? else { return None };
        Some(self.tables.types[id])
    }
}
