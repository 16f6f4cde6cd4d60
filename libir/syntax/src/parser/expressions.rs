//! Expressions, by precedence climbing.

use kiln_ir::limits;

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{BinaryOp, Dialect, Expr, Mode, UnaryOp, literal, too_deep};

/// An expression and the height of its tree. A chain of operators makes a deep tree without any recursion
/// here, so counting the parser's own depth would not bound what later stages walk.
type Tall = (Expr, usize);

impl Parser<'_> {
    pub fn lone_expression(&mut self) -> Parsed<Expr> {
        let expr = self.expression()?;
        self.expect(Token::End, "the end of the value")?;
        Ok(expr)
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        Ok(self.binary(0)?.0)
    }

    /// The mode before a parameter or an argument. `ref` is one only if a name follows.
    pub(super) fn mode(&mut self) -> Option<Mode> {
        let mode = match self.token {
            Token::In => Mode::In,
            Token::Out => Mode::Out,
            Token::InOut => Mode::InOut,
            Token::Name if self.following.0 == Token::Name && self.slice() == "ref" => {
                self.require(Dialect::Kiln, "`ref`", self.span);
                Mode::Ref
            }
            _ => return None,
        };
        self.advance();
        Some(mode)
    }

    /// Operands joined by operators that bind at least as tightly as `weakest`.
    fn binary(&mut self, weakest: u8) -> Parsed<Tall> {
        let start = self.span;
        let (mut left, mut height) = self.nested(Self::unary)?;
        while let Token::Operator(op) = self.token
            && precedence(op) >= weakest
        {
            self.advance();
            let (right, right_height) = self.binary(precedence(op) + 1)?;
            height = self.above(height.max(right_height))?;
            left = Expr::Binary(op, Box::new(left), Box::new(right), start.to(self.previous));
        }
        Ok((left, height))
    }

    fn unary(&mut self) -> Parsed<Tall> {
        let op = match self.token {
            Token::Operator(BinaryOp::Add) => UnaryOp::Plus,
            Token::Operator(BinaryOp::Sub) => UnaryOp::Minus,
            Token::Bang => UnaryOp::Not,
            Token::Tilde => UnaryOp::Complement,
            _ => return self.postfix(),
        };
        let start = self.advance();
        let (operand, height) = self.nested(Self::unary)?;
        Ok((Expr::Unary(op, Box::new(operand), start.to(self.previous)), self.above(height)?))
    }

    fn postfix(&mut self) -> Parsed<Tall> {
        let start = self.span;
        let (mut expr, mut height) = self.primary()?;
        loop {
            expr = if self.eat(Token::Dot) {
                let member = self.name()?;
                Expr::Member(Box::new(expr), member, start.to(self.previous))
            } else if !self.is_at_loop_attribute() && self.eat(Token::OpenBracket) {
                let indices = self.arguments(Token::CloseBracket, &mut height)?;
                Expr::Index(Box::new(expr), indices, start.to(self.previous))
            } else if self.eat(Token::OpenParen) {
                let args = self.arguments(Token::CloseParen, &mut height)?;
                Expr::Call(Box::new(expr), args, start.to(self.previous))
            } else {
                return Ok((expr, height));
            };
            height = self.above(height)?;
        }
    }

    /// A `for` has no mark at the end of its head, so the attribute of a loop that is its body, as in
    /// `for i in 0 -> n [unroll] for ..`, follows an expression as an index would. Only what comes after tells.
    fn is_at_loop_attribute(&self) -> bool {
        let (next, place) = self.following;
        if (self.token, next) != (Token::OpenBracket, Token::Name) || &self.text[place.range()] != "unroll" {
            return false;
        }
        let is_apart = self.previous.end < self.span.start;
        let mut rest = self.lexer.clone().flatten().skip_while(|&token| token != Token::CloseBracket).skip(1);
        is_apart && matches!(rest.next(), Some(Token::For | Token::While))
    }

    fn arguments(&mut self, close: Token, tallest: &mut usize) -> Parsed<Vec<Expr>> {
        self.list(close, |parser| {
            let start = parser.span;
            let mode = if close == Token::CloseParen { parser.mode() } else { None };
            let (expr, height) = parser.binary(0)?;
            *tallest = (*tallest).max(height + usize::from(mode.is_some()));
            Ok(match mode {
                Some(mode) => Expr::Passed(mode, Box::new(expr), start.to(parser.previous)),
                None => expr,
            })
        })
    }

    fn primary(&mut self) -> Parsed<Tall> {
        let (text, span) = (self.slice(), self.span);
        let leaf = match self.token {
            Token::Name => Ok(Expr::Name(text.into(), span)),
            Token::True | Token::False => Ok(Expr::Bool(self.token == Token::True, span)),
            Token::Number => literal::number(text, span, self.language),
            Token::Text => literal::unescape(text).map(|text| Expr::Text(text, span)),
            Token::OpenParen => {
                self.advance();
                let inner = self.binary(0)?;
                self.expect(Token::CloseParen, "`)`")?;
                return Ok(inner);
            }
            Token::ConstSelect => return self.const_select(),
            _ => return Err(self.expected("an expression")),
        };
        let leaf = leaf.unwrap_or_else(|error| {
            self.errors.push(error.at(span));
            Expr::Int(0, span)
        });
        self.advance();
        Ok((leaf, 0))
    }

    fn const_select(&mut self) -> Parsed<Tall> {
        let start = self.advance();
        self.expect(Token::OpenParen, "`(`")?;
        let (condition, first) = self.binary(0)?;
        self.expect(Token::Comma, "`,`")?;
        let (if_true, second) = self.binary(0)?;
        self.expect(Token::Comma, "`,`")?;
        let (if_false, third) = self.binary(0)?;
        let span = start.to(self.expect(Token::CloseParen, "`)`")?);
        let height = self.above(first.max(second).max(third))?;
        Ok((Expr::ConstSelect(Box::new([condition, if_true, if_false]), span), height))
    }

    /// The height of a node whose tallest operand has `height`.
    fn above(&mut self, height: usize) -> Parsed<usize> {
        if height < limits::NESTING { Ok(height + 1) } else { Err(self.give_up(too_deep(self.previous))) }
    }
}

/// C's order, but for equality, which binds tighter than ordering.
fn precedence(op: BinaryOp) -> u8 {
    use BinaryOp::*;
    match op {
        OrElse => 0,
        AndAlso => 1,
        Or => 2,
        Xor => 3,
        And => 4,
        Lt | Le | Gt | Ge => 5,
        Eq | Ne => 6,
        Shl | Shr => 7,
        Add | Sub => 8,
        Mul | Div | Mod => 9,
    }
}
