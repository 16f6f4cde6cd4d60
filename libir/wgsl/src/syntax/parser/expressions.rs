//! Expressions, which are also types, and attributes.

use kiln_ir::{Diagnostic, Span};
use smallvec::SmallVec;

use super::{Parser, Result};
use crate::errors::{STRICT, SYNTAX};
use crate::syntax::lexer::{Token, Word};
use crate::syntax::number::{self, Flaw};
use crate::syntax::tree::*;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<ExprId> {
        self.nested(|parser| parser.chain(1))
    }

    /// An expression whose operators have at least the precedence `lowest`.
    fn chain(&mut self, lowest: u8) -> Result<ExprId> {
        let mut first = self.unary()?;
        while let Some(precedence) = self.operator().map(BinaryOp::precedence).filter(|&it| it >= lowest) {
            let mut links = SmallVec::<[_; 4]>::new();
            while let Some(op) = self.operator().filter(|op| op.precedence() == precedence) {
                self.take_first_mark();
                links.push((op, self.chain(precedence + 1)?));
            }
            let span = self.since(self.tree[first].span);
            self.check_parentheses(first, &links, span);
            first = self.add(ExprKind::Chain(first, links[..].into()), span);
        }
        Ok(first)
    }

    #[inline]
    fn operator(&self) -> Option<BinaryOp> {
        match self.peek() {
            Token::Binary(op) | Token::Step(op @ BinaryOp::Sub) => Some(op),
            _ => None,
        }
    }

    /// Takes an operator. In an expression `--` is two of them: `a--b` is `a - -b`.
    fn take_first_mark(&mut self) {
        let lexeme = &mut self.lexemes[self.position];
        match lexeme.token {
            Token::Step(op) => (lexeme.token, lexeme.start) = (Token::Binary(op), lexeme.start + 1),
            _ => self.advance(),
        }
    }

    /// WGSL gives most pairs of operators no precedence. wgpu takes them as C does.
    fn check_parentheses(&mut self, first: ExprId, links: &[(BinaryOp, ExprId)], span: Span) {
        use BinaryOp::*;
        let outer = links[0].0;
        let may_hold = |inner| match outer {
            Or | Xor | And | Shl | Shr => false,
            LogicalOr | LogicalAnd => !matches!(inner, LogicalAnd | Or | Xor | And),
            _ => !matches!(inner, Lt | Le | Gt | Ge),
        };
        let operands = std::iter::once(first).chain(links.iter().map(|&(_, operand)| operand));
        let mut inner = operands.filter_map(|operand| match &self.tree[operand].kind {
            ExprKind::Chain(_, links) => Some(links[0].0),
            _ => None,
        });
        let second = links.get(1).filter(|_| matches!(outer, Eq | Ne | Lt | Le | Gt | Ge | Shl | Shr));
        if let Some(other) = second.map(|&(op, _)| op).or_else(|| inner.find(|&op| !may_hold(op))) {
            let message = format!("`{}` beside `{}` needs parentheses", outer.spelling(), other.spelling());
            self.tree.leniencies.push(Diagnostic::error(STRICT, message).at(span));
        }
    }

    pub(super) fn unary(&mut self) -> Result<ExprId> {
        let op = match self.peek() {
            Token::Binary(BinaryOp::Sub) | Token::Step(BinaryOp::Sub) => UnaryOp::Negate,
            Token::Bang => UnaryOp::Not,
            Token::Tilde => UnaryOp::Complement,
            Token::Binary(BinaryOp::And) => UnaryOp::AddressOf,
            Token::Binary(BinaryOp::Mul) => UnaryOp::Dereference,
            _ => return self.postfix(),
        };
        let start = self.span();
        self.take_first_mark();
        let operand = self.nested(Self::unary)?;
        Ok(self.add(ExprKind::Unary(op, operand), self.since(start)))
    }

    fn postfix(&mut self) -> Result<ExprId> {
        let (start, depth) = (self.span(), self.depth);
        let mut base = self.primary()?;
        loop {
            let kind = if self.eat(Token::Dot) {
                ExprKind::Member(base, self.ident("a member's name")?)
            } else if self.eat(Token::OpenBracket) {
                let index = self.expression()?;
                self.expect(Token::CloseBracket, "`]`")?;
                ExprKind::Index(base, index)
            } else {
                self.depth = depth;
                return Ok(base);
            };
            self.descend()?;
            base = self.add(kind, self.since(start));
        }
    }

    fn primary(&mut self) -> Result<ExprId> {
        let (start, spelling) = (self.span(), self.spelling());
        let kind = match self.peek() {
            Token::Word => {
                let name = self.path("a name")?;
                if self.peek() != Token::OpenParen {
                    return Ok(name);
                }
                let args = self.arguments()?;
                return Ok(self.add(ExprKind::Call(name, args), self.since(start)));
            }
            Token::OpenParen => {
                self.advance();
                let inner = self.expression()?;
                self.expect(Token::CloseParen, "`)`")?;
                return Ok(self.add(ExprKind::Parenthesized(inner), self.since(start)));
            }
            Token::Keyword(word @ (Word::True | Word::False)) => {
                ExprKind::Literal(Lane::BOOL, (word == Word::True).into())
            }
            Token::Number => match number::parse(spelling) {
                Ok((lane, bits)) => ExprKind::Literal(lane, bits),
                Err(flaw) => return Err(self.fail(describe(flaw, spelling).at(start))),
            },
            Token::Text => match kiln_syntax::unescape(spelling) {
                Ok(text) => ExprKind::Text(text.into()),
                Err(error) => return Err(self.fail(error.at(start))),
            },
            _ => return Err(self.unexpected("an expression")),
        };
        self.advance();
        Ok(self.add(kind, start))
    }

    /// `name`, `name<template>` or `module::name`.
    pub(super) fn path(&mut self, wanted: &str) -> Result<ExprId> {
        let mut name = self.ident(wanted)?;
        let start = name.span;
        if !matches!(self.peek(), Token::PathSeparator | Token::OpenTemplate) {
            return Ok(self.add(ExprKind::Name(name.symbol), start));
        }
        let mut modules = Vec::new();
        while self.eat(Token::PathSeparator) {
            self.tree.is_wesl = true;
            let next = self.segment(Some(name))?;
            modules.push(std::mem::replace(&mut name, next));
        }
        let path = Path { modules: modules.into(), name, template: self.template()? };
        Ok(self.add(ExprKind::Path(Box::new(path)), self.since(start)))
    }

    /// A word of a path, after `before`. A file may have one of WGSL's keywords as its name, but none of WESL's.
    pub(super) fn segment(&mut self, before: Option<Ident>) -> Result<Ident> {
        let before = before.map(|word| self.tree[word.symbol].as_str());
        let goes_on = self.peek_second() == Token::PathSeparator;
        let problem = match (self.peek(), self.spelling()) {
            (_, "package" | "self" | "super") if goes_on && before.is_none() => None,
            (_, "super") if goes_on && before == Some("super") => None,
            (_, word @ ("package" | "self" | "super")) => {
                Some(format!("`{word}` stands at the start of a path, before `::`"))
            }
            (_, word @ ("as" | "import")) => Some(format!("`{word}` is a keyword, so no path can hold it")),
            (Token::Word | Token::Keyword(_), _) => None,
            _ => return Err(self.unexpected("the name of a module or an item")),
        };
        match problem {
            Some(message) => Err(self.fail(Diagnostic::error(SYNTAX, message).at(self.span()))),
            None => Ok(self.take_ident()),
        }
    }

    /// A template list, if one is next.
    pub(super) fn template(&mut self) -> Result<Box<[ExprId]>> {
        if !self.eat(Token::OpenTemplate) {
            return Ok(Box::default());
        }
        if self.peek() == Token::CloseTemplate {
            return Err(self.fail(Diagnostic::error(SYNTAX, "this template list is empty").at(self.span())));
        }
        Ok(self.list(Token::CloseTemplate, "`,` or `>`", Self::expression)?[..].into())
    }

    pub(super) fn arguments(&mut self) -> Result<Box<[ExprId]>> {
        self.expect(Token::OpenParen, "`(`")?;
        Ok(self.list(Token::CloseParen, "`,` or `)`", Self::expression)?[..].into())
    }

    #[inline]
    pub(super) fn attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::new();
        while self.peek() == Token::At {
            attributes.push(self.attribute()?);
        }
        Ok(attributes)
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let start = self.span();
        self.advance();
        if !matches!(self.peek(), Token::Word | Token::Keyword(_)) {
            return Err(self.unexpected("the name of an attribute"));
        }
        let spelling = self.spelling();
        self.tree.is_wesl |= matches!(spelling, "if" | "elif" | "else");
        let name = self.take_ident();
        // After `@else`, a parenthesis starts the statement.
        let has_args = self.peek() == Token::OpenParen && spelling != "else";
        let args = if has_args { Some(self.arguments()?) } else { None };
        if matches!(spelling, "if" | "elif") {
            self.tree.conditions.extend(args.iter().flatten());
        }
        Ok(Attribute { name, args, span: self.since(start) })
    }

    #[inline]
    fn add(&mut self, kind: ExprKind, span: Span) -> ExprId {
        self.tree.exprs.push(Expr { kind, span })
    }
}

fn describe(flaw: Flaw, number: &str) -> Diagnostic {
    let error = |message: String| Diagnostic::error(SYNTAX, message);
    match flaw {
        Flaw::Malformed => {
            error(format!("`{number}` is no number")).note("the suffixes are `i`, `u`, `f` and `h`")
        }
        Flaw::LeadingZero => {
            error(format!("`{number}` starts with a zero")).note("WGSL has no octal numbers")
        }
        Flaw::TooLarge(lane) => error(format!("`{number}` is too large for {lane}")),
        Flaw::Inexact(lane) => error(format!("{lane} cannot hold `{number}` exactly")),
    }
}
