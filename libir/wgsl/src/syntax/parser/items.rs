//! Imports, directives and declarations.

use kiln_ir::Diagnostic;

use super::{Parser, Result};
use crate::errors::SYNTAX;
use crate::syntax::lexer::{Token, Word};
use crate::syntax::tree::*;

impl Parser<'_> {
    /// The items before `end`.
    pub(super) fn items(&mut self, end: Token) -> Vec<Item> {
        let mut items = Vec::new();
        while self.peek() != end && self.peek() != Token::End {
            if self.eat(Token::Semicolon) {
                continue;
            }
            let (first, start, depth) = (self.position, self.span(), self.depth);
            self.declared = None;
            items.push(self.item().unwrap_or_else(|_| {
                self.depth = depth;
                self.recover(first);
                let kind = ItemKind::Error(self.declared);
                Item { attributes: Attributes::new(), visibility: None, kind, span: self.since(start) }
            }));
        }
        items
    }

    /// Imports and directives come before declarations.
    pub(super) fn check_order(&mut self) {
        let is_header = |item: &Item| {
            use ItemKind::*;
            matches!(item.kind, Import(_) | Enable(_) | Requires(_) | Diagnostic(_))
        };
        let mut rest = self
            .tree
            .items
            .iter()
            .skip_while(|item| is_header(item) || matches!(item.kind, ItemKind::Error(_)));
        if let Some(first) = rest.next()
            && let Some(late) = rest.find(|item| is_header(item))
        {
            let what = if matches!(late.kind, ItemKind::Import(_)) { "an import" } else { "a directive" };
            let error = Diagnostic::error(SYNTAX, format!("{what} must come before all declarations"));
            self.errors.push(error.at(late.span).note_at(first.span, "this is the first declaration"));
        }
    }

    fn item(&mut self) -> Result<Item> {
        let attributes = self.attributes()?;
        let start = self.span();
        let visibility = self.visibility();
        let kind = match self.peek() {
            Token::Keyword(Word::Fn) => ItemKind::Function(self.function()?),
            Token::Keyword(Word::Struct) => self.structure()?,
            Token::OpenBrace if self.tree.is_wesl && !attributes.is_empty() => {
                self.advance();
                let items = self.nested(|parser| Ok(parser.items(Token::CloseBrace)))?;
                self.expect(Token::CloseBrace, "`}`")?;
                ItemKind::Group(items)
            }
            _ => {
                let kind = self.simple_item()?;
                self.semicolon()?;
                kind
            }
        };
        Ok(Item { attributes, visibility, kind, span: self.since(start) })
    }

    fn visibility(&mut self) -> Option<Visibility> {
        let visibility = if self.eat_word("public") {
            Visibility::Public
        } else if self.eat_word("private") {
            Visibility::Private
        } else {
            return None;
        };
        self.tree.is_wesl = true;
        Some(visibility)
    }

    /// An item that ends with a semicolon, up to that.
    fn simple_item(&mut self) -> Result<ItemKind> {
        if self.eat_word("import") {
            self.tree.is_wesl = true;
            return self.import(None).map(ItemKind::Import);
        }
        let word = match self.peek() {
            Token::Keyword(Word::Var | Word::Let | Word::Const | Word::Override) => {
                return self.variable().map(ItemKind::Variable);
            }
            Token::Keyword(
                word @ (Word::Enable | Word::Requires | Word::Diagnostic | Word::ConstAssert | Word::Alias),
            ) => word,
            _ => return Err(self.unexpected("a declaration")),
        };
        self.advance();
        Ok(match word {
            Word::Enable => ItemKind::Enable(self.extensions()?),
            Word::Requires => ItemKind::Requires(self.extensions()?),
            Word::Diagnostic => ItemKind::Diagnostic(self.arguments()?),
            Word::ConstAssert => ItemKind::ConstAssert(self.expression()?),
            _ => {
                let name = self.new_name()?;
                self.expect(Token::Assign(None), "`=`")?;
                ItemKind::Alias(name, self.path("a type")?)
            }
        })
    }

    fn import(&mut self, mut before: Option<Ident>) -> Result<Import> {
        let mut path = Vec::new();
        while !self.eat(Token::OpenBrace) {
            path.push(self.segment(before)?);
            before = path.last().copied();
            if !self.eat(Token::PathSeparator) {
                let name = if self.eat_word("as") { Some(self.ident("a name")?) } else { None };
                return Ok(Import { path, end: ImportEnd::Item(name) });
            }
        }
        if self.peek() == Token::CloseBrace {
            return Err(self.unexpected("the name of a module or an item"));
        }
        let imports =
            self.nested(|parser| parser.list(Token::CloseBrace, "`,` or `}`", |it| it.import(before)))?;
        Ok(Import { path, end: ImportEnd::Collection(imports.into_vec()) })
    }

    fn extensions(&mut self) -> Result<Vec<Ident>> {
        let mut names = vec![self.ident("the name of an extension")?];
        while self.eat(Token::Comma) && self.peek() != Token::Semicolon {
            names.push(self.ident("the name of an extension")?);
        }
        Ok(names)
    }

    /// What starts with `var`, `let`, `const` or `override`, in any scope.
    pub(super) fn variable(&mut self) -> Result<Variable> {
        let keyword = match self.peek() {
            Token::Keyword(Word::Var) => Keyword::Var,
            Token::Keyword(Word::Let) => Keyword::Let,
            Token::Keyword(Word::Const) => Keyword::Const,
            _ => Keyword::Override,
        };
        self.advance();
        let template = if keyword == Keyword::Var { self.template()? } else { Box::default() };
        if self.spelling() == "mut" && self.peek_second() == Token::Word {
            let error = Diagnostic::error(SYNTAX, "WGSL has no `mut`").at(self.span());
            self.fail(error.help("a variable that changes is declared with `var`"));
            self.advance();
        }
        let name = self.new_name()?;
        let ty = if self.eat(Token::Colon) { Some(self.path("a type")?) } else { None };
        let needs_value = matches!(keyword, Keyword::Let | Keyword::Const);
        let mut value = None;
        if needs_value || self.peek() == Token::Assign(None) {
            self.expect(Token::Assign(None), "`=`")?;
            value = Some(self.expression()?);
        }
        Ok(Variable { keyword, template, name, local: self.new_local(), ty, value })
    }

    fn structure(&mut self) -> Result<ItemKind> {
        self.advance();
        let name = self.new_name()?;
        self.expect(Token::OpenBrace, "`{`")?;
        Ok(ItemKind::Struct(name, self.list(Token::CloseBrace, "`,` or `}`", Self::field)?.into_vec()))
    }

    fn function(&mut self) -> Result<Function> {
        self.advance();
        let name = self.new_name()?;
        self.expect(Token::OpenParen, "`(`")?;
        let params = self.list(Token::CloseParen, "`,` or `)`", Self::field)?.into_vec();
        let result =
            if self.eat(Token::Arrow) { Some((self.attributes()?, self.path("a type")?)) } else { None };
        Ok(Function { name, params, result, body: self.block()? })
    }

    fn field(&mut self) -> Result<Field> {
        let (attributes, name) = (self.attributes()?, self.ident("a name")?);
        self.expect(Token::Colon, "`:` and a type")?;
        Ok(Field { attributes, name, local: self.new_local(), ty: self.path("a type")? })
    }
}
