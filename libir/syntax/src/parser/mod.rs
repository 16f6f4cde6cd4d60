//! A recursive-descent parser. After an error it skips to the next statement or item, and goes on.

mod expressions;
mod habits;
mod items;
mod statements;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Span, limits};
use logos::{Lexer, Logos};

use crate::lexer::{LexError, Token};
use crate::{Attribute, Dialect, Ident, Language, Site, check_attributes, too_deep};

/// Past this many errors, the rest are likely to be echoes.
const MOST_ERRORS: usize = 50;

/// `Failed` means that the error is recorded, and that the caller must find a place to go on from.
type Parsed<T> = Result<T, Failed>;

pub struct Parser<'s> {
    text: &'s str,
    source: u32,
    lexer: Lexer<'s, Token>,
    /// The token at hand, and its place.
    token: Token,
    span: Span,
    following: (Token, Span),
    previous: Span,
    /// Where the statement or the item at hand starts, after its attributes once those are read.
    start: usize,
    language: Language,
    /// Open statements and expressions.
    depth: usize,
    /// Braces opened and not closed before the token at hand.
    braces: usize,
    errors: Vec<Diagnostic>,
}

impl<'s> Parser<'s> {
    pub fn new(text: &'s str, source: u32) -> Parser<'s> {
        let start = Span { source, start: 0, end: 0 };
        let mut parser = Parser {
            text,
            source,
            lexer: Token::lexer(text),
            token: Token::Faulty,
            span: start,
            following: (Token::Faulty, start),
            previous: start,
            start: 0,
            language: Language::FULL,
            depth: 0,
            braces: 0,
            errors: Vec::new(),
        };
        parser.advance();
        parser.advance();
        parser
    }

    pub fn run<T>(mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Result<T, Vec<Diagnostic>> {
        match rule(&mut self) {
            Ok(parsed) if self.errors.is_empty() => Ok(parsed),
            _ => {
                self.errors.sort_by_key(|error| error.span.start);
                Err(self.errors)
            }
        }
    }

    /// Steps over the token at hand, and gives its place.
    fn advance(&mut self) -> Span {
        match self.token {
            Token::OpenBrace => self.braces += 1,
            Token::CloseBrace => self.braces = self.braces.saturating_sub(1),
            _ => {}
        }
        self.previous = self.span;
        (self.token, self.span) = self.following;
        if self.token != Token::End {
            self.following = self.lex();
        }
        self.previous
    }

    fn lex(&mut self) -> (Token, Span) {
        let token = self.lexer.next().filter(|_| self.errors.len() < MOST_ERRORS).unwrap_or(Ok(Token::End));
        let range = self.lexer.span();
        let span = Span { source: self.source, start: range.start as u32, end: range.end as u32 };
        (token.unwrap_or_else(|error| self.faulty(error, span)), span)
    }

    #[cold]
    fn faulty(&mut self, error: LexError, span: Span) -> Token {
        let error = match error {
            LexError::UnfinishedString => {
                Diagnostic::error(E0101, "this string has no closing quote").at(span)
            }
            LexError::UnfinishedComment => Diagnostic::error(E0102, "this comment has no closing `*/`")
                .at(Span { end: span.start + 2, ..span })
                .note("comments nest, so each `/*` needs its own `*/`"),
            // A word in another script is one mistake, not one for each letter.
            LexError::StrayCharacter if self.token == Token::Faulty && self.span.end > 0 => {
                return Token::Faulty;
            }
            LexError::StrayCharacter => {
                let stray = self.lexer.slice();
                let error =
                    Diagnostic::error(E0100, format!("unexpected character `{}`", stray.escape_debug()));
                match stray {
                    "#" => error.help("NZSL has no preprocessor; use `import`, `option` and `const if`"),
                    "?" => error.help("NZSL has no `?:`; use `select(condition, if_true, if_false)`"),
                    "@" => {
                        error.help("attributes go in brackets, as in `[entry(compute), workgroup(64, 1, 1)]`")
                    }
                    _ => error,
                }
                .at(span)
            }
        };
        self.errors.push(error);
        Token::Faulty
    }

    /// The text of the token at hand.
    fn slice(&self) -> &'s str {
        &self.text[self.span.range()]
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    /// Runs `rule` if `token` comes first.
    fn after<T>(&mut self, token: Token, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(token).then(|| rule(self)).transpose()
    }

    fn expect(&mut self, token: Token, description: &str) -> Parsed<Span> {
        if self.token == token { Ok(self.advance()) } else { Err(self.expected(description)) }
    }

    /// A `;` that is missing at the end of a line is reported there, and parsing goes on as if it were not.
    fn semicolon(&mut self) -> Parsed<()> {
        let gap = self.previous.end as usize..self.span.start as usize;
        if !matches!(self.token, Token::Semicolon | Token::Faulty) && self.text[gap].contains('\n') {
            let error = Diagnostic::error(E0110, "expected `;` after this").at(self.previous);
            self.errors.push(self.advise(error));
            return Ok(());
        }
        self.expect(Token::Semicolon, "`;`").map(drop)
    }

    fn name(&mut self) -> Parsed<Ident> {
        let name = self.slice();
        Ok(Ident(name.into(), self.expect(Token::Name, "a name")?))
    }

    fn expected(&mut self, description: &str) -> Failed {
        let found = match self.token {
            Token::Faulty => return Failed,
            Token::End if !self.errors.is_empty() => return Failed,
            Token::End => "the end of the input".into(),
            Token::Text => "a string".into(),
            Token::Name | Token::Number => format!("`{}`", self.slice()),
            _ if self.slice().starts_with(char::is_alphabetic) => format!("the keyword `{}`", self.slice()),
            _ => format!("`{}`", self.slice()),
        };
        let error = Diagnostic::error(E0110, format!("expected {description}, found {found}"));
        self.fail(self.advise(error.at(self.span)))
    }

    fn fail(&mut self, error: Diagnostic) -> Failed {
        self.errors.push(error);
        Failed
    }

    /// Reports `what` unless the header enables it. Parsing goes on either way.
    fn require(&mut self, dialect: Dialect, what: &str, span: Span) {
        self.errors.extend(self.language.require(dialect, what).err().map(|error| error.at(span)));
    }

    /// Runs `rule` one level deeper.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth > limits::NESTING {
            return Err(self.give_up(too_deep(self.span)));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }

    /// Reports an error that nothing can be read after.
    fn give_up(&mut self, error: Diagnostic) -> Failed {
        (self.token, self.following.0) = (Token::End, Token::End);
        self.fail(error)
    }

    /// Elements between commas, up to and including `close`. Only braces allow a last comma in plain NZSL.
    fn list<T>(&mut self, close: Token, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        // Most lists have one element, and an empty vector would grow to room for four.
        let mut elements = Vec::with_capacity(usize::from(self.token != close));
        while !self.eat(close) {
            elements.push(element(self)?);
            if self.token == close {
                continue;
            }
            let description = match close {
                Token::CloseParen => "`,` or `)`",
                Token::CloseBracket => "`,` or `]`",
                _ => "`,` or `}`",
            };
            let comma = self.expect(Token::Comma, description)?;
            if self.token == close && close != Token::CloseBrace {
                self.require(Dialect::Kiln, "a comma at the end of this list", comma);
            }
        }
        Ok(elements)
    }

    /// The attributes that a statement or an item starts with.
    fn leading_attributes(&mut self) -> Parsed<Vec<Attribute>> {
        self.start = self.span.start as usize;
        let attributes = self.attributes()?;
        self.start = self.span.start as usize;
        Ok(attributes)
    }

    /// Any number of `[..]` groups, as one list.
    fn attributes(&mut self) -> Parsed<Vec<Attribute>> {
        let mut attributes = Vec::new();
        while self.eat(Token::OpenBracket) {
            let group = self.list(Token::CloseBracket, |parser| {
                let Ident(name, start) = parser.name()?;
                let args = parser
                    .after(Token::OpenParen, |parser| parser.list(Token::CloseParen, Self::expression))?;
                Ok(Attribute(name, args.unwrap_or_default(), start.to(parser.previous)))
            })?;
            if attributes.is_empty() { attributes = group } else { attributes.extend(group) }
        }
        Ok(attributes)
    }

    fn check(&mut self, attributes: &[Attribute], site: Site) {
        if let Err(error) = check_attributes(attributes, site, self.language) {
            self.errors.push(error);
        }
    }
}
