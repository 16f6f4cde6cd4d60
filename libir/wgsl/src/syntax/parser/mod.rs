//! Recursive descent. After an error it skips to the end of the statement or the item, which becomes an error node.

mod expressions;
mod items;
mod statements;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Failed, Id, SourceId, Span, limits};
use smallvec::SmallVec;

use super::Parsed;
use super::lexer::{Lexeme, Token, Word, tokenize};
use super::tree::*;
use crate::errors::{MOST_ERRORS, SYNTAX};

/// The error is in [`Parser::errors`] already.
type Result<T> = std::result::Result<T, Failed>;

pub struct Parser<'t> {
    text: &'t str,
    source: SourceId,
    lexemes: Vec<Lexeme>,
    position: usize,
    depth: usize,
    locals: usize,
    /// The name of the declaration at hand, which outlives an error in the rest of it.
    declared: Option<Ident>,
    tree: Tree,
    errors: Vec<Diagnostic>,
}

impl<'t> Parser<'t> {
    pub fn new(text: &'t str, source: SourceId) -> Parser<'t> {
        let (lexemes, comments) = tokenize(text);
        let tree = Tree {
            exprs: kiln_ir::Arena::with_capacity(lexemes.len() / 2),
            comments: comments.into_iter().map(|range| Span::new(source, range)).collect(),
            ..Tree::default()
        };
        let errors = Vec::new();
        Parser { text, source, lexemes, position: 0, depth: 0, locals: 0, declared: None, tree, errors }
    }

    pub fn file(mut self) -> Parsed {
        self.tree.items = self.items(Token::End);
        self.check_order();
        self.errors.sort_by_key(|error| error.span.start);
        Parsed { tree: self.tree, errors: self.errors }
    }

    #[inline]
    fn peek(&self) -> Token {
        self.lexemes[self.position].token
    }

    fn peek_second(&self) -> Token {
        self.lexemes.get(self.position + 1).map_or(Token::End, |lexeme| lexeme.token)
    }

    /// Of the next token.
    #[inline]
    fn span(&self) -> Span {
        let Lexeme { start, end, .. } = self.lexemes[self.position];
        Span::new(self.source, start as usize..end as usize)
    }

    #[inline]
    fn spelling(&self) -> &'t str {
        &self.text[self.span().range()]
    }

    /// From `start` to the end of the last token taken.
    #[inline]
    fn since(&self, start: Span) -> Span {
        Span { end: self.lexemes[self.position.saturating_sub(1)].end.max(start.start), ..start }
    }

    #[inline]
    fn advance(&mut self) {
        self.position += usize::from(self.peek() != Token::End);
    }

    #[inline]
    fn eat(&mut self, token: Token) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.advance();
        }
        is_next
    }

    /// Takes one of WESL's keywords, which WGSL only reserves.
    fn eat_word(&mut self, word: &str) -> bool {
        self.spelling() == word && self.eat(Token::Word)
    }

    #[inline]
    fn expect(&mut self, token: Token, wanted: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(wanted)) }
    }

    /// A `;` that is missing at the end of a line is reported there, and parsing goes on.
    fn semicolon(&mut self) -> Result<()> {
        if self.eat(Token::Semicolon) {
            return Ok(());
        }
        let gap = self.since(Span { start: 0, ..self.span() }).end as usize..self.span().start as usize;
        let starts_anew = matches!(self.peek(), Token::Word | Token::Keyword(_) | Token::At);
        if matches!(self.peek(), Token::CloseBrace | Token::End)
            || starts_anew && self.text[gap.clone()].contains('\n')
        {
            let span = Span::new(self.source, gap.start..gap.start);
            self.fail(Diagnostic::error(SYNTAX, "a `;` is missing here").at(span));
            return Ok(());
        }
        Err(self.unexpected("`;`"))
    }

    /// Takes the next token as a name, whatever it is.
    #[inline]
    fn take_ident(&mut self) -> Ident {
        let ident = Ident { symbol: self.tree.words.intern(self.spelling()), span: self.span() };
        self.advance();
        ident
    }

    fn ident(&mut self, wanted: &str) -> Result<Ident> {
        if self.peek() == Token::Word { Ok(self.take_ident()) } else { Err(self.unexpected(wanted)) }
    }

    /// The name that a declaration gives.
    fn new_name(&mut self) -> Result<Ident> {
        let name = self.ident("a name")?;
        self.declared = Some(name);
        Ok(name)
    }

    fn new_local(&mut self) -> LocalId {
        self.locals += 1;
        LocalId::from_index(self.locals - 1)
    }

    /// Elements between commas, up to and with `close`. The last may have a comma too.
    fn list<T>(
        &mut self,
        close: Token,
        wanted: &str,
        mut element: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<SmallVec<[T; 4]>> {
        let mut elements = SmallVec::new();
        while !self.eat(close) {
            elements.push(element(self)?);
            if !self.eat(Token::Comma) && self.peek() != close {
                return Err(self.unexpected(wanted));
            }
        }
        Ok(elements)
    }

    /// Counts one more level. Whoever recovers from an error, or ends the construct, restores the depth.
    #[inline]
    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth <= limits::NESTING {
            return Ok(());
        }
        let message = format!("this is past the nesting depth limit of {}", limits::NESTING);
        self.fail(Diagnostic::error(E0901, message).at(self.span()));
        Err(self.give_up())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        let parsed = self.descend().and_then(|()| parse(self));
        self.depth = depth;
        parsed
    }

    /// Skips the rest of the file.
    fn give_up(&mut self) -> Failed {
        self.position = self.lexemes.len() - 1;
        Failed
    }

    fn fail(&mut self, error: Diagnostic) -> Failed {
        // Each construct that is open at the end of a file would complain of it.
        if self.peek() != Token::End || self.errors.is_empty() {
            self.errors.push(error);
        }
        if self.errors.len() >= MOST_ERRORS { self.give_up() } else { Failed }
    }

    #[cold]
    fn unexpected(&mut self, wanted: &str) -> Failed {
        let (found, mut span) = (self.spelling(), self.span());
        let message = match self.peek() {
            Token::End => format!("expected {wanted}, but the file ends"),
            Token::UnclosedComment => {
                span.end = span.start + 2;
                "this comment is never closed".into()
            }
            Token::UnclosedText => "this string is not closed on its line".into(),
            Token::Stray => format!("`{}` is no part of WGSL", found.escape_debug()),
            Token::Keyword(_) => format!("expected {wanted}, found the keyword `{found}`"),
            _ => format!("expected {wanted}, found `{found}`"),
        };
        let error = Diagnostic::error(SYNTAX, message).at(span);
        self.fail(match (self.peek(), found) {
            (Token::Stray, "#") => {
                error.help("there is no preprocessor; write `import` and `@if`, as in WESL")
            }
            (Token::Stray, "?") => error.help("write `select(if_false, if_true, condition)`"),
            (Token::Step(_), _) => {
                error.help(format!("`{found}` is a statement of its own, after its variable"))
            }
            (Token::Assign(None), _) if wanted == "`{`" || wanted == "`)`" => {
                error.help("to compare, write `==`")
            }
            (Token::OpenTemplate | Token::CloseTemplate, _) => {
                error.help("`a < b > c` reads as a template list; put a comparison in parentheses")
            }
            _ => error,
        })
    }

    /// Skips the rest of the statement or item that began at the token `first`: through its `;` or its last `}`.
    fn recover(&mut self, first: usize) {
        let count = |token| self.lexemes[first..self.position].iter().filter(|it| it.token == token).count();
        let mut braces = count(Token::OpenBrace).saturating_sub(count(Token::CloseBrace));
        // The header of a `for` has semicolons of its own.
        let needs_brace = count(Token::Keyword(Word::For)) > 0;
        loop {
            let token = self.peek();
            let has_moved = self.position > first;
            match token {
                Token::End => return,
                Token::Keyword(Word::Fn | Word::Struct) if has_moved => return,
                Token::CloseBrace if braces == 0 && has_moved => return,
                Token::CloseBrace => braces = braces.saturating_sub(1),
                Token::OpenBrace => braces += 1,
                _ => {}
            }
            self.advance();
            let is_last = match token {
                Token::CloseBrace => self.peek() != Token::Keyword(Word::Else),
                Token::Semicolon => !needs_brace,
                _ => false,
            };
            if is_last && braces == 0 {
                return;
            }
        }
    }
}
