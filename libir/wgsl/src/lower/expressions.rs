//! Expressions: the walk, names, and the step from a place in memory to its value.

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, InstKind, Op, Space, Span, Swizzle, Type, Value, limits};

use super::{Code, Entity, Operand, Phase, Reference};
use crate::errors::{Fault, Result};
use crate::predeclared::Kind;
use crate::program::Meaning;
use crate::syntax::{Expr, ExprId, ExprKind, ItemKind, Lane, UnaryOp};
use crate::types::Ty;

/// What an expression is, before anything asks for its value.
#[derive(Clone, Copy)]
pub(super) enum Term {
    Value(Operand),
    Reference(Reference),
    /// Several lanes of a vector in memory.
    Swizzle(Reference, Swizzle),
}

impl Code<'_> {
    pub(super) fn value(&mut self, expr: ExprId) -> Result<Operand> {
        let term = self.term(expr)?;
        self.read(term, self.tree[expr].span)
    }

    /// The value of an expression that must be known by `phase`, as `what` asks.
    pub(super) fn fixed(&mut self, expr: ExprId, phase: Phase, what: &str) -> Result<Operand> {
        let outer = (self.is_fixed, self.is_skipped);
        (self.is_fixed, self.is_skipped) = (true, false);
        let value = self.value(expr);
        (self.is_fixed, self.is_skipped) = outer;
        match value? {
            value if value.phase <= phase => Ok(value),
            late => Err(self.not_fixed(late, what).into()),
        }
    }

    pub(super) fn not_fixed(&self, late: Operand, what: &str) -> Diagnostic {
        let cause = if late.phase == Phase::Override {
            "depends on an override"
        } else {
            "is known only at run time"
        };
        error!(INVALID, late.span, "{what} must be constant, but {} {cause}", self.quote(late.span))
    }

    pub(super) fn term(&mut self, expr: ExprId) -> Result<Term> {
        let &Expr { ref kind, span } = &self.tree[expr];
        let value = match *kind {
            ExprKind::Literal(lane, bits) => self.literal(lane, bits, span)?,
            ExprKind::Text(_) => {
                fail!(INVALID, span, "a string can only be the format of `print` or `assert`")
            }
            ExprKind::Name(_) | ExprKind::Path(_) => match self.entity(expr)? {
                Some(Entity::Value(value)) => value,
                Some(Entity::Variable(variable)) => return Ok(self.handle_or_reference(variable, span)),
                _ => return Err(self.misused(expr, "a value")),
            },
            ExprKind::Parenthesized(inner) => return self.term(inner),
            ExprKind::Call(callee, ref args) => match self.call(callee, args, span)? {
                Some(value) => value,
                None => fail!(MISMATCH, span, "{} returns nothing", self.quote(self.tree[callee].span)),
            },
            ExprKind::Unary(UnaryOp::AddressOf, operand) => self.address_of(operand, span)?,
            ExprKind::Unary(UnaryOp::Dereference, operand) => {
                let pointer = self.value(operand)?;
                return match self.pointee(pointer) {
                    Some(reference) => Ok(Term::Reference(reference)),
                    None => fail!(MISMATCH, span, "`*` takes a pointer, not {}", self.show(pointer.ty)),
                };
            }
            ExprKind::Unary(op, operand) => {
                let operand = self.value(operand)?;
                self.unary(op, operand, span)?
            }
            ExprKind::Chain(first, ref links) => self.chain(first, links, span)?,
            ExprKind::Index(base, index) => return self.index(base, index, span),
            ExprKind::Member(base, name) => return self.member_of(base, name, span),
        };
        Ok(Term::Value(value))
    }

    #[inline]
    fn literal(&mut self, lane: Lane, bits: u64, span: Span) -> Result<Operand> {
        if let Lane::Of(scalar) = lane {
            self.enabled(scalar, "f16", span)?;
            if scalar.bytes() == 8 {
                strictly!(self.messages, span, "only wgpu has `{lane}`");
            }
        }
        Ok(Operand { ty: lane.ty(), value: self.b.bits(lane.scalar().ty(), bits), phase: Phase::Const, span })
    }

    /// What a name or a path stands for. `None` if it is predeclared.
    #[inline]
    pub(super) fn entity(&self, expr: ExprId) -> Result<Option<Entity>> {
        let Expr { kind, span } = &self.tree[expr];
        let entity = match self.meanings[expr] {
            Meaning::Local(local) => &self.tables.locals[self.file][local],
            Meaning::Decl(decl) => &self.tables.decls[decl],
            Meaning::Unknown if matches!(kind, ExprKind::Name(_) | ExprKind::Path(_)) => {
                return Err(Fault::ECHO);
            }
            _ => return Ok(None),
        };
        if !self.tree.template(expr).is_empty() {
            let error = error!(INVALID, *span, "what a program declares takes no template list");
            return Err(error.help("if `<` and `>` are comparisons, put the first in parentheses").into());
        }
        match (entity, self.meanings[expr]) {
            (Some(entity), _) => Ok(Some(entity.clone())),
            (None, Meaning::Decl(decl)) if self.program.has_stage(decl) => {
                fail!(
                    INVALID,
                    *span,
                    "`{}` is an entry point, which no code can use",
                    self.program.name(decl)
                )
            }
            (None, _) => Err(Fault::ECHO),
        }
    }

    /// The error for an expression that is not the `wanted` kind of thing.
    #[cold]
    pub(super) fn misused(&self, expr: ExprId, wanted: &str) -> Fault {
        let span = self.tree[expr].span;
        let found = match self.meanings[expr] {
            Meaning::Predeclared(name) => match name.kind() {
                Kind::Type(_) => "a type",
                Kind::Function(_) => "a function",
                Kind::Space(_) => "an address space",
                Kind::Access(_) => "an access mode",
                Kind::Role(_) | Kind::Refused(_) => "the role of a cooperative matrix",
            },
            Meaning::Format(_) => "a texel format",
            Meaning::Decl(decl) => match self.program.item(decl).kind {
                ItemKind::Alias(..) | ItemKind::Struct(..) => "a type",
                ItemKind::Function(_) => "a function",
                _ => "a value",
            },
            Meaning::Local(_) | Meaning::Unknown => "a value",
        };
        let error = error!(INVALID, span, "expected {wanted}, but {} is {found}", self.quote(span));
        match self.meanings[expr] {
            Meaning::Decl(decl) => error.note_at(self.program.span(decl), "it is declared here").into(),
            Meaning::Local(_) if wanted != "a value" => {
                error.note("a local declaration has that name").into()
            }
            _ => error.into(),
        }
    }

    /// To name a texture or a sampler is to have it. Any other variable stays a place.
    #[inline]
    pub(super) fn handle_or_reference(&mut self, reference: Reference, span: Span) -> Term {
        if !reference.ty.is_handle() {
            return Term::Reference(reference);
        }
        Term::Value(self.run(Op::Load, &[reference.pointer], reference.ty, span))
    }

    /// The value of `term`, which is at `span`.
    #[inline]
    pub(super) fn read(&mut self, term: Term, span: Span) -> Result<Operand> {
        match term {
            Term::Value(value) => Ok(Operand { span, ..value }),
            Term::Reference(reference) => self.load(reference, span),
            Term::Swizzle(vector, swizzle) => {
                let vector = self.load(vector, span)?;
                self.swizzle(vector, swizzle.lanes(), span)
            }
        }
    }

    fn load(&mut self, place: Reference, span: Span) -> Result<Operand> {
        let Reference { pointer, ty, .. } = place;
        if ty.lane().is_none() {
            if matches!(ty, Ty::Buffer(_)) {
                fail!(MISMATCH, span, "a `buffer` is read through `bufferView`");
            }
            let ir = self.ir(ty);
            if !self.b.module.types.is_data(ir) {
                let error =
                    error!(MISMATCH, span, "{} has no fixed size, so it cannot be copied", self.show(ty));
                return Err(error.help("index it, or take its address with `&`").into());
            }
            if matches!(ty, Ty::Atomic(_)) {
                let error = error!(
                    INVALID,
                    span,
                    "{} is an atomic, which only the atomic functions read",
                    self.quote(span)
                );
                return Err(error.help("write `atomicLoad(&..)`").into());
            }
            if self.tables.types.has_atomics(ty) {
                strictly!(self.messages, span, "{} holds atomics, so it cannot be copied", self.show(ty));
            }
        }
        if self.is_view(pointer) {
            return Ok(self.load_view(place, Op::Load, span));
        }
        Ok(self.run(Op::Load, &[pointer], ty, span))
    }

    fn address_of(&mut self, operand: ExprId, span: Span) -> Result<Operand> {
        match self.term(operand)? {
            Term::Reference(Reference { mut pointer, ty, space, is_lane: false })
                if space != Space::Handle =>
            {
                if let (Ty::Buffer(id), Value::Global(_)) = (ty, pointer) {
                    self.b.span = span;
                    pointer = self.whole_view(pointer, self.tables.types.buffer_size(id));
                }
                Ok(Operand {
                    ty: self.tables.types.pointer(space, ty),
                    value: pointer,
                    phase: Phase::Runtime,
                    span,
                })
            }
            Term::Reference(Reference { is_lane: true, .. }) | Term::Swizzle(..) => {
                fail!(INVALID, span, "the lanes of a vector have no address")
            }
            _ => Err(error!(INVALID, span, "{} has no address", self.quote(self.tree[operand].span))
                .note("only a `var` has one, unless it is a texture or a sampler")
                .into()),
        }
    }

    /// The place that `pointer` points at, if it is a pointer.
    #[inline]
    pub(super) fn pointee(&self, pointer: Operand) -> Option<Reference> {
        let Ty::Pointer(id) = pointer.ty else { return None };
        let target = self.tables.types[id];
        Some(Reference { pointer: pointer.value, ty: target.pointee, space: target.space, is_lane: false })
    }

    /// Appends an op whose result is known only at run time.
    #[inline]
    pub(super) fn run(&mut self, op: Op, args: &[Value], ty: Ty, span: Span) -> Operand {
        let ir = self.ir(ty);
        Operand { ty, value: self.emit(op, args, ir, span), phase: Phase::Runtime, span }
    }

    /// Appends an op. Its types have been checked by WGSL's rules, and the verifier checks them by the IR's.
    #[inline]
    pub(super) fn emit(&mut self, op: Op, args: &[Value], ty: Type, span: Span) -> Value {
        self.b.span = span;
        self.b.push(InstKind::Op(op), args.into(), &[ty])[0]
    }

    /// Fails once the body is longer than any module may be.
    #[inline]
    pub(super) fn check_length(&self, span: Span) -> Result<()> {
        if self.b.body.insts.len() <= limits::INSTS {
            return Ok(());
        }
        let message = format!("this function is past the limit of {} instructions", limits::INSTS);
        Err(Diagnostic::error(E0904, message).at(span).into())
    }
}
