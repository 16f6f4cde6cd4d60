//! Statements.

use kiln_ir::Diagnostic;

use super::{Parser, Result};
use crate::errors::SYNTAX;
use crate::syntax::lexer::{Token, Word};
use crate::syntax::tree::*;

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Result<Block> {
        let attributes = self.attributes()?;
        let start = self.span();
        self.expect(Token::OpenBrace, "`{`")?;
        let statements = self.nested(|parser| {
            let mut statements = Vec::new();
            while !parser.eat(Token::CloseBrace) {
                if matches!(parser.peek(), Token::End | Token::Keyword(Word::Fn | Word::Struct)) {
                    parser.fail(Diagnostic::error(SYNTAX, "this `{` is never closed").at(start));
                    break;
                }
                statements.push(parser.statement_or_error());
            }
            Ok(statements)
        })?;
        Ok(Block { attributes, statements, span: self.since(start) })
    }

    fn statement_or_error(&mut self) -> Statement {
        let (first, start, depth) = (self.position, self.span(), self.depth);
        let outer = self.declared.take();
        let statement = self.statement().unwrap_or_else(|_| {
            self.depth = depth;
            self.recover(first);
            let kind = StatementKind::Error(self.declared.map(|name| (name, self.new_local())));
            Statement { attributes: Attributes::new(), kind, span: self.since(start) }
        });
        self.declared = outer;
        statement
    }

    fn statement(&mut self) -> Result<Statement> {
        let attributes = self.attributes()?;
        let start = self.span();
        let (kind, span) = match self.compound()? {
            Some(kind) => (kind, self.since(start)),
            None => {
                let kind = self.simple()?;
                let span = self.since(start);
                self.semicolon()?;
                (kind, span)
            }
        };
        Ok(Statement { attributes, kind, span })
    }

    /// A statement that ends with a brace, if one is next.
    fn compound(&mut self) -> Result<Option<StatementKind>> {
        let word = match self.peek() {
            Token::OpenBrace => return Ok(Some(StatementKind::Block(Box::new(self.block()?)))),
            Token::Keyword(
                word @ (Word::If | Word::Switch | Word::Loop | Word::Continuing | Word::For | Word::While),
            ) => word,
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(match word {
            Word::If => self.branch()?,
            Word::Switch => self.switch()?,
            Word::Loop => StatementKind::Loop(Box::new(self.block()?)),
            Word::Continuing => StatementKind::Continuing(Box::new(self.block()?)),
            Word::For => self.for_loop()?,
            _ => StatementKind::While(self.expression()?, Box::new(self.block()?)),
        }))
    }

    /// A statement that ends with a semicolon, up to that.
    fn simple(&mut self) -> Result<StatementKind> {
        let word = match self.peek() {
            Token::Semicolon => return Ok(StatementKind::Empty),
            Token::Keyword(
                word @ (Word::Break | Word::Continue | Word::Discard | Word::Return | Word::ConstAssert),
            ) => word,
            _ => return self.declaration_or_update(),
        };
        self.advance();
        Ok(match word {
            Word::Break if self.eat(Token::Keyword(Word::If)) => StatementKind::BreakIf(self.expression()?),
            Word::Break => StatementKind::Break,
            Word::Continue => StatementKind::Continue,
            Word::Discard => StatementKind::Discard,
            Word::Return if matches!(self.peek(), Token::Semicolon | Token::CloseBrace) => {
                StatementKind::Return(None)
            }
            Word::Return => StatementKind::Return(Some(self.expression()?)),
            _ => StatementKind::ConstAssert(self.expression()?),
        })
    }

    fn declaration_or_update(&mut self) -> Result<StatementKind> {
        match self.peek() {
            Token::Keyword(Word::Var | Word::Let | Word::Const | Word::Override) => {
                Ok(StatementKind::Variable(Box::new(self.variable()?)))
            }
            _ => self.update(),
        }
    }

    /// An assignment or a call.
    fn update(&mut self) -> Result<StatementKind> {
        match self.peek() {
            Token::Underscore => {
                self.advance();
                self.expect(Token::Assign(None), "`=`")?;
                return Ok(StatementKind::Phony(self.expression()?));
            }
            Token::Word | Token::OpenParen | Token::Binary(BinaryOp::Mul | BinaryOp::And) => {}
            _ => return Err(self.unexpected("a statement")),
        }
        let target = self.unary()?;
        match self.peek() {
            Token::Assign(op) => {
                self.advance();
                Ok(StatementKind::Assign { target, op, value: self.expression()? })
            }
            Token::Step(op) => {
                self.advance();
                Ok(StatementKind::Step { target, op })
            }
            _ if matches!(self.tree[target].kind, ExprKind::Call(..)) => Ok(StatementKind::Call(target)),
            Token::Word if let Some(ty) = self.tree.as_word(target) => {
                let (name, span) = (self.spelling(), self.tree[target].span.to(self.span()));
                let error = Diagnostic::error(SYNTAX, "a declaration starts with `var`, `let` or `const`");
                let error = error.at(span).help(format!("write `var {name}: {ty}`"));
                self.new_name()?;
                Err(self.fail(error))
            }
            _ => Err(self.unexpected("an assignment or a call")),
        }
    }

    fn branch(&mut self) -> Result<StatementKind> {
        let (condition, then) = (self.expression()?, self.block()?);
        let mut otherwise = None;
        if self.eat(Token::Keyword(Word::Else)) {
            let start = self.span();
            let (attributes, kind) = if self.eat(Token::Keyword(Word::If)) {
                (Attributes::new(), self.nested(Self::branch)?)
            } else {
                let mut block = self.block()?;
                (std::mem::take(&mut block.attributes), StatementKind::Block(Box::new(block)))
            };
            otherwise = Some(Statement { attributes, kind, span: self.since(start) });
        }
        Ok(StatementKind::If(Box::new(If { condition, then, otherwise })))
    }

    fn switch(&mut self) -> Result<StatementKind> {
        let (selector, attributes) = (self.expression()?, self.attributes()?);
        self.expect(Token::OpenBrace, "`{`")?;
        let mut clauses = Vec::new();
        while !self.eat(Token::CloseBrace) {
            clauses.push(self.clause()?);
        }
        Ok(StatementKind::Switch(Box::new(Switch { selector, attributes, clauses })))
    }

    fn clause(&mut self) -> Result<Clause> {
        let attributes = self.attributes()?;
        let mut selectors = Vec::new();
        if self.peek() == Token::Keyword(Word::Default) {
            selectors.push(self.selector()?);
        } else {
            self.expect(Token::Keyword(Word::Case), "`case` or `default`")?;
            selectors.push(self.selector()?);
            while self.eat(Token::Comma)
                && !matches!(self.peek(), Token::Colon | Token::OpenBrace | Token::At)
            {
                selectors.push(self.selector()?);
            }
        }
        self.eat(Token::Colon);
        Ok(Clause { attributes, selectors, body: self.block()? })
    }

    fn selector(&mut self) -> Result<Selector> {
        let span = self.span();
        if self.eat(Token::Keyword(Word::Default)) {
            return Ok(Selector::Default(span));
        }
        self.expression().map(Selector::Value)
    }

    fn for_loop(&mut self) -> Result<StatementKind> {
        self.expect(Token::OpenParen, "`(`")?;
        let init = self.header_part(Token::Semicolon, Self::declaration_or_update);
        // The name is the loop's own, even if the loop does not parse.
        self.declared = None;
        let init = init?;
        self.expect(Token::Semicolon, "`;`")?;
        let condition = if self.peek() == Token::Semicolon { None } else { Some(self.expression()?) };
        self.expect(Token::Semicolon, "`;`")?;
        let update = self.header_part(Token::CloseParen, Self::update)?;
        self.expect(Token::CloseParen, "`)`")?;
        Ok(StatementKind::For(Box::new(For { init, condition, update, body: self.block()? })))
    }

    /// The statement in the header of a `for` that comes before `end`, if there is one.
    fn header_part(
        &mut self,
        end: Token,
        parse: fn(&mut Self) -> Result<StatementKind>,
    ) -> Result<Option<Statement>> {
        if self.peek() == end {
            return Ok(None);
        }
        let start = self.span();
        let kind = parse(self)?;
        Ok(Some(Statement { attributes: Attributes::new(), kind, span: self.since(start) }))
    }
}
