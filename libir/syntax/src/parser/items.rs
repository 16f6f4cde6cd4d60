//! A module's header and its items.

use kiln_ir::Diagnostic;
use kiln_ir::codes::*;

use super::{Parsed, Parser};
use crate::lexer::Token;
use crate::{
    Attribute, BinaryOp, Dialect, Field, Function, Ident, Item, ItemKind, Language, ModuleDecl, Selection,
    Site, Stmt, literal,
};

const STAR: Token = Token::Operator(BinaryOp::Mul);

impl Parser<'_> {
    pub fn file(&mut self) -> Parsed<ModuleDecl> {
        let attributes = self.attributes()?;
        if self.token == Token::Number
            && let Err(error) = literal::number(self.slice(), self.span, self.language)
        {
            return Err(self.fail(error.at(self.span)));
        }
        let span = self.expect(Token::Module, "a header such as `[nzsl_version(\"1.1\")] module;`")?;
        let mut module = ModuleDecl { attributes, name: None, items: Vec::new(), span };
        self.enter_module(&module);
        module.name = (self.token == Token::Name).then(|| self.path()).transpose()?;
        self.semicolon()?;
        module.items = self.items(Token::End);
        Ok(module)
    }

    fn enter_module(&mut self, module: &ModuleDecl) {
        let language = crate::check_attributes(&module.attributes, Site::Module, Language::FULL)
            .and_then(|()| Language::of(&module.attributes, module.span));
        self.language = language.unwrap_or_else(|error| {
            self.errors.push(error);
            Language::FULL
        });
    }

    fn items(&mut self, close: Token) -> Vec<Item> {
        let level = self.braces;
        let mut items = Vec::new();
        while self.token != close && self.token != Token::End {
            let start = self.span;
            match self.item(close == Token::End) {
                Ok(item) => items.push(item),
                Err(_) if self.span == start && self.eat(Token::Semicolon) => {}
                Err(_) => {
                    if self.span == start {
                        self.advance();
                    }
                    self.skip_item(level);
                }
            }
        }
        items
    }

    fn item(&mut self, is_outermost: bool) -> Parsed<Item> {
        let attributes = self.leading_attributes()?;
        let kind = match self.token {
            Token::Import => self.import()?,
            Token::Const => ItemKind::Statement(self.constant()?),
            Token::Option => self.option()?,
            Token::Alias => {
                self.advance();
                let name = self.name()?;
                self.expect(Token::Equals, "`=`")?;
                let target = self.expression()?;
                self.semicolon()?;
                ItemKind::Alias(name, target)
            }
            Token::Struct => {
                self.advance();
                ItemKind::Struct(self.name()?, self.fields(Site::Field)?)
            }
            Token::External => ItemKind::External(self.block_name()?, self.fields(Site::ExternalVariable)?),
            Token::Fn => self.function(true)?,
            Token::Module if is_outermost => {
                return Ok(Item { attributes: Vec::new(), kind: self.inline_module(attributes)? });
            }
            Token::Module => {
                return Err(self.fail(Diagnostic::error(E0112, "modules do not nest").at(self.span)));
            }
            _ => self.extension_item()?,
        };
        self.check(&attributes, Site::of(&kind));
        Ok(Item { attributes, kind })
    }

    /// The items that start with a word which is a keyword nowhere else.
    fn extension_item(&mut self) -> Parsed<ItemKind> {
        match self.slice() {
            "workgroup_shared" => {
                self.require(Dialect::Upstream, "`workgroup_shared`", self.span);
                Ok(ItemKind::WorkgroupShared(self.block_name()?, self.fields(Site::SharedVariable)?))
            }
            "enum" => {
                self.extension_keyword("`enum`");
                let name = self.name()?;
                let ty = self.after(Token::Colon, Self::expression)?;
                self.expect(Token::OpenBrace, "`{`")?;
                let variants = self.list(Token::CloseBrace, |parser| {
                    Ok((parser.name()?, parser.after(Token::Equals, Self::expression)?))
                })?;
                Ok(ItemKind::Enum(name, ty, variants))
            }
            "pipe" => {
                self.extension_keyword("`pipe`");
                let name = self.name()?;
                self.expect(Token::Colon, "`:` and the type of the pipe's elements")?;
                let element = self.expression()?;
                self.semicolon()?;
                Ok(ItemKind::Pipe(name, element))
            }
            "const_assert" => {
                self.require(Dialect::Kiln, "`const_assert`", self.span);
                let call = self.expression()?;
                self.semicolon()?;
                Ok(ItemKind::Statement(Stmt::Evaluate(call)))
            }
            "extern" if self.following.0 == Token::Fn => {
                self.extension_keyword("`extern fn`");
                self.function(false)
            }
            _ => Err(self.expected("a declaration, such as `fn`, `struct`, `const` or `external`")),
        }
    }

    fn extension_keyword(&mut self, what: &str) {
        let span = self.advance();
        self.require(Dialect::Kiln, what, span);
    }

    /// Names between dots, as one name.
    fn path(&mut self) -> Parsed<Ident> {
        let Ident(first, start) = self.name()?;
        let mut path = first.to_string();
        while self.eat(Token::Dot) {
            path.push('.');
            path.push_str(&self.name()?.0);
        }
        Ok(Ident(path.into(), start.to(self.previous)))
    }

    fn import(&mut self) -> Parsed<ItemKind> {
        self.advance();
        let mut selections = Vec::new();
        while selections.is_empty() || self.eat(Token::Comma) {
            let selection = self.selection(&selections)?;
            selections.push(selection);
        }
        let kind = match &selections[..] {
            [Selection::Name(path, rename)] if self.token != Token::From => {
                ItemKind::ImportModule(path.clone(), rename.clone())
            }
            _ => {
                self.expect(Token::From, "`from` and a module")?;
                for selection in &selections {
                    if let Selection::Name(Ident(name, span), _) = selection
                        && name.contains('.')
                    {
                        let message = format!("`{name}` has a dot, so it is no name that a module exports");
                        self.errors.push(Diagnostic::error(E0113, message).at(*span));
                    }
                }
                ItemKind::Import(selections, self.path()?)
            }
        };
        self.semicolon()?;
        Ok(kind)
    }

    fn selection(&mut self, earlier: &[Selection]) -> Parsed<Selection> {
        if !self.eat(STAR) {
            return Ok(Selection::Name(self.path()?, self.after(Token::As, Self::name)?));
        }
        let message = match self.token {
            Token::As => "`*` cannot be renamed",
            _ if earlier.contains(&Selection::Rest) => "an import takes only one `*`",
            _ => return Ok(Selection::Rest),
        };
        Err(self.fail(Diagnostic::error(E0113, message).at(self.previous)))
    }

    fn option(&mut self) -> Parsed<ItemKind> {
        self.advance();
        let name = self.name()?;
        self.expect(Token::Colon, "`:` and the option's type")?;
        let ty = self.expression()?;
        let default = self.after(Token::Equals, Self::expression)?;
        self.semicolon()?;
        Ok(ItemKind::Option(name, ty, default))
    }

    /// A block's keyword, and its name if it has one.
    fn block_name(&mut self) -> Parsed<Option<Ident>> {
        self.advance();
        (self.token == Token::Name).then(|| self.name()).transpose()
    }

    fn fields(&mut self, site: Site) -> Parsed<Vec<Field>> {
        self.expect(Token::OpenBrace, "`{`")?;
        self.list(Token::CloseBrace, |parser| parser.field(site))
    }

    fn field(&mut self, site: Site) -> Parsed<Field> {
        let attributes = self.attributes()?;
        self.check(&attributes, site);
        if let (Site::Parameter, Some(first)) = (site, attributes.first()) {
            self.require(Dialect::Kiln, "an attribute on a parameter", first.2);
        }
        let mode = if site == Site::Parameter { self.mode() } else { None };
        let name = self.name()?;
        self.expect(Token::Colon, "`:` and a type")?;
        Ok(Field { attributes, mode, name, ty: self.expression()? })
    }

    fn function(&mut self, has_body: bool) -> Parsed<ItemKind> {
        self.advance();
        let name = self.name()?;
        let generics = self.after(Token::OpenBracket, |parser| {
            parser.require(Dialect::Kiln, "a generic function", parser.previous);
            parser.list(Token::CloseBracket, |parser| {
                Ok((parser.name()?, parser.after(Token::Colon, Self::expression)?))
            })
        })?;
        self.expect(Token::OpenParen, "`(`")?;
        let params = self.list(Token::CloseParen, |parser| parser.field(Site::Parameter))?;
        let result = self.after(Token::Arrow, |parser| {
            if (parser.token, parser.following.0) != (Token::OpenParen, Token::CloseParen) {
                return parser.expression().map(Some);
            }
            parser.advance();
            parser.advance();
            Ok(None)
        })?;
        let body = if has_body { Some(self.block()?) } else { self.semicolon().map(|()| None)? };
        let (generics, result) = (generics.unwrap_or_default(), result.flatten());
        Ok(ItemKind::Function(Box::new(Function {
            name,
            generics,
            params,
            result,
            body,
            end: self.previous,
        })))
    }

    fn inline_module(&mut self, attributes: Vec<Attribute>) -> Parsed<ItemKind> {
        let span = self.advance();
        let name = (self.token != Token::Semicolon).then(|| self.path()).transpose()?;
        if self.token == Token::Semicolon {
            return Err(self.fail(Diagnostic::error(E0112, "a file has only one header").at(span)));
        }
        self.expect(Token::OpenBrace, "`{`")?;
        let mut module = ModuleDecl { attributes, name, items: Vec::new(), span };
        let outer = self.language;
        self.enter_module(&module);
        module.items = self.items(Token::CloseBrace);
        self.language = outer;
        self.expect(Token::CloseBrace, "`}`")?;
        Ok(ItemKind::Module(module))
    }

    /// Skips to where the next item of the module with `level` braces around its items may start.
    fn skip_item(&mut self, level: usize) {
        loop {
            match self.token {
                Token::End => return,
                // These stand in no block, so a brace before them was never closed.
                Token::Fn | Token::Struct | Token::External => return self.braces = level,
                Token::CloseBrace if self.braces == level && level > 0 => return,
                last @ (Token::Semicolon | Token::CloseBrace) => {
                    self.advance();
                    if self.braces <= level && (last == Token::Semicolon || self.token != Token::Semicolon) {
                        return;
                    }
                }
                _ => _ = self.advance(),
            }
        }
    }
}
