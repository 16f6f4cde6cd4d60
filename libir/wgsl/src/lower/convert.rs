//! The conversions that need no asking: an abstract constant takes the type that its place wants.

use kiln_ir::eval::{Kernel, Words};
use kiln_ir::{ConstId, ConstantKind, Diagnostic, Span};

use super::{Code, Operand, Phase};
use crate::errors::Result;
use crate::syntax::Lane;
use crate::types::Ty;

impl Code<'_> {
    /// `operand` as a `ty`.
    #[inline]
    pub(super) fn convert(&mut self, operand: Operand, ty: Ty) -> Result<Operand> {
        if operand.ty == ty {
            return Ok(operand);
        }
        if !self.tables.types.converts(operand.ty, ty) {
            return Err(self.mismatch(operand, ty).into());
        }
        if let Ty::Pointer(id) = ty
            && let Ty::Buffer(buffer) = self.tables.types[id].pointee
        {
            let value = self.narrow_view(operand.value, self.tables.types.buffer_size(buffer));
            return Ok(Operand { ty, value, ..operand });
        }
        let constant = operand.value.as_const().expect("only a constant is abstract");
        Ok(Operand {
            ty,
            value: self.convert_constant(constant, operand.ty, ty, operand.span)?.into(),
            ..operand
        })
    }

    /// `operand` as the type that it takes where nothing asks for another.
    #[inline]
    pub(super) fn concretize(&mut self, operand: Operand) -> Result<Operand> {
        let ty = self.tables.types.concrete(self.b.module, operand.ty);
        self.convert(operand, ty)
    }

    /// Gives each of these scalars, vectors and matrices lanes of `lane`.
    #[inline]
    pub(super) fn convert_lanes(&mut self, operands: &mut [Operand], lane: Lane) -> Result<()> {
        for operand in operands {
            *operand = self.convert(*operand, operand.ty.with_lane(lane))?;
        }
        Ok(())
    }

    #[cold]
    fn mismatch(&self, found: Operand, expected: Ty) -> Diagnostic {
        let error =
            error!(MISMATCH, found.span, "expected {}, found {}", self.show(expected), self.show(found.ty));
        let spelled = self.tables.types.spell(self.b.module, expected);
        match (found.ty, expected) {
            (_, Ty::Pointer(id)) if self.tables.types[id].pointee == found.ty => {
                error.help("take its address with `&`")
            }
            (Ty::Pointer(id), _) if self.tables.types[id].pointee == expected => {
                error.help("read it with `*`")
            }
            (Ty::Lanes(_, 1), Ty::Lanes(_, 2..)) => error.help(format!("repeat it with `{spelled}(..)`")),
            _ if expected.lane().is_some_and(|lane| found.ty.with_lane(lane) == expected) => {
                error.help(format!("convert it with `{spelled}(..)`"))
            }
            _ => error,
        }
    }

    fn convert_constant(&mut self, constant: ConstId, from: Ty, to: Ty, span: Span) -> Result<ConstId> {
        let ir = self.ir(to);
        if let Some((from, to)) = from.lane().zip(to.lane()) {
            if let Some(bits) = self.b.module.as_bits(constant.into()) {
                let bits = self.convert_word(bits, from, to, span)?;
                return Ok(self.b.module.const_bits(ir, bits));
            }
            let words = self.b.module.const_words(constant).expect("it has lanes");
            let words: Words = words
                .into_iter()
                .map(|bits| self.convert_word(bits, from, to, span))
                .collect::<Result<_>>()?;
            return Ok(self.b.module.const_from_words(ir, &words));
        }
        if let Some(&known) = self.tables.conversions.get(&(constant, to)) {
            return Ok(known);
        }
        let ConstantKind::Parts(mut parts) = self.b.module.constants[constant].kind.clone() else {
            return Ok(self.b.module.const_zero(ir));
        };
        for (position, part) in parts.iter_mut().enumerate() {
            let [from, to] = [from, to].map(|ty| match ty {
                Ty::Struct(id) => self.tables.types[id].members[position].ty,
                _ => self.tables.types.element(ty).expect("an array").0,
            });
            *part = self.convert_constant(*part, from, to, span)?;
        }
        let converted = self.b.module.const_parts(ir, &parts);
        if !self.is_skipped {
            self.tables.conversions.insert((constant, to), converted);
        }
        Ok(converted)
    }

    #[inline]
    fn convert_word(&self, bits: u64, from: Lane, to: Lane, span: Span) -> Result<u64> {
        let (source, target) = (from.scalar(), to.scalar());
        let converted = match target.is_float() {
            true => Some(Kernel::convert(source, target).call(&[bits]))
                .filter(|&bits| target.decode(bits).is_finite()),
            false => target.fit_integer(source.integer(bits)),
        };
        converted.map_or_else(
            || {
                self.no_value(error!(NO_VALUE, span, "{} does not fit in `{to}`", spell_number(from, bits)))
                    .map(|()| 0)
            },
            Ok,
        )
    }
}

/// The lane type that all of `operands` convert to. It is abstract only if all of `deciding` are constant.
#[inline]
pub(super) fn common_lane(operands: &[Operand], deciding: &[Operand]) -> Option<Lane> {
    let (first, others) = operands.split_first()?;
    let lane = others.iter().try_fold(first.ty.lane()?, |all, operand| all.join(operand.ty.lane()?))?;
    Some(if phase_of(deciding) == Phase::Const { lane } else { lane.concrete() })
}

/// When all of `operands` are known.
#[inline]
pub(super) fn phase_of(operands: &[Operand]) -> Phase {
    operands.iter().map(|operand| operand.phase).max().unwrap_or(Phase::Const)
}

pub(super) fn spell_number(lane: Lane, bits: u64) -> String {
    match lane.scalar() {
        kiln_ir::Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        float if float.is_float() => format!("{:?}", float.decode(bits) as f32),
        integer => integer.integer(bits).to_string(),
    }
}
