//! Statements.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Span};

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{Arm, BinaryOp, Dialect, Expr, Jump, Sequence, Site, Stmt};

impl Parser<'_> {
    /// Statements in braces.
    pub(super) fn block(&mut self) -> Parsed<Vec<Stmt>> {
        let open = self.expect(Token::OpenBrace, "`{`")?;
        let level = self.braces;
        let mut statements = Vec::new();
        while !self.eat(Token::CloseBrace) {
            if matches!(self.token, Token::End | Token::Fn | Token::Struct | Token::External) {
                self.start = self.span.start as usize;
                let reported = self.errors.len();
                let failed = self.expected("a statement or `}`");
                if self.errors.len() > reported {
                    let noted =
                        self.errors.pop().map(|error| error.note_at(open, "this block is still open"));
                    self.errors.extend(noted);
                }
                return Err(failed);
            }
            match self.nested(Self::statement) {
                Ok(statement) => statements.push(statement),
                Err(_) => self.skip_statement(level),
            }
        }
        Ok(statements)
    }

    /// `const` and `const if`, which are also items.
    pub(super) fn constant(&mut self) -> Parsed<Stmt> {
        self.advance();
        if self.token == Token::If {
            return self.branch(true);
        }
        let name = self.name()?;
        let ty = self.after(Token::Colon, Self::expression)?;
        self.expect(Token::Equals, "`=` and the constant's value")?;
        let value = self.expression()?;
        self.semicolon()?;
        Ok(Stmt::Const(name, ty, value))
    }

    fn statement(&mut self) -> Parsed<Stmt> {
        let attributes = self.leading_attributes()?;
        let is_loop = matches!(self.token, Token::While | Token::For);
        self.check(&attributes, if is_loop { Site::Loop } else { Site::Statement });
        let span = self.span;
        let simple = match self.token {
            Token::OpenBrace => return Ok(Stmt::Block(self.block()?, span)),
            Token::Const => return self.constant(),
            Token::If => return self.branch(false),
            Token::While => {
                let condition = self.condition()?;
                return Ok(Stmt::While(attributes, condition, self.body()?, span));
            }
            Token::For => {
                self.advance();
                let variable = self.name()?;
                self.expect(Token::In, "`in`")?;
                let sequence = Box::new(self.sequence()?);
                return Ok(Stmt::For(attributes, variable, sequence, self.body()?, span));
            }
            Token::Let => self.variable()?,
            Token::Break => Stmt::Jump(Jump::Break, self.advance()),
            Token::Continue => Stmt::Jump(Jump::Continue, self.advance()),
            Token::Discard => Stmt::Jump(Jump::Discard, self.advance()),
            Token::Return => {
                self.advance();
                Stmt::Return((self.token != Token::Semicolon).then(|| self.expression()).transpose()?, span)
            }
            Token::Name => match self.expression()? {
                // `match (x)` reads as a call until its brace shows that it is none.
                Expr::Call(callee, mut args, _)
                    if self.token == Token::OpenBrace
                        && callee.word() == Some("match")
                        && args.len() == 1 =>
                {
                    return self.arms(args.remove(0), span);
                }
                expr => self.assignment(expr)?,
            },
            _ => return Err(self.expected("a statement")),
        };
        self.semicolon()?;
        Ok(simple)
    }

    /// What a branch or a loop runs. Its braces are no further level of nesting.
    fn body(&mut self) -> Parsed<Box<Stmt>> {
        let is_braced = self.token == Token::OpenBrace;
        Ok(Box::new(if is_braced { self.statement()? } else { self.nested(Self::statement)? }))
    }

    /// A keyword, and the expression in parentheses after it.
    fn condition(&mut self) -> Parsed<Expr> {
        self.advance();
        self.expect(Token::OpenParen, "`(`")?;
        let condition = self.expression()?;
        self.expect(Token::CloseParen, "`)`")?;
        Ok(condition)
    }

    fn branch(&mut self, is_const: bool) -> Parsed<Stmt> {
        let span = self.span;
        let condition = self.condition()?;
        let then = self.body()?;
        let otherwise = self.after(Token::Else, |parser| match parser.token {
            Token::If => parser.nested(|parser| parser.branch(is_const)).map(Box::new),
            _ => parser.body(),
        })?;
        Ok(if is_const { Stmt::ConstIf } else { Stmt::If }(condition, then, otherwise, span))
    }

    fn sequence(&mut self) -> Parsed<Sequence> {
        let first = self.expression()?;
        Ok(match self.after(Token::Arrow, Self::expression)? {
            Some(bound) => Sequence::Range(first, bound, self.after(Token::Colon, Self::expression)?),
            None => Sequence::Elements(first),
        })
    }

    fn variable(&mut self) -> Parsed<Stmt> {
        self.advance();
        let name = self.name()?;
        let ty = self.after(Token::Colon, Self::expression)?;
        let value = self.after(Token::Equals, Self::expression)?;
        if ty.is_none() && value.is_none() {
            return Err(self.expected("`:` and a type, or `=` and a value"));
        }
        Ok(Stmt::Let(name, ty, value))
    }

    fn assignment(&mut self, target: Expr) -> Parsed<Stmt> {
        use BinaryOp::{And, Or, Shl, Shr, Xor};
        let op = match self.token {
            Token::Equals => None,
            Token::Compound(op) => Some(op),
            _ => return Ok(Stmt::Evaluate(target)),
        };
        if let Some(op @ (And | Or | Xor | Shl | Shr)) = op
            && self.language.dialect < Dialect::Kiln
        {
            self.require(Dialect::Kiln, &format!("`{}=`", op.symbol()), self.span);
        }
        self.advance();
        Ok(Stmt::Assign(target, op, self.expression()?))
    }

    fn arms(&mut self, selector: Expr, span: Span) -> Parsed<Stmt> {
        self.require(Dialect::Kiln, "`match`", span);
        self.advance();
        let mut arms = Vec::new();
        while !self.eat(Token::CloseBrace) {
            let start = self.span;
            let mut values = vec![self.expression()?];
            while self.eat(Token::Comma) {
                values.push(self.expression()?);
            }
            let head = start.to(self.previous);
            if values.iter().any(|value| value.word() == Some("_")) {
                if values.len() > 1 {
                    self.errors.push(Diagnostic::error(E0111, "`_` must have an arm of its own").at(head));
                }
                values.clear();
            }
            self.expect(Token::Colon, "`,` or `:`")?;
            arms.push(Arm(values, *self.body()?, head));
            self.eat(Token::Comma);
        }
        Ok(Stmt::Match(selector, arms, span))
    }

    /// Skips what is left of a statement of the block whose statements have `level` braces around them.
    fn skip_statement(&mut self, level: usize) {
        loop {
            let token = self.token;
            let closes_block = token == Token::CloseBrace && self.braces <= level;
            if closes_block || matches!(token, Token::End | Token::Fn | Token::Struct | Token::External) {
                return;
            }
            self.advance();
            let is_last = matches!(token, Token::Semicolon | Token::CloseBrace) && self.token != Token::Else;
            if is_last && self.braces <= level {
                return;
            }
        }
    }
}
