//! Members, elements, columns and lanes, of values and of places.

use kiln_build::Checked;
use kiln_ir::{Op, Span, Swizzle};
use kiln_syntax::{counted, quoted_list, suggest};
use smallvec::SmallVec;

use super::expressions::Term;
use super::{Code, Operand, Phase, Reference};
use crate::errors::Result;
use crate::syntax::{ExprId, Ident, Lane};
use crate::types::{StructId, Ty};

impl Code<'_> {
    pub(super) fn index(&mut self, base: ExprId, index: ExprId, span: Span) -> Result<Term> {
        let (base, ty) = self.base(base)?;
        let index = self.value(index)?;
        let index = self.as_index(index, "an index")?;
        let position = self.constant_integer(index);
        let (element, count) = match (ty, position) {
            (Ty::Struct(id), Some(position))
                if (0..self.tables.types[id].members.len() as i128).contains(&position) =>
            {
                strictly!(self.messages, span, "a struct's members have names, and no index");
                return Ok(self.field(base, id, position as u32, span));
            }
            _ => match self.tables.types.element(ty) {
                Some(found) => found,
                None => fail!(MISMATCH, span, "{} has no elements to index", self.show(ty)),
            },
        };
        let Some(position) = position else { return self.dynamic_part(base, index, span) };
        if position >= 0 && count.is_none_or(|count| position < count.into()) {
            return Ok(self.part(base, element, position as u32, span));
        }
        self.no_value(match position {
            ..0 => error!(NO_VALUE, index.span, "index {position} is negative"),
            _ => error!(NO_VALUE, index.span, "index {position} is past the end of {}", self.show(ty)),
        })?;
        Ok(self.part(base, element, 0, span))
    }

    pub(super) fn member_of(&mut self, base: ExprId, name: Ident, span: Span) -> Result<Term> {
        let (base, ty) = self.base(base)?;
        let word = self.tree[name.symbol].as_str();
        match ty {
            Ty::Struct(id) => match self.tables.types[id].position(word) {
                Some(position) => Ok(self.field(base, id, position, span)),
                None => Err(self.unknown_member(id, word, name.span).into()),
            },
            Ty::Lanes(lane, count @ 2..) => {
                let lanes = self.lanes(word, ty, count, name.span)?;
                Ok(match (base, &lanes[..]) {
                    (_, &[only]) => self.part(base, lane.ty(), only.into(), span),
                    (Term::Value(vector), _) => Term::Value(self.swizzle(vector, &lanes, span)?),
                    (Term::Reference(vector), _) => Term::Swizzle(vector, Swizzle::new(&lanes)),
                    (Term::Swizzle(vector, outer), _) => {
                        let lanes: SmallVec<[u8; 4]> =
                            lanes.iter().map(|&at| outer.lanes()[usize::from(at)]).collect();
                        Term::Swizzle(vector, Swizzle::new(&lanes))
                    }
                })
            }
            _ => {
                let error = error!(MISMATCH, name.span, "{} has no member `{word}`", self.show(ty));
                Err(match ty {
                    Ty::Array(_) if word == "length" => error.help("write `arrayLength(&array)`"),
                    Ty::Lanes(..) => error.help("to repeat a scalar, write `vec3(value)`"),
                    _ => error,
                }
                .into())
            }
        }
    }

    /// What is indexed or has a member, and its type. A pointer stands for its place.
    #[inline]
    fn base(&mut self, expr: ExprId) -> Result<(Term, Ty)> {
        Ok(match self.term(expr)? {
            Term::Value(pointer) if let Some(place) = self.pointee(pointer) => {
                (Term::Reference(place), place.ty)
            }
            term @ (Term::Value(Operand { ty, .. }) | Term::Reference(Reference { ty, .. })) => (term, ty),
            term @ Term::Swizzle(vector, swizzle) => {
                (term, Ty::Lanes(vector.ty.lane().expect("a vector"), swizzle.lanes().len() as u8))
            }
        })
    }

    fn field(&mut self, base: Term, id: StructId, position: u32, span: Span) -> Term {
        let ty = self.tables.types[id].members[position as usize].ty;
        match base {
            Term::Reference(whole) => self.place_in(whole, Op::Member(position), &[whole.pointer], ty, span),
            _ => self.part(base, ty, position, span),
        }
    }

    /// The part at a constant `position`, which is a `ty`.
    pub(super) fn part(&mut self, base: Term, ty: Ty, position: u32, span: Span) -> Term {
        let (whole, position) = match base {
            Term::Value(whole) => {
                self.b.span = span;
                return Term::Value(Operand {
                    ty: ty.loaded(),
                    value: self.b.extract(whole.value, position),
                    span,
                    ..whole
                });
            }
            Term::Reference(whole) => (whole, position),
            Term::Swizzle(vector, swizzle) => (vector, swizzle.lanes()[position as usize].into()),
        };
        let index = self.b.u32(position);
        self.place_in(whole, Op::Index, &[whole.pointer, index], ty, span)
    }

    fn dynamic_part(&mut self, base: Term, index: Operand, span: Span) -> Result<Term> {
        let element_of = |code: &Self, ty| code.tables.types.element(ty).expect("it has elements").0;
        let (whole, index) = match base {
            Term::Value(whole) => {
                let whole = self.concretize(whole)?;
                let ty = element_of(self, whole.ty).loaded();
                return self.compute(Op::ExtractDynamic, &[whole, index], ty, span).map(Term::Value);
            }
            Term::Reference(whole) => (whole, index.value),
            Term::Swizzle(vector, swizzle) => {
                let lanes: SmallVec<[u64; 4]> = swizzle.lanes().iter().map(|&lane| lane.into()).collect();
                let ty = self.ir(Ty::Lanes(Lane::U32, lanes.len() as u8));
                let lanes = self.b.module.const_from_words(ty, &lanes).into();
                (vector, self.run(Op::ExtractDynamic, &[lanes, index.value], Ty::U32, span).value)
            }
        };
        Ok(self.place_in(whole, Op::Index, &[whole.pointer, index], element_of(self, whole.ty), span))
    }

    /// The part of `whole` that `op` points at.
    #[inline]
    fn place_in(&mut self, whole: Reference, op: Op, args: &[kiln_ir::Value], ty: Ty, span: Span) -> Term {
        let pointer = match self.b.type_of(whole.pointer).as_pointer() {
            // A volatile buffer's space in the IR is not the source's.
            Some((space, _)) => {
                let ir = self.ir(ty).pointer(space);
                self.emit(op, args, ir, span)
            }
            None => {
                self.b.span = span;
                self.view_part(whole, op, args)
            }
        };
        self.handle_or_reference(
            Reference { pointer, ty, is_lane: matches!(whole.ty, Ty::Lanes(..)), ..whole },
            span,
        )
    }

    pub(super) fn swizzle(&mut self, vector: Operand, lanes: &[u8], span: Span) -> Result<Operand> {
        self.b.span = span;
        let ty = Ty::Lanes(vector.ty.lane().expect("a vector"), lanes.len() as u8);
        Ok(Operand { ty, value: self.b.pick(vector.value, lanes)?, span, ..vector })
    }

    /// The lanes that `letters` pick from a vector of `count`.
    fn lanes(&self, letters: &str, ty: Ty, count: u8, span: Span) -> Result<SmallVec<[u8; 4]>> {
        let spelled_in = |alphabet: &[u8; 4]| -> Option<SmallVec<[u8; 4]>> {
            letters
                .bytes()
                .map(|letter| alphabet.iter().position(|&known| known == letter).map(|at| at as u8))
                .collect()
        };
        let Some(lanes) =
            spelled_in(b"xyzw").or_else(|| spelled_in(b"rgba")).filter(|lanes| lanes.len() <= 4)
        else {
            let error = error!(MISMATCH, span, "{} has no member `{letters}`", self.show(ty));
            return Err(error
                .note("a swizzle is up to four letters, all from `xyzw` or all from `rgba`")
                .into());
        };
        if let Some(at) = lanes.iter().position(|&lane| lane >= count) {
            let lanes = counted(count.into(), "lane");
            fail!(MISMATCH, span, "{} has {lanes}, so it has no `{}`", self.show(ty), &letters[at..=at]);
        }
        Ok(lanes)
    }

    fn unknown_member(&self, id: StructId, name: &str, span: Span) -> kiln_ir::Diagnostic {
        const MOST_LISTED: usize = 8;
        let names = self.tables.types[id].members.iter().map(|member| member.name.as_str());
        let error = error!(UNKNOWN_NAME, span, "{} has no member `{name}`", self.show(Ty::Struct(id)));
        match suggest(error, name, names.clone()) {
            error if error.notes.is_empty() && names.len() <= MOST_LISTED => {
                error.note(format!("it has {}", quoted_list(names, "and")))
            }
            error => error,
        }
    }

    /// `operand` as an `i32` or a `u32`, as `what` must be.
    #[inline]
    pub(super) fn as_index(&mut self, operand: Operand, what: &str) -> Result<Operand> {
        match operand.ty {
            Ty::I32 | Ty::U32 => Ok(operand),
            Ty::Lanes(Lane::AbstractInt, 1) => {
                let is_large = self.constant_integer(operand).is_some_and(|number| number > i32::MAX.into());
                self.convert(operand, if is_large && !self.messages.is_strict { Ty::U32 } else { Ty::I32 })
            }
            other => fail!(MISMATCH, operand.span, "{what} is an `i32` or a `u32`, not {}", self.show(other)),
        }
    }

    /// The value of an integer scalar, if it is a constant expression.
    #[inline]
    pub(super) fn constant_integer(&self, operand: Operand) -> Option<i128> {
        let bits = self.b.module.as_bits(operand.value).filter(|_| operand.phase == Phase::Const)?;
        Some(operand.ty.lane()?.scalar().integer(bits))
    }
}
