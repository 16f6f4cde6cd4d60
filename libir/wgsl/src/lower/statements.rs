//! Statements, and of them the ones after which control always goes on: declarations and assignments.

use kiln_build::End;
use kiln_ir::{Access, AtomicOp, InstKind, Op, Ordering, Space, Span, Stage, Value};

use super::attributes::Site;
use super::control::Continuing;
use super::expressions::Term;
use super::placement::Parts;
use super::{Code, Entity, Operand, Phase, Reference};
use crate::errors::{Fault, Result};
use crate::program::Meaning;
use crate::syntax::{BinaryOp, ExprId, ExprKind, Keyword, Lane, Statement, StatementKind, Variable};
use crate::types::{Ty, space_name};

impl Code<'_> {
    pub(super) fn statement(&mut self, statement: &Statement) -> End {
        use StatementKind::*;
        let is_compound =
            matches!(statement.kind, Block(_) | If(_) | Switch(_) | Loop(_) | For(_) | While(..));
        let outcome = self
            .check_attributes(&statement.attributes, if is_compound { Site::Compound } else { Site::Other });
        self.messages.recover(outcome);
        let outcome = self.lower_statement(statement);
        // Nothing follows a `return`, even if its value is wrong.
        let presumed = if matches!(statement.kind, Return(_)) { End::NEVER } else { End::NEXT };
        self.messages.recover(outcome).unwrap_or(presumed)
    }

    fn lower_statement(&mut self, &Statement { ref kind, span, .. }: &Statement) -> Result<End> {
        use StatementKind::*;
        self.b.span = span;
        match *kind {
            Empty => {}
            Error(_) => return Err(Fault::ECHO),
            Block(ref block) => return Ok(self.block(block)),
            If(ref branch) => return Ok(self.branch(branch, span)),
            Switch(ref switch) => return Ok(self.switch(switch, span)),
            Loop(ref body) => return Ok(self.plain_loop(body, span)),
            While(condition, ref body) => {
                return Ok(self.repeat(
                    Some(condition),
                    body,
                    &body.statements,
                    super::control::Continuing::Nothing,
                    span,
                ));
            }
            For(ref header) => return Ok(self.for_loop(header, span)),
            Break | Continue => return self.leave(matches!(kind, Break), span),
            Return(value) => return self.give_back(value, span),
            StatementKind::Continuing(_) => {
                fail!(INVALID, span, "`continuing` is the last thing in a `loop`")
            }
            BreakIf(_) => {
                let error = error!(INVALID, span, "`break if` is the last thing in a `continuing`");
                return Err(error.help("elsewhere, write `if condition { break; }`").into());
            }
            Discard => {
                self.restrict("discard", span, &[Stage::Fragment]);
                self.discard();
            }
            ConstAssert(condition) => self.const_assert(condition)?,
            Variable(ref variable) => {
                let entity = self.local(variable, span)?;
                self.tables.locals[self.file][variable.local] = Some(entity);
            }
            Assign { target, op, value } => self.assign(target, op, Some(value), span)?,
            Step { target, op } => self.assign(target, Some(op), None, span)?,
            Phony(value) => self.value(value).map(drop)?,
            Call(call) => self.call_statement(call)?,
        }
        Ok(End::NEXT)
    }

    fn for_loop(&mut self, header: &crate::syntax::For, span: Span) -> End {
        self.statements(header.init.as_slice());
        let update = header.update.as_ref().map_or(Continuing::Nothing, Continuing::Update);
        self.repeat(header.condition, &header.body, &header.body.statements, update, span)
    }

    fn local(&mut self, variable: &Variable, span: Span) -> Result<Entity> {
        match variable.keyword {
            Keyword::Const => return self.constant(variable),
            Keyword::Override => fail!(INVALID, span, "an `override` is declared at module scope"),
            Keyword::Let | Keyword::Var => {}
        }
        let declared = variable.ty.map(|ty| self.ty(ty)).transpose()?;
        let value = variable.value.map(|value| self.value(value)).transpose();
        let typed = value.and_then(|value| self.declared_type(variable, declared, value));
        let (ty, value) = match declared {
            // The name's uses can be checked, even if its value is wrong.
            Some(ty) if typed.is_err() && ty.lane().is_some() => {
                self.messages.recover(typed);
                let ir = self.ir(ty);
                (ty, Some(self.b.zero(ir)))
            }
            _ => typed?,
        };
        let name = self.tree[variable.name.symbol].clone();
        if let (Keyword::Let, Some(value)) = (variable.keyword, value) {
            self.b.name(value, name);
            return Ok(Entity::Value(Operand { ty, value, phase: Phase::Runtime, span }));
        }
        if let [space, rest @ ..] = &*variable.template
            && (self.space(*space, rest.first().copied())? != Space::Function || rest.len() > 1)
        {
            fail!(INVALID, self.tree[*space].span, "only `var<function>` can be declared in a function");
        }
        self.refuse_parts(ty, Parts::NONE, "a local variable", variable.name.span)?;
        let (ir, initial) = (self.ir(ty), value.filter(|&value| !self.b.module.is_zero(value)));
        let pointer = self.emit(Op::Var, initial.as_slice(), ir.pointer(Space::Function), span);
        self.b.name(pointer, name);
        Ok(Entity::Variable(Reference { pointer, ty, space: Space::Function, is_lane: false }))
    }

    /// `target = value`, `target op= value`, or without a value `target++` or `target--`.
    fn assign(
        &mut self,
        target: ExprId,
        op: Option<BinaryOp>,
        value: Option<ExprId>,
        span: Span,
    ) -> Result<()> {
        let (place, target_span) = (self.term(target)?, self.tree[target].span);
        let ty = match place {
            Term::Reference(reference) => {
                self.check_writable(reference, target).map(|()| reference.ty.loaded())?
            }
            Term::Swizzle(vector, swizzle) => {
                let lanes = swizzle.lanes();
                if (1..lanes.len()).any(|at| lanes[..at].contains(&lanes[at])) {
                    fail!(INVALID, target_span, "this assigns to one lane twice");
                }
                self.check_writable(vector, target)?;
                Ty::Lanes(vector.ty.lane().expect("a vector"), lanes.len() as u8)
            }
            Term::Value(operand) => return Err(self.not_assignable(target, operand)),
        };
        let old = op.map(|_| self.read(place, target_span)).transpose()?;
        let mut new = match value {
            Some(value) => self.value(value)?,
            None if matches!(ty, Ty::Lanes(lane, 1) if lane.scalar().is_integer()) => {
                self.number(ty, 1.0, span)
            }
            None => fail!(MISMATCH, target_span, "`++` and `--` are for integers, not {}", self.show(ty)),
        };
        if let Some((op, old)) = op.zip(old) {
            new = self.binary(op, old, new, span)?;
        }
        let new = self.convert(new, ty)?.value;
        self.write(place, new, span);
        Ok(())
    }

    fn write(&mut self, place: Term, value: Value, span: Span) {
        self.b.span = span;
        match place {
            Term::Reference(Reference { pointer, ty: Ty::Atomic(_), .. }) => {
                self.b.effect(Op::Atomic(AtomicOp::Store, Ordering::Relaxed), &[pointer, value])
            }
            Term::Reference(Reference { pointer, .. }) if self.is_view(pointer) => {
                self.store_view(pointer, value)
            }
            Term::Reference(Reference { pointer, .. }) => {
                self.b.push(InstKind::Op(Op::Store), [pointer, value][..].into(), &[]);
            }
            Term::Swizzle(vector, swizzle) => {
                let scalar = vector.ty.lane().expect("a vector").ty();
                for position in 0..swizzle.lanes().len() as u32 {
                    let (lane, part) =
                        (self.part(place, scalar, position, span), self.b.extract(value, position));
                    self.write(lane, part, span);
                }
            }
            Term::Value(_) => unreachable!("a value is no place"),
        }
    }

    fn check_writable(&mut self, Reference { ty, space, .. }: Reference, target: ExprId) -> Result<()> {
        let span = self.tree[target].span;
        if !space.is_writable() {
            let error = error!(
                INVALID,
                span,
                "{} is in `{}` memory, which is read-only",
                self.quote(span),
                space_name(space)
            );
            return Err(match space {
                Space::Storage(Access::Read) => {
                    error.help("a buffer that is written is declared `var<storage, read_write>`")
                }
                _ => error,
            }
            .into());
        }
        self.refuse_parts(ty, Parts { atomics: true, ..Parts::NONE }, "an assignment", span)?;
        if self.tables.types.has_atomics(ty) {
            strictly!(self.messages, span, "an atomic is written with `atomicStore`");
        }
        Ok(())
    }

    fn not_assignable(&self, target: ExprId, operand: Operand) -> Fault {
        let (mut root, span) = (target, self.tree[target].span);
        while let ExprKind::Member(base, _) | ExprKind::Index(base, _) | ExprKind::Parenthesized(base) =
            self.tree[root].kind
        {
            root = base;
        }
        let error = error!(INVALID, span, "{} is a value, so it cannot be assigned to", self.quote(span));
        let declared = match self.meanings[root] {
            _ if matches!(operand.ty, Ty::Pointer(_)) => {
                return error.help("to write what it points at, put `*` before it").into();
            }
            Meaning::Local(local)
                if let Some(Entity::Value(value)) = self.tables.locals[self.file][local] =>
            {
                value.span
            }
            Meaning::Decl(decl) => self.program.span(decl),
            _ => return error.into(),
        };
        error.note_at(declared, "it is declared here").help("what changes is declared with `var`").into()
    }

    /// A constant with `number` in every lane.
    pub(super) fn number(&mut self, ty: Ty, number: f64, span: Span) -> Operand {
        debug_assert!(ty.lane().is_some_and(|lane| lane != Lane::BOOL));
        let ir = self.ir(ty);
        Operand { ty, value: self.b.number(ir, number), phase: Phase::Const, span }
    }
}
