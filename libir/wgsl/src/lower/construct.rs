//! Value constructors: zero values, conversions, and values from their parts.

use kiln_build::Checked;
use kiln_ir::{Length, Op, Span, Values};
use kiln_syntax::counted;

use super::convert::{common_lane, phase_of};
use super::placement::Parts;
use super::{Code, Operand, Phase};
use crate::errors::{Fault, Result};
use crate::predeclared::TypeName;
use crate::syntax::Lane;
use crate::types::Ty;

impl Code<'_> {
    /// The type that `vec3(..)`, `mat2x2(..)` or `array(..)` makes.
    pub(super) fn infer(&mut self, name: TypeName, args: &[Operand], span: Span) -> Result<Ty> {
        let lane = common_lane(args, args).or(args.is_empty().then_some(Lane::AbstractInt));
        match (name, lane) {
            (TypeName::Vector(count, _), Some(lane)) => Ok(Ty::Lanes(lane, count)),
            (TypeName::Matrix(columns, rows, _), Some(lane))
                if !args.is_empty()
                    && let Some(lane) = lane.join(Lane::AbstractFloat) =>
            {
                Ok(Ty::Matrix(lane, columns, rows))
            }
            (TypeName::Array, _) if let Some((first, others)) = args.split_first() => {
                let mut element = first.ty;
                for other in others {
                    element = self.tables.types.join(element, other.ty).ok_or_else(|| {
                        let (found, before) = (self.show(other.ty), self.show(element));
                        error!(
                            MISMATCH,
                            other.span, "this element is {found}, but those before it are {before}"
                        )
                    })?;
                }
                self.refuse_parts(element, Parts::NONE, "an array", first.span)?;
                self.array_of(element, Length::Fixed(args.len() as u32), span)
            }
            _ if args.is_empty() => {
                fail!(MISMATCH, span, "without arguments, this needs a template list to say its type")
            }
            _ => fail!(MISMATCH, span, "this cannot be made from ({})", self.show_all(args)),
        }
    }

    pub(super) fn construct(&mut self, ty: Ty, args: &mut [Operand], span: Span) -> Result<Operand> {
        self.refuse_parts(ty, Parts::NONE, "a constructed value", span)?;
        let ir = self.ir(ty);
        match (ty, &*args) {
            (_, []) => return Ok(Operand { ty, value: self.b.zero(ir), phase: Phase::Const, span }),
            (Ty::Lanes(lane, _) | Ty::Matrix(lane, ..), &[only]) if only.ty.with_lane(lane) == ty => {
                return self.cast(only, lane, span);
            }
            (Ty::Lanes(lane, 2..), &[only @ Operand { ty: Ty::Lanes(_, 1), .. }]) => {
                let only = self.convert(only, lane.ty())?;
                return Ok(self.splat(only, ty, span));
            }
            (Ty::Lanes(lane, count @ 2..), _) => {
                let lanes_of = |arg: &Operand| {
                    if let Ty::Lanes(_, count) = arg.ty { Some(usize::from(count)) } else { None }
                };
                match args.iter().map(lanes_of).sum() {
                    Some(given) => self.check_count(ty, count.into(), given, "lane", span)?,
                    None => return Err(self.cannot_make(ty, args, span)),
                }
                self.convert_lanes(args, lane)?;
            }
            (Ty::Matrix(lane, columns, rows), [Operand { ty: Ty::Lanes(_, 1), .. }, ..]) => {
                self.check_count(ty, (columns * rows).into(), args.len(), "scalar", span)?;
                for arg in &mut *args {
                    *arg = self.convert(*arg, lane.ty())?;
                }
                let columns =
                    args.chunks(rows.into()).map(|column| self.compose(Ty::Lanes(lane, rows), column, span));
                let columns: Vec<_> = columns.collect::<Result<_>>()?;
                return self.compose(ty, &columns, span);
            }
            (Ty::Matrix(..) | Ty::Array(_), _)
                if let Some((element, Some(count))) = self.tables.types.element(ty) =>
            {
                let noun = if matches!(ty, Ty::Array(_)) { "element" } else { "column" };
                self.check_count(ty, count as usize, args.len(), noun, span)?;
                for arg in &mut *args {
                    *arg = self.convert(*arg, element)?;
                }
            }
            (Ty::Struct(id), _) => {
                self.check_count(ty, self.tables.types[id].members.len(), args.len(), "member", span)?;
                for (position, arg) in args.iter_mut().enumerate() {
                    *arg = self.convert(*arg, self.tables.types[id].members[position].ty)?;
                }
            }
            _ => return Err(self.cannot_make(ty, args, span)),
        }
        self.compose(ty, args, span)
    }

    /// A value from parts of the right types.
    pub(super) fn compose(&mut self, ty: Ty, parts: &[Operand], span: Span) -> Result<Operand> {
        let (ir, values): (_, Values) = (self.ir(ty), parts.iter().map(|part| part.value).collect());
        self.b.span = span;
        Ok(Operand { ty, value: self.b.compose(ir, &values)?, phase: phase_of(parts), span })
    }

    /// Repeats a scalar to fill `ty`. A value of that type stays as it is.
    pub(super) fn splat(&mut self, operand: Operand, ty: Ty, span: Span) -> Operand {
        let ir = self.ir(ty);
        self.b.span = span;
        Operand { ty, value: self.b.splat(operand.value, ir), ..operand }
    }

    /// Converts each lane of a scalar, a vector or a matrix.
    pub(super) fn cast(&mut self, operand: Operand, lane: Lane, span: Span) -> Result<Operand> {
        let ty = operand.ty.with_lane(lane);
        if self.tables.types.converts(operand.ty, ty) {
            return self.convert(operand, ty);
        }
        let Ty::Matrix(from, columns, rows) = operand.ty else {
            return self.compute(Op::Convert, &[operand], ty, span);
        };
        let mut parts = Vec::new();
        for position in 0..columns {
            self.b.span = span;
            let column = Operand {
                ty: Ty::Lanes(from, rows),
                value: self.b.extract(operand.value, position.into()),
                ..operand
            };
            parts.push(self.cast(column, lane, span)?);
        }
        self.compose(ty, &parts, span)
    }

    fn check_count(&self, ty: Ty, count: usize, given: usize, noun: &str, span: Span) -> Result<()> {
        if given != count {
            fail!(MISMATCH, span, "{} has {}, but is given {given}", self.show(ty), counted(count, noun));
        }
        Ok(())
    }

    fn cannot_make(&self, ty: Ty, args: &[Operand], span: Span) -> Fault {
        error!(MISMATCH, span, "{} cannot be made from ({})", self.show(ty), self.show_all(args)).into()
    }

    /// The types of `operands`, as far as a message can hold them.
    pub(super) fn show_all(&self, operands: &[Operand]) -> String {
        const MOST_SHOWN: usize = 16;
        let shown = operands
            .iter()
            .take(MOST_SHOWN)
            .map(|operand| self.tables.types.spell(self.b.module, operand.ty));
        shown.chain((operands.len() > MOST_SHOWN).then(|| "..".into())).collect::<Vec<_>>().join(", ")
    }
}
