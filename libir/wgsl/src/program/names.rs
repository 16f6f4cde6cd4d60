//! Finds what each name in a declaration means: a local, a declaration, an import, or what is predeclared, in that order.

use std::ops::Range;

use kiln_ir::{Diagnostic, Id, Span, TexelFormat};
use kiln_syntax::suggest;

use super::files::{Entry, Scope, declared_twice};
use super::{DeclId, FileId, Linker, Meaning, reserved};
use crate::errors::Result;
use crate::predeclared::{Kind, Predeclared};
use crate::syntax::*;

#[derive(Clone, Copy)]
pub(super) struct Local {
    id: LocalId,
    /// Its place in [`Binder::hidden`].
    position: usize,
    span: Span,
    /// A `const` has its value even where its declaration is skipped.
    is_constant: bool,
}

impl Linker<'_> {
    pub(super) fn bind(&mut self, decl: DeclId) {
        let (file, item) = (self.program.decls[decl].file, self.program.decls[decl].item);
        let tree = self.program.files[file].tree.clone();
        let (hidden, skipped) = Default::default();
        let mut binder = Binder {
            linker: self,
            tree: &tree,
            file,
            decl,
            hidden,
            scope_start: 0,
            innermost: None,
            skipped,
        };
        binder.item(&tree.items[item]);
    }
}

struct Binder<'b, 'l> {
    linker: &'b mut Linker<'l>,
    tree: &'b Tree,
    file: FileId,
    decl: DeclId,
    /// For each local in scope, its name and what that meant before.
    hidden: Vec<(Symbol, Option<Local>)>,
    /// Where the innermost scope starts in `hidden`.
    scope_start: usize,
    innermost: Option<Loop>,
    /// For each `continuing` around here, the places in `hidden` of the locals that a `continue` skips, and that `continue`.
    skipped: Vec<(Range<usize>, Span)>,
}

#[derive(Clone, Copy)]
struct Loop {
    /// How many locals were in scope before the statement of its body that is at hand.
    declared: usize,
    /// That number at its first `continue`, and the place of that.
    first_continue: Option<(usize, Span)>,
}

impl Binder<'_, '_> {
    fn item(&mut self, item: &Item) {
        self.attributes(&item.attributes);
        match &item.kind {
            ItemKind::Variable(variable) => self.variable(variable),
            &ItemKind::Alias(_, expr) | &ItemKind::ConstAssert(expr) => self.expr(expr),
            ItemKind::Struct(_, members) => self.fields(members),
            ItemKind::Function(function) => {
                self.fields(&function.params);
                if let Some((attributes, ty)) = &function.result {
                    self.attributes(attributes);
                    self.expr(*ty);
                }
                // The parameters share the body's scope.
                self.scoped(|binder| {
                    for param in &function.params {
                        binder.declare(param.name, param.local, false);
                    }
                    binder.statements(&function.body.statements);
                });
            }
            _ => {}
        }
    }

    fn fields(&mut self, fields: &[Field]) {
        for field in fields {
            self.attributes(&field.attributes);
            self.expr(field.ty);
        }
    }

    /// The arguments of other attributes are words with meanings of their own.
    fn attributes(&mut self, attributes: &[Attribute]) {
        for attribute in attributes {
            if let "align" | "binding" | "blend_src" | "group" | "id" | "location" | "size"
            | "subgroup_size" | "workgroup_size" = self.tree[attribute.name.symbol].as_str()
            {
                self.exprs(attribute.args());
            }
        }
    }

    fn variable(&mut self, variable: &Variable) {
        self.exprs(&variable.template);
        self.exprs(variable.ty.as_slice());
        self.exprs(variable.value.as_slice());
    }

    fn block(&mut self, block: &Block) {
        self.scoped(|binder| binder.statements(&block.statements));
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        use StatementKind::*;
        match &statement.kind {
            Empty | Break | Discard | Return(None) | Error(None) => {}
            &Error(Some((name, local))) => self.declare(name, local, false),
            Block(block) => self.block(block),
            Variable(variable) => {
                self.variable(variable);
                self.declare(variable.name, variable.local, variable.keyword == Keyword::Const);
            }
            &Assign { target, value, .. } => self.exprs(&[target, value]),
            &(Step { target: expr, .. }
            | Phony(expr)
            | Call(expr)
            | BreakIf(expr)
            | Return(Some(expr))
            | ConstAssert(expr)) => self.expr(expr),
            If(branch) => {
                self.expr(branch.condition);
                self.block(&branch.then);
                self.statements(branch.otherwise.as_slice());
            }
            Switch(switch) => {
                self.expr(switch.selector);
                for clause in &switch.clauses {
                    for selector in &clause.selectors {
                        if let &Selector::Value(value) = selector {
                            self.expr(value);
                        }
                    }
                    self.block(&clause.body);
                }
            }
            Loop(body) => self.loop_body(body),
            While(condition, body) => {
                self.expr(*condition);
                self.loop_body(body);
            }
            For(header) => self.scoped(|binder| {
                binder.statements(header.init.as_slice());
                binder.exprs(header.condition.as_slice());
                binder.loop_body(&header.body);
                binder.statements(header.update.as_slice());
            }),
            Continue => {
                if let Some(innermost) = &mut self.innermost {
                    innermost.first_continue.get_or_insert((innermost.declared, statement.span));
                }
            }
            Continuing(block) => {
                let (depth, first) = (self.skipped.len(), self.innermost.and_then(|it| it.first_continue));
                self.skipped.extend(first.map(|(declared, span)| (declared..self.hidden.len(), span)));
                self.block(block);
                self.skipped.truncate(depth);
            }
        }
    }

    fn loop_body(&mut self, body: &Block) {
        let outer = self.innermost.take();
        self.scoped(|binder| {
            for statement in &body.statements {
                let first_continue = binder.innermost.and_then(|it| it.first_continue);
                binder.innermost = Some(Loop { declared: binder.hidden.len(), first_continue });
                binder.statement(statement);
            }
        });
        self.innermost = outer;
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.scope_start, self.hidden.len());
        walk(self);
        let locals = &mut self.linker.scopes[self.file.index()].locals;
        for (symbol, earlier) in self.hidden.drain(self.scope_start..).rev() {
            locals[symbol] = earlier;
        }
        self.scope_start = outer;
    }

    fn declare(&mut self, Ident { symbol, span }: Ident, id: LocalId, is_constant: bool) {
        self.linker.messages.recover(reserved::check_name(&self.tree[symbol], span));
        let local = Local { id, position: self.hidden.len(), span, is_constant };
        let earlier = self.scope().locals[symbol].replace(local);
        if let Some(first) = earlier.filter(|earlier| earlier.position >= self.scope_start) {
            self.linker.messages.add(declared_twice(&self.tree[symbol], span, first.span));
        }
        self.hidden.push((symbol, earlier));
    }

    fn exprs(&mut self, exprs: &[ExprId]) {
        for &expr in exprs {
            self.expr(expr);
        }
    }

    fn expr(&mut self, id: ExprId) {
        let Expr { kind, span } = &self.tree[id];
        let meaning = match kind {
            ExprKind::Literal(..) | ExprKind::Text(_) => return,
            &(ExprKind::Parenthesized(inner) | ExprKind::Unary(_, inner) | ExprKind::Member(inner, _)) => {
                return self.expr(inner);
            }
            &ExprKind::Index(base, index) => return self.exprs(&[base, index]),
            ExprKind::Call(callee, args) => {
                self.expr(*callee);
                return self.exprs(args);
            }
            ExprKind::Chain(first, links) => {
                self.expr(*first);
                for &(_, operand) in links {
                    self.expr(operand);
                }
                return;
            }
            &ExprKind::Name(symbol) => self.name(Ident { symbol, span: *span }),
            ExprKind::Path(path) => {
                self.exprs(&path.template);
                match &path.modules[..] {
                    [] => self.name(path.name),
                    modules => self.linker.follow_path(self.file, modules, path.name).map(Meaning::Decl),
                }
            }
        };
        let meaning = self.linker.messages.recover(meaning).unwrap_or_default();
        if let Meaning::Decl(used) = meaning
            && self.linker.last_user[used].replace(self.decl) != Some(self.decl)
        {
            self.linker.program.decls[self.decl].uses.push((used, *span));
        }
        self.linker.program.files[self.file].meanings[id] = meaning;
    }

    fn name(&mut self, name: Ident) -> Result<Meaning> {
        let scope = &self.linker.scopes[self.file.index()];
        if let Some(local) = scope.locals[name.symbol] {
            if let Some((_, jump)) =
                self.skipped.iter().find(|(skipped, _)| skipped.contains(&local.position))
                && (!local.is_constant || self.linker.messages.is_strict)
            {
                let error = error!(
                    INVALID,
                    name.span, "a `continue` skips the declaration of `{}`", self.tree[name.symbol]
                );
                return Err(error.note_at(*jump, "it comes here from this").into());
            }
            return Ok(Meaning::Local(local.id));
        }
        if let Some(known) = scope.meanings[name.symbol] {
            return Ok(known);
        }
        let meaning = self.at_module_scope(name);
        // A name that means nothing is reported once.
        self.scope().meanings[name.symbol] = Some(meaning.as_ref().copied().unwrap_or_default());
        meaning
    }

    fn at_module_scope(&mut self, Ident { symbol, span }: Ident) -> Result<Meaning> {
        let name = self.tree[symbol].as_str();
        match self.scope().names[symbol] {
            Some(Entry::Decl(decl)) => return Ok(Meaning::Decl(decl)),
            Some(Entry::Import(import, _)) => {
                return self.linker.follow_import(self.file, import).map(Meaning::Decl);
            }
            None => {}
        }
        let Some(predeclared) = Predeclared::named(name) else {
            let format = TexelFormat::ALL.iter().find(|format| format.name() == name);
            if format == Some(&TexelFormat::R64Uint) {
                strictly!(self.linker.messages, span, "only wgpu has `{name}`");
            }
            return format
                .map(|&format| Meaning::Format(format))
                .ok_or_else(|| self.unknown(name, span).into());
        };
        if let Kind::Refused(lack) = predeclared.kind() {
            fail!(UNSUPPORTED, span, "Kiln does not support {}", lack.describe());
        }
        if !predeclared.is_standard() {
            strictly!(self.linker.messages, span, "only wgpu has `{name}`");
        }
        Ok(Meaning::Predeclared(predeclared))
    }

    #[cold]
    fn unknown(&self, name: &str, span: Span) -> Diagnostic {
        let error = error!(UNKNOWN_NAME, span, "there is nothing called `{name}` here");
        if self.linker.messages.is_full() {
            return error;
        }
        if let Some(ours) = wgsl_word_for(name) {
            return error.help(format!("WGSL calls it `{ours}`"));
        }
        let scope = &self.linker.scopes[self.file.index()];
        let in_scope =
            self.tree.words.symbols().filter(|&it| scope.locals[it].is_some() || scope.names[it].is_some());
        let formats: Vec<_> = TexelFormat::ALL.iter().map(|format| format.name()).collect();
        let mut known: Vec<&str> = Predeclared::standard_names().collect();
        known.extend(
            in_scope.map(|symbol| self.tree[symbol].as_str()).chain(formats.iter().map(String::as_str)),
        );
        suggest(error, name, known)
    }

    fn scope(&mut self) -> &mut Scope {
        &mut self.linker.scopes[self.file.index()]
    }
}

/// For what GLSL and HLSL call `name`.
fn wgsl_word_for(name: &str) -> Option<&'static str> {
    Some(match name {
        "float" => "f32",
        "int" => "i32",
        "uint" => "u32",
        "half" => "f16",
        "float2" => "vec2f",
        "float3" => "vec3f",
        "float4" => "vec4f",
        "mat2" | "float2x2" => "mat2x2f",
        "mat3" | "float3x3" => "mat3x3f",
        "mat4" | "float4x4" => "mat4x4f",
        "lerp" => "mix",
        "rsqrt" => "inverseSqrt",
        "dFdx" | "ddx" => "dpdx",
        "dFdy" | "ddy" => "dpdy",
        "barrier" => "workgroupBarrier",
        "texelFetch" => "textureLoad",
        _ => return None,
    })
}
