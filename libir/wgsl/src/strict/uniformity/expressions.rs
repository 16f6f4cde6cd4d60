//! The rules for expressions. Each takes `cf`, the node of the control flow that it runs in, and its result
//! depends on that.
//!
//! A `let` keeps the [`View`] of its pointer, with the indices as they were then. That has the effect of the
//! standard's pointer desugaring, without copying an expression to each use.

use kiln_ir::{Space, Span};

use super::Walk;
use super::failures::{Note, Reason};
use super::graph::Node;
use super::variables::VariableId;
use crate::lower::Entity;
use crate::program::Meaning;
use crate::syntax::{BinaryOp, ExprId, ExprKind, UnaryOp};
use crate::types::Ty;

/// An expression before the load rule.
#[derive(Clone, Copy)]
pub enum Term<'a> {
    Value(Node),
    Reference(View<'a>),
    Pointer(View<'a>),
}

/// A memory view.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The root identifier.
    pub root: &'a str,
    pub memory: Memory,
    /// Whether invocations agree on which part of the root it is.
    pub address: Node,
    /// It is all of the root, so an assignment leaves nothing of the old value.
    pub is_full: bool,
}

#[derive(Clone, Copy)]
pub enum Memory {
    /// A variable, or what a `function` pointer parameter points at, with its store type.
    Function(VariableId, Ty),
    Module(Space),
}

impl Term<'_> {
    /// The function-scope variable that it is a view of.
    pub fn variable(&self) -> Option<VariableId> {
        match self {
            Term::Reference(view) | Term::Pointer(view)
                if let Memory::Function(variable, _) = view.memory =>
            {
                Some(variable)
            }
            _ => None,
        }
    }

    /// The node of a value, or of a view's address.
    pub fn node(self) -> Node {
        match self {
            Term::Value(node) => node,
            Term::Reference(view) | Term::Pointer(view) => view.address,
        }
    }
}

impl<'a> Walk<'a, '_> {
    pub(super) fn value(&mut self, cf: Node, expr: ExprId) -> Node {
        self.loaded(cf, expr).node()
    }

    /// Applies the load rule, so it gives a value or a pointer.
    pub(super) fn loaded(&mut self, cf: Node, expr: ExprId) -> Term<'a> {
        match self.term(cf, expr) {
            Term::Reference(view) => Term::Value(self.load(view, self.body.tree[expr].span)),
            term => term,
        }
    }

    /// As in Chrome, a load through a pointer parameter depends on its address. The standard leaves that out.
    pub(super) fn load(&mut self, view: View<'a>, span: Span) -> Node {
        match view.memory {
            Memory::Function(variable, _) => self.graph.union(view.address, self.variables.get(variable)),
            Memory::Module(space) if space.is_writable() => {
                self.graph.non_uniform(Note::new(span, Reason::Load(view.root, space)))
            }
            Memory::Module(_) => view.address,
        }
    }

    /// `value` includes what is kept of the old one.
    pub(super) fn store(&mut self, view: View<'a>, value: Node, span: Span) {
        if let Memory::Function(variable, _) = view.memory {
            let value = self.graph.union(value, view.address);
            self.variables
                .set(variable, self.graph.noted(value, Note::new(span, Reason::Assignment(view.root))));
        }
    }

    pub(super) fn term(&mut self, cf: Node, expr: ExprId) -> Term<'a> {
        let tree = self.body.tree;
        match tree[expr].kind {
            ExprKind::Literal(..) | ExprKind::Text(_) => Term::Value(cf),
            ExprKind::Name(_) | ExprKind::Path(_) => self.identifier(cf, expr),
            ExprKind::Parenthesized(inner) => self.term(cf, inner),
            ExprKind::Call(callee, ref args) => self.call(cf, callee, args),
            ExprKind::Unary(UnaryOp::AddressOf | UnaryOp::Dereference, operand) => {
                match self.term(cf, operand) {
                    Term::Reference(view) => Term::Pointer(view),
                    Term::Pointer(view) => Term::Reference(view),
                    value => value,
                }
            }
            ExprKind::Unary(_, operand) => Term::Value(self.value(cf, operand)),
            ExprKind::Chain(first, ref rest) => Term::Value(match rest[..] {
                [(BinaryOp::LogicalAnd | BinaryOp::LogicalOr, _), ..] => self.short_circuit(cf, first, rest),
                _ => self.operators(cf, first, rest),
            }),
            ExprKind::Index(base, index) => {
                let index = self.value(cf, index);
                let base = self.term(cf, base);
                part(self.depending_on(base, index), None)
            }
            ExprKind::Member(base, member) => part(self.term(cf, base), Some(&tree[member.symbol])),
        }
    }

    fn identifier(&mut self, cf: Node, expr: ExprId) -> Term<'a> {
        match self.body.meanings[expr] {
            Meaning::Local(local) if let Some(&term) = self.locals.get(&local) => self.depending_on(term, cf),
            Meaning::Decl(decl) if let Some(Entity::Variable(variable)) = self.body.tables.decls[decl] => {
                let (root, memory) = (self.body.program.name(decl), Memory::Module(variable.space));
                Term::Reference(View { root, memory, address: cf, is_full: true })
            }
            _ => Term::Value(cf),
        }
    }

    fn operators(&mut self, cf: Node, first: ExprId, rest: &[(BinaryOp, ExprId)]) -> Node {
        let mut result = self.value(cf, first);
        for &(_, operand) in rest {
            let operand = self.value(cf, operand);
            result = self.graph.union(result, operand);
        }
        result
    }

    /// Each operand is the condition of the next. What one writes through a pointer may or may not be written.
    fn short_circuit(&mut self, mut cf: Node, first: ExprId, rest: &[(BinaryOp, ExprId)]) -> Node {
        let (mut result, mut last) = (self.value(cf, first), first);
        let mut join = self.variables.open();
        for &(_, operand) in rest {
            self.variables.arrive(&mut join, &mut self.graph);
            cf = self.graph.condition(cf, result, self.body.tree[last].span);
            (result, last) = (self.value(cf, operand), operand);
        }
        self.variables.arrive(&mut join, &mut self.graph);
        self.variables.close(join, &mut self.graph);
        result
    }

    fn depending_on(&mut self, term: Term<'a>, other: Node) -> Term<'a> {
        let node = self.graph.union(term.node(), other);
        match term {
            Term::Value(_) => Term::Value(node),
            Term::Reference(view) => Term::Reference(View { address: node, ..view }),
            Term::Pointer(view) => Term::Pointer(View { address: node, ..view }),
        }
    }
}

/// An element of `base`, or with `name` a member or a swizzle. A pointer stands for its place.
fn part<'a>(base: Term<'a>, name: Option<&str>) -> Term<'a> {
    let (Term::Reference(view) | Term::Pointer(view)) = base else { return base };
    // A swizzle that is assigned to names no lane twice, so one that is as long as its vector is all of it.
    let is_full = match (view.memory, name) {
        (Memory::Function(_, Ty::Lanes(_, lanes)), Some(name)) => {
            view.is_full && name.len() == usize::from(lanes)
        }
        _ => false,
    };
    Term::Reference(View { is_full, ..view })
}
