//! The syntax tree, which is also its own wire format.
//!
//! Frequent nodes are tuples, which keeps both encodings short. A span always comes last and may be left
//! out, so that a node can be added by hand.

use kiln_ir::{Name, Scalar, Sources, Span};
use serde::{Deserialize, Serialize};

/// One parsed NZSL file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyntaxTree {
    pub module: ModuleDecl,
    #[serde(default)]
    pub sources: Sources,
}

/// A file's module, or an inline one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModuleDecl {
    pub attributes: Vec<Attribute>,
    /// With its dots.
    #[serde(default)]
    pub name: Option<Ident>,
    pub items: Vec<Item>,
    /// The keyword `module`.
    #[serde(default)]
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ident(pub Name, #[serde(default)] pub Span);

/// A name and its arguments. [`check_attributes`](crate::check_attributes) knows their forms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute(pub Name, #[serde(default)] pub Vec<Expr>, #[serde(default)] pub Span);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attribute>,
    pub kind: ItemKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ItemKind {
    /// `import P.Q as R;`
    ImportModule(Ident, Option<Ident>),
    /// `import A, B as C, * from P.Q;`
    Import(Vec<Selection>, Ident),
    /// A `const` or a `const if`.
    Statement(Stmt),
    /// The name, the type and the default.
    Option(Ident, Expr, Option<Expr>),
    Alias(Ident, Expr),
    Struct(Ident, Vec<Field>),
    /// The name, the integer type, and the variants with their values.
    Enum(Ident, Option<Expr>, Vec<(Ident, Option<Expr>)>),
    External(Option<Ident>, Vec<Field>),
    WorkgroupShared(Option<Ident>, Vec<Field>),
    /// The name and the element type.
    Pipe(Ident, Expr),
    Function(Box<Function>),
    Module(ModuleDecl),
}

/// What an import takes from a module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Selection {
    /// An export, and the name that it gets here.
    Name(Ident, Option<Ident>),
    /// `*`.
    Rest,
}

/// A struct's field, a block's variable or a function's parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<Attribute>,
    /// Parameters only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    pub name: Ident,
    pub ty: Expr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub name: Ident,
    /// A parameter with a type is a constant of that type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generics: Vec<(Ident, Option<Expr>)>,
    #[serde(default)]
    pub params: Vec<Field>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Expr>,
    /// `None` for an `extern fn`.
    pub body: Option<Vec<Stmt>>,
    /// The closing brace.
    #[serde(default)]
    pub end: Span,
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    In,
    Out,
    InOut,
    Ref,
}

/// The span of a statement that starts with a keyword is that keyword's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stmt {
    Block(Vec<Stmt>, #[serde(default)] Span),
    /// The name, the type and the value.
    Let(Ident, Option<Expr>, Option<Expr>),
    Const(Ident, Option<Expr>, Expr),
    If(Expr, Box<Stmt>, Option<Box<Stmt>>, #[serde(default)] Span),
    ConstIf(Expr, Box<Stmt>, Option<Box<Stmt>>, #[serde(default)] Span),
    While(Vec<Attribute>, Expr, Box<Stmt>, #[serde(default)] Span),
    For(Vec<Attribute>, Ident, Box<Sequence>, Box<Stmt>, #[serde(default)] Span),
    Match(Expr, Vec<Arm>, #[serde(default)] Span),
    Jump(Jump, #[serde(default)] Span),
    Return(Option<Expr>, #[serde(default)] Span),
    /// The target, the operator before `=`, and the value.
    Assign(Expr, Option<BinaryOp>, Expr),
    Evaluate(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Jump {
    Break,
    Continue,
    Discard,
}

/// What a `for` loop runs over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sequence {
    /// The start, the bound and the step.
    Range(Expr, Expr, Option<Expr>),
    Elements(Expr),
}

/// The constants that choose an arm of a `match`, none for `_`, and what it runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arm(pub Vec<Expr>, pub Stmt, #[serde(default)] pub Span);

/// A value or a type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expr {
    Bool(bool, #[serde(default)] Span),
    Int(u64, #[serde(default)] Span),
    Float(f64, #[serde(default)] Span),
    /// A number with a suffix.
    Suffixed(Box<Expr>, Scalar, #[serde(default)] Span),
    Text(String, #[serde(default)] Span),
    Name(Name, #[serde(default)] Span),
    Unary(UnaryOp, Box<Expr>, #[serde(default)] Span),
    Binary(BinaryOp, Box<Expr>, Box<Expr>, #[serde(default)] Span),
    Member(Box<Expr>, Ident, #[serde(default)] Span),
    Index(Box<Expr>, Vec<Expr>, #[serde(default)] Span),
    Call(Box<Expr>, Vec<Expr>, #[serde(default)] Span),
    /// An argument with its mode.
    Passed(Mode, Box<Expr>, #[serde(default)] Span),
    ConstSelect(Box<[Expr; 3]>, #[serde(default)] Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Mod,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    AndAlso,
    OrElse,
}

impl Attribute {
    /// The attribute of this name, if the list has one.
    #[inline]
    pub fn find<'a>(list: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
        list.iter().find(|attribute| attribute.0 == name)
    }

    /// The first argument, if it is a bare word.
    pub fn word(&self) -> Option<&str> {
        self.1.first()?.word()
    }

    /// The first argument, if it is a string.
    pub fn text(&self) -> Option<&str> {
        if let Expr::Text(text, _) = self.1.first()? { Some(text) } else { None }
    }
}

impl Mode {
    pub fn keyword(self) -> &'static str {
        ["in", "out", "inout", "ref"][self as usize]
    }
}

impl Stmt {
    pub fn span(&self) -> Span {
        match self {
            Stmt::Let(name, ..) | Stmt::Const(name, ..) => name.1,
            Stmt::Assign(target, _, value) => target.span().to(value.span()),
            Stmt::Evaluate(expr) => expr.span(),
            Stmt::Block(.., span)
            | Stmt::If(.., span)
            | Stmt::ConstIf(.., span)
            | Stmt::While(.., span)
            | Stmt::For(.., span)
            | Stmt::Match(.., span)
            | Stmt::Jump(.., span)
            | Stmt::Return(.., span) => *span,
        }
    }
}

impl Expr {
    #[inline]
    pub fn span(&self) -> Span {
        use Expr::*;
        match self {
            Bool(.., span) | Int(.., span) | Float(.., span) | Suffixed(.., span) | Text(.., span) => *span,
            Name(.., span) | Unary(.., span) | Binary(.., span) | Member(.., span) | Index(.., span) => *span,
            Call(.., span) | Passed(.., span) | ConstSelect(.., span) => *span,
        }
    }

    #[inline]
    pub fn word(&self) -> Option<&str> {
        if let Expr::Name(name, _) = self { Some(name) } else { None }
    }

    /// The expressions that this one is made of, in the order of the text.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        let (first, rest): (Option<&Expr>, &[Expr]) = match self {
            Expr::Bool(..) | Expr::Int(..) | Expr::Float(..) | Expr::Text(..) | Expr::Name(..) => (None, &[]),
            Expr::Suffixed(only, ..) | Expr::Member(only, ..) => (Some(only), &[]),
            Expr::Unary(_, only, _) | Expr::Passed(_, only, _) => (Some(only), &[]),
            Expr::Binary(_, left, right, _) => (Some(left), std::slice::from_ref(right)),
            Expr::Index(base, list, _) | Expr::Call(base, list, _) => (Some(base), list),
            Expr::ConstSelect(all, _) => (None, &all[..]),
        };
        first.into_iter().chain(rest)
    }
}

impl UnaryOp {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "!", "~"][self as usize]
    }
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "==", "!=", "<", "<=", ">", ">=", "&&", "||"]
            [self as usize]
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }
}
