//! Changes every span of a tree.

use kiln_ir::Span;

use crate::{
    Arm, Attribute, Expr, Field, Function, Ident, Item, ItemKind, ModuleDecl, Selection, Sequence, Stmt,
    SyntaxTree,
};

impl SyntaxTree {
    /// Puts a space in the place of each character of the source, so that lines and columns stay as they are.
    pub fn strip(&mut self) {
        let original = std::mem::take(&mut self.sources);
        // Spans count bytes, and a space may be shorter than the character that it replaces.
        let starts: Vec<Vec<usize>> = original
            .iter()
            .map(|source| source.text.char_indices().map(|(start, _)| start).collect())
            .collect();
        self.module.change_spans(&|span| {
            let Some(starts) = span.source.checked_sub(1).and_then(|file| starts.get(file as usize)) else {
                return;
            };
            let characters_before =
                |offset: u32| starts.partition_point(|&start| start < offset as usize) as u32;
            (span.start, span.end) = (characters_before(span.start), characters_before(span.end));
        });
        for source in original.iter() {
            let blank: String = source.text.chars().map(|c| if c == '\n' { c } else { ' ' }).collect();
            self.sources.add(&source.path, &blank);
        }
    }
}

impl ModuleDecl {
    /// Calls `change` on each span in the module, such as to give it another file.
    pub fn change_spans(&mut self, change: &impl Fn(&mut Span)) {
        self.visit(change);
    }
}

trait Node {
    fn visit(&mut self, change: &impl Fn(&mut Span));
}

/// Implements [`Node`] by a `match` whose arms each list the parts that have spans.
macro_rules! nodes {
    ($($ty:ty { $($pattern:pat => [$($part:ident),*],)* })*) => {$(
        impl Node for $ty {
            fn visit(&mut self, change: &impl Fn(&mut Span)) {
                match self {
                    $($pattern => { $($part.visit(change);)* })*
                }
            }
        }
    )*};
}

nodes! {
    ModuleDecl { ModuleDecl { attributes, name, items, span } => [attributes, name, items, span], }
    Ident { Ident(_, span) => [span], }
    Attribute { Attribute(_, args, span) => [args, span], }
    Item { Item { attributes, kind } => [attributes, kind], }
    ItemKind {
        ItemKind::ImportModule(path, rename) => [path, rename],
        ItemKind::Import(selections, path) => [selections, path],
        ItemKind::Statement(statement) => [statement],
        ItemKind::Option(name, ty, default) => [name, ty, default],
        ItemKind::Alias(name, ty) | ItemKind::Pipe(name, ty) => [name, ty],
        ItemKind::Struct(name, fields) => [name, fields],
        ItemKind::Enum(name, ty, variants) => [name, ty, variants],
        ItemKind::External(name, fields) | ItemKind::WorkgroupShared(name, fields) => [name, fields],
        ItemKind::Function(function) => [function],
        ItemKind::Module(module) => [module],
    }
    Selection {
        Selection::Name(name, rename) => [name, rename],
        Selection::Rest => [],
    }
    Field { Field { attributes, mode: _, name, ty } => [attributes, name, ty], }
    (Ident, Option<Expr>) { (name, value) => [name, value], }
    Function {
        Function { name, generics, params, result, body, end } => [name, generics, params, result, body, end],
    }
    Stmt {
        Stmt::Block(statements, span) => [statements, span],
        Stmt::Let(name, ty, value) => [name, ty, value],
        Stmt::Const(name, ty, value) => [name, ty, value],
        Stmt::If(condition, then, otherwise, span) | Stmt::ConstIf(condition, then, otherwise, span) => [
            condition, then, otherwise, span
        ],
        Stmt::While(attributes, condition, body, span) => [attributes, condition, body, span],
        Stmt::For(attributes, name, sequence, body, span) => [attributes, name, sequence, body, span],
        Stmt::Match(selector, arms, span) => [selector, arms, span],
        Stmt::Jump(_, span) => [span],
        Stmt::Return(value, span) => [value, span],
        Stmt::Assign(target, _, value) => [target, value],
        Stmt::Evaluate(expr) => [expr],
    }
    Sequence {
        Sequence::Range(start, bound, step) => [start, bound, step],
        Sequence::Elements(array) => [array],
    }
    Arm { Arm(constants, body, span) => [constants, body, span], }
    Expr {
        Expr::Bool(_, span) | Expr::Int(_, span) | Expr::Float(_, span) => [span],
        Expr::Text(_, span) | Expr::Name(_, span) => [span],
        Expr::Suffixed(operand, _, span) | Expr::Unary(_, operand, span) | Expr::Passed(_, operand, span) => [
            operand, span
        ],
        Expr::Binary(_, left, right, span) => [left, right, span],
        Expr::Member(base, name, span) => [base, name, span],
        Expr::Index(base, list, span) | Expr::Call(base, list, span) => [base, list, span],
        Expr::ConstSelect(operands, span) => [operands, span],
    }
}

impl Node for Span {
    fn visit(&mut self, change: &impl Fn(&mut Span)) {
        change(self);
    }
}

impl<T: Node> Node for Box<T> {
    fn visit(&mut self, change: &impl Fn(&mut Span)) {
        T::visit(self, change);
    }
}

impl<T: Node> Node for Option<T> {
    fn visit(&mut self, change: &impl Fn(&mut Span)) {
        self.as_mut_slice().visit(change);
    }
}

impl<T: Node> Node for Vec<T> {
    fn visit(&mut self, change: &impl Fn(&mut Span)) {
        self.as_mut_slice().visit(change);
    }
}

impl<T: Node, const N: usize> Node for [T; N] {
    fn visit(&mut self, change: &impl Fn(&mut Span)) {
        self.as_mut_slice().visit(change);
    }
}

impl<T: Node> Node for [T] {
    fn visit(&mut self, change: &impl Fn(&mut Span)) {
        for node in self {
            node.visit(change);
        }
    }
}
