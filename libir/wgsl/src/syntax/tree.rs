//! The syntax tree. It keeps parentheses, comments and every `@if`, so that it can be printed again.

use indexmap::IndexSet;
use kiln_ir::{Arena, Diagnostic, Id, Name, Scalar, Span};
use rustc_hash::FxBuildHasher;

kiln_ir::id!(
    /// An [`Expr`] in a [`Tree`].
    ExprId
);
kiln_ir::id!(
    /// The spelling of a word, within one [`Tree`].
    Symbol
);
kiln_ir::id!(
    /// A parameter or a [`Variable`] of a [`Tree`]. Numbers rise through the file.
    LocalId
);

/// One file.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub items: Vec<Item>,
    pub exprs: Arena<ExprId, Expr>,
    pub words: Words,
    pub comments: Vec<Span>,
    /// What the standard's grammar forbids, although it has a plain meaning.
    pub leniencies: Vec<Diagnostic>,
    /// The argument of each `@if` and `@elif`.
    pub conditions: Vec<ExprId>,
    /// Whether the file has an import, a path or a condition, which only WESL has.
    pub is_wesl: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Words(IndexSet<Name, FxBuildHasher>);

impl Words {
    pub fn intern(&mut self, word: &str) -> Symbol {
        Symbol::from_index(self.0.get_index_of(word).unwrap_or_else(|| self.0.insert_full(word.into()).0))
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + use<> {
        (0..self.0.len()).map(Symbol::from_index)
    }

    pub fn find(&self, word: &str) -> Option<Symbol> {
        self.0.get_index_of(word).map(Symbol::from_index)
    }
}

impl std::ops::Index<Symbol> for Tree {
    type Output = Name;

    #[inline]
    fn index(&self, symbol: Symbol) -> &Name {
        &self.words.0[symbol.index()]
    }
}

impl std::ops::Index<ExprId> for Tree {
    type Output = Expr;

    #[inline]
    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id]
    }
}

impl Tree {
    /// The word that `expr` is, if it is no more than that.
    pub fn as_word(&self, expr: ExprId) -> Option<&str> {
        if let ExprKind::Name(symbol) = self[expr].kind { Some(&self[symbol]) } else { None }
    }

    /// The template arguments of a name.
    pub fn template(&self, expr: ExprId) -> &[ExprId] {
        if let ExprKind::Path(path) = &self[expr].kind { &path.template } else { &[] }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ident {
    pub symbol: Symbol,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Ident,
    /// `None` without parentheses.
    pub args: Option<Box<[ExprId]>>,
    pub span: Span,
}

impl Attribute {
    pub fn args(&self) -> &[ExprId] {
        self.args.as_deref().unwrap_or_default()
    }
}

pub type Attributes = Vec<Attribute>;

/// What stands at module scope.
#[derive(Clone, Debug)]
pub struct Item {
    pub attributes: Attributes,
    pub visibility: Option<Visibility>,
    pub kind: ItemKind,
    /// Without the attributes.
    pub span: Span,
}

/// WESL's. Any module may use an item that is not `Private`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Public,
    Private,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Import(Import),
    Enable(Vec<Ident>),
    Requires(Vec<Ident>),
    /// The severity and the rule.
    Diagnostic(Box<[ExprId]>),
    Variable(Variable),
    Alias(Ident, ExprId),
    Struct(Ident, Vec<Field>),
    Function(Function),
    ConstAssert(ExprId),
    /// Items in braces, under one condition.
    Group(Vec<Item>),
    /// It does not parse. With its name, if it got that far.
    Error(Option<Ident>),
}

impl Item {
    /// The name that it declares.
    pub fn name(&self) -> Option<Ident> {
        match self.kind {
            ItemKind::Variable(Variable { name, .. })
            | ItemKind::Alias(name, _)
            | ItemKind::Struct(name, _)
            | ItemKind::Function(Function { name, .. }) => Some(name),
            ItemKind::Error(name) => name,
            _ => None,
        }
    }
}

/// `a::b`, `a::b as c` or `a::{..}`.
#[derive(Clone, Debug)]
pub struct Import {
    pub path: Vec<Ident>,
    pub end: ImportEnd,
}

#[derive(Clone, Debug)]
pub enum ImportEnd {
    /// The path's last word, under this name if one is given.
    Item(Option<Ident>),
    Collection(Vec<Import>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Var,
    Let,
    Const,
    Override,
}

/// A `var`, or a named value.
#[derive(Clone, Debug)]
pub struct Variable {
    pub keyword: Keyword,
    /// The address space and the access mode.
    pub template: Box<[ExprId]>,
    pub name: Ident,
    pub local: LocalId,
    pub ty: Option<ExprId>,
    pub value: Option<ExprId>,
}

/// A member or a parameter.
#[derive(Clone, Debug)]
pub struct Field {
    pub attributes: Attributes,
    pub name: Ident,
    pub local: LocalId,
    pub ty: ExprId,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Ident,
    pub params: Vec<Field>,
    pub result: Option<(Attributes, ExprId)>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub attributes: Attributes,
    pub statements: Vec<Statement>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub attributes: Attributes,
    pub kind: StatementKind,
    /// Without the attributes.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Empty,
    /// The statement holds the block's attributes.
    Block(Box<Block>),
    Variable(Box<Variable>),
    /// `target = value`, or with an operator `target += value`.
    Assign {
        target: ExprId,
        op: Option<BinaryOp>,
        value: ExprId,
    },
    /// `target++` or `target--`.
    Step {
        target: ExprId,
        op: BinaryOp,
    },
    /// `_ = value`.
    Phony(ExprId),
    Call(ExprId),
    If(Box<If>),
    Switch(Box<Switch>),
    Loop(Box<Block>),
    /// The parser takes this anywhere, and `BreakIf` too.
    Continuing(Box<Block>),
    BreakIf(ExprId),
    For(Box<For>),
    While(ExprId, Box<Block>),
    Break,
    Continue,
    Return(Option<ExprId>),
    Discard,
    ConstAssert(ExprId),
    /// It does not parse. With the name that it declares, if it got that far.
    Error(Option<(Ident, LocalId)>),
}

#[derive(Clone, Debug)]
pub struct If {
    pub condition: ExprId,
    pub then: Block,
    /// A block, or the next `if` of a chain.
    pub otherwise: Option<Statement>,
}

#[derive(Clone, Debug)]
pub struct Switch {
    pub selector: ExprId,
    /// Those before the brace.
    pub attributes: Attributes,
    pub clauses: Vec<Clause>,
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub attributes: Attributes,
    pub selectors: Vec<Selector>,
    pub body: Block,
}

#[derive(Clone, Copy, Debug)]
pub enum Selector {
    Value(ExprId),
    Default(Span),
}

#[derive(Clone, Debug)]
pub struct For {
    pub init: Option<Statement>,
    pub condition: Option<ExprId>,
    pub update: Option<Statement>,
    pub body: Block,
}

/// A value, a type or an enumerant: the grammar does not tell them apart.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// The bits are those of [`Lane::scalar`].
    Literal(Lane, u64),
    /// A format string, without its escapes.
    Text(Box<str>),
    Name(Symbol),
    Path(Box<Path>),
    /// The callee is a `Name` or a `Path`.
    Call(ExprId, Box<[ExprId]>),
    Parenthesized(ExprId),
    Unary(UnaryOp, ExprId),
    /// Operators of one precedence, applied from the left. It is flat, so that a long sum takes no stack.
    Chain(ExprId, Box<[(BinaryOp, ExprId)]>),
    Index(ExprId, ExprId),
    Member(ExprId, Ident),
}

/// A name with modules before it or a template list after it: `a::b::name<template>`.
#[derive(Clone, Debug)]
pub struct Path {
    pub modules: Box<[Ident]>,
    pub name: Ident,
    pub template: Box<[ExprId]>,
}

/// The type of a literal, and of each lane of a vector or a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    AbstractInt,
    AbstractFloat,
    Of(Scalar),
}

impl Lane {
    pub const BOOL: Lane = Lane::Of(Scalar::Bool);
    pub const I32: Lane = Lane::Of(Scalar::I32);
    pub const U32: Lane = Lane::Of(Scalar::U32);
    pub const F32: Lane = Lane::Of(Scalar::F32);

    /// The scalar that holds its values.
    #[inline]
    pub fn scalar(self) -> Scalar {
        match self {
            Lane::AbstractInt => Scalar::I64,
            Lane::AbstractFloat => Scalar::F64,
            Lane::Of(scalar) => scalar,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
    AddressOf,
    Dereference,
}

impl UnaryOp {
    pub fn spelling(self) -> &'static str {
        ["-", "!", "~", "&", "*"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    LogicalOr,
    LogicalAnd,
    Or,
    Xor,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Shl,
    Shr,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

impl BinaryOp {
    pub fn spelling(self) -> &'static str {
        ["||", "&&", "|", "^", "&", "==", "!=", "<", "<=", ">", ">=", "<<", ">>", "+", "-", "*", "/", "%"]
            [self as usize]
    }

    /// C's, from 1. WGSL agrees wherever it needs no parentheses.
    pub fn precedence(self) -> u8 {
        [1, 2, 3, 4, 5, 6, 6, 7, 7, 7, 7, 8, 8, 9, 9, 10, 10, 10][self as usize]
    }
}

impl std::fmt::Display for Lane {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Lane::AbstractInt => "abstract-int",
            Lane::AbstractFloat => "abstract-float",
            Lane::Of(scalar) => scalar.name(),
        })
    }
}
