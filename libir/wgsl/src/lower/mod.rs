//! Checks a program and builds its IR, in one walk over each declaration.
//!
//! An expression becomes an [`Operand`], which says when its value is known. A constant one is evaluated on the spot,
//! and any other becomes instructions. At module scope those go to a scratch body, and become derived overrides.
//!
//! After an error the walk goes on with the next statement or declaration. What the failed one would have
//! declared stays without a meaning, and its uses fail in silence.

mod access;
mod attributes;
mod builtins;
mod calls;
mod cases;
mod construct;
mod control;
mod convert;
mod entry;
mod evaluate;
mod expressions;
mod functions;
mod globals;
mod instances;
mod io;
mod operators;
mod placement;
mod statements;
mod static_uses;
mod structs;
mod type_names;
mod views;

use std::rc::Rc;

use kiln_build::{Overrides, scratch_builder};
use kiln_ir::{Builder, ConstId, FuncId, Id, Module, Name, SideTable, Space, Span, Type, Value};
use rustc_hash::FxHashMap;

use crate::errors::{Messages, Result};
use crate::filters;
use crate::program::{DeclId, FileId, Meaning, Program};
use crate::syntax::{ExprId, ItemKind, LocalId, Tree};
use crate::types::{Ty, Types};
pub use io::Io;

/// When a value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Const,
    /// When the pipeline is made.
    Override,
    Runtime,
}

/// The value of an expression. Only one whose phase is `Const` can be abstract.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub ty: Ty,
    pub value: Value,
    pub phase: Phase,
    pub span: Span,
}

/// A place in memory.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub pointer: Value,
    pub ty: Ty,
    pub space: Space,
    /// One lane of a vector, which has no address.
    pub is_lane: bool,
}

/// What a declaration declares.
#[derive(Clone)]
pub enum Entity {
    Type(Ty),
    /// A `const`, an `override`, a `let` or a parameter.
    Value(Operand),
    Variable(Reference),
    Function(Rc<Signature>),
}

pub struct Signature {
    pub decl: DeclId,
    pub func: FuncId,
    pub params: Vec<Ty>,
    pub result: Option<Ty>,
    pub must_use: bool,
}

/// What the walk has found out.
#[derive(Default)]
pub struct Tables {
    pub types: Types,
    pub decls: SideTable<DeclId, Option<Entity>>,
    pub locals: SideTable<FileId, SideTable<LocalId, Option<Entity>>>,
    /// For each function and each stage, the first thing in its own body that the stage lacks.
    misfits: SideTable<DeclId, [Option<(&'static str, Span)>; 3]>,
    /// An abstract array or struct as another type, since a table may be indexed in many places.
    conversions: FxHashMap<(ConstId, Ty), ConstId>,
    /// The override that has each `@id`.
    override_ids: FxHashMap<u32, Span>,
    instances: instances::Instances,
    /// How many of the program's declarations have each name. Empty if it has one file.
    namesakes: FxHashMap<Name, u32>,
}

pub fn lower(program: &Program, module: &mut Module, messages: &mut Messages) -> Tables {
    let mut tables = Tables::default();
    for file in program.files.values() {
        filters::check(filters::of_file(&file.tree), true, messages);
    }
    let Some(&first) = program.order.first() else { return tables };
    if program.files.len() > 1 {
        for &decl in &program.order {
            *tables.namesakes.entry(program.name(decl).into()).or_default() += 1;
        }
    }
    let (entries, others): (Vec<_>, Vec<_>) =
        program.order.iter().partition(|&&decl| program.has_stage(decl));
    let mut code = Code::new(program, first, &mut tables, messages, scratch_builder(module));
    code.is_fixed = true;
    // Nothing can call an entry point, so these can come last.
    for &decl in others.iter().chain(&entries) {
        if code.messages.is_full() {
            break;
        }
        code.enter(decl);
        let entity = code.declaration(entries.is_empty());
        code.tables.decls[decl] = code.messages.recover(entity).flatten();
    }
    code.lower_instances();
    tables
}

/// Lowers one function's body, or all that is outside bodies.
struct Code<'a> {
    program: &'a Program,
    decl: DeclId,
    file: FileId,
    tree: &'a Tree,
    meanings: &'a SideTable<ExprId, Meaning>,
    tables: &'a mut Tables,
    messages: &'a mut Messages,
    b: Builder<'a>,
    derived: Overrides,
    flow: control::Flow,
    /// The values that stand for pointers into buffers.
    views: FxHashMap<Value, views::Viewed>,
    /// The expression at hand must not depend on run time, so it can have no control flow.
    is_fixed: bool,
    /// It is the right side of a constant `&&` or `||` that the left has decided, so it need not have a value.
    is_skipped: bool,
}

impl<'a> Code<'a> {
    fn new(
        program: &'a Program,
        decl: DeclId,
        tables: &'a mut Tables,
        messages: &'a mut Messages,
        b: Builder<'a>,
    ) -> Code<'a> {
        let file = program.decls[decl].file;
        Code {
            program,
            decl,
            file,
            tree: &program.files[file].tree,
            meanings: &program.files[file].meanings,
            tables,
            messages,
            b,
            derived: Overrides::default(),
            flow: control::Flow::default(),
            views: FxHashMap::default(),
            is_fixed: false,
            is_skipped: false,
        }
    }

    fn enter(&mut self, decl: DeclId) {
        (self.decl, self.file) = (decl, self.program.decls[decl].file);
        self.tree = &self.program.files[self.file].tree;
        self.meanings = &self.program.files[self.file].meanings;
    }

    /// A library, which has no entry point, exports the functions of its root file.
    fn declaration(&mut self, is_library: bool) -> Result<Option<Entity>> {
        let item = self.program.item(self.decl);
        if !matches!(item.kind, ItemKind::Variable(_) | ItemKind::Function(_)) {
            self.check_attributes(&item.attributes, attributes::Site::Other)?;
        }
        Ok(Some(match &item.kind {
            ItemKind::Variable(variable) => self.global(variable, item)?,
            &ItemKind::Alias(_, ty) => Entity::Type(self.ty(ty)?),
            ItemKind::Struct(name, members) => Entity::Type(self.structure(*name, members)?),
            ItemKind::Function(function) => {
                return self.function(function, &item.attributes, is_library && self.is_in_root());
            }
            &ItemKind::ConstAssert(condition) => return self.const_assert(condition).map(|()| None),
            _ => return Ok(None),
        }))
    }

    fn is_in_root(&self) -> bool {
        self.file.index() == 0
    }

    /// The IR's name for the declaration at hand. One that is imported takes its module's path if it has a namesake.
    fn ir_name(&self) -> Name {
        let name = self.program.name(self.decl);
        if self.is_in_root() || self.tables.namesakes[name] == 1 {
            return name.into();
        }
        format!("{}::{name}", self.program.files[self.file].module_name).into()
    }

    #[inline]
    fn ir(&mut self, ty: Ty) -> Type {
        self.tables.types.ir(self.b.module, ty)
    }

    /// A type, in backticks.
    fn show(&self, ty: Ty) -> String {
        format!("`{}`", self.tables.types.spell(self.b.module, ty))
    }

    /// The source's own words, in backticks.
    fn quote(&self, span: Span) -> String {
        const LONGEST_QUOTED: usize = 40;
        let text = self.b.module.sources.find(span).map(|(source, range)| &source.text[range]);
        text.filter(|text| text.len() <= LONGEST_QUOTED && !text.contains('\n'))
            .map_or("this".into(), |text| format!("`{text}`"))
    }
}
