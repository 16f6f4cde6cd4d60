//! Untyped values, which fold in 64 bits until their context gives them a type.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{Class, ConstId, ConstantKind, Op, Scalar, Span, Type, eval};

use crate::resolver::{Res, Resolver};
use crate::term::{Known, Typed};
use crate::types::Ty;

#[derive(Clone)]
pub enum Literal {
    /// From -2^63 to 2^64 - 1, with the place of a division that has dropped a fraction on the way to it.
    Int(i128, Option<Span>),
    Float(f64),
    /// Lanes, columns or elements: at least one, all of one shape and one kind of number. A matrix holds floats.
    Many(Shape, Rc<[Literal]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Vector,
    Matrix,
    Array,
}

impl Literal {
    /// A vector, or for one lane the scalar.
    pub fn from_lanes(mut lanes: Vec<Literal>) -> Literal {
        if lanes.len() == 1 { lanes.remove(0) } else { Literal::Many(Shape::Vector, lanes.into()) }
    }

    /// The lanes of a scalar or a vector.
    pub fn lanes(&self) -> Option<&[Literal]> {
        match self {
            Literal::Many(Shape::Vector, lanes) => Some(lanes),
            Literal::Many(..) => None,
            scalar => Some(std::slice::from_ref(scalar)),
        }
    }

    pub fn is_float(&self) -> bool {
        match self {
            Literal::Int(..) => false,
            Literal::Float(_) => true,
            Literal::Many(_, parts) => parts[0].is_float(),
        }
    }

    pub fn has_shape_of(&self, other: &Literal) -> bool {
        match (self, other) {
            (Literal::Many(shape, parts), Literal::Many(other_shape, others)) => {
                shape == other_shape && parts.len() == others.len() && parts[0].has_shape_of(&others[0])
            }
            _ => !matches!(self, Literal::Many(..)) && !matches!(other, Literal::Many(..)),
        }
    }

    pub fn to_float(&self) -> Literal {
        match self {
            Literal::Int(number, _) => Literal::Float(*number as f64),
            Literal::Float(_) => self.clone(),
            Literal::Many(shape, parts) => {
                Literal::Many(*shape, parts.iter().map(Literal::to_float).collect())
            }
        }
    }

    /// The first division that has dropped a fraction on the way to this value.
    pub fn truncation(&self) -> Option<Span> {
        match self {
            Literal::Int(_, division) => *division,
            Literal::Float(_) => None,
            Literal::Many(_, parts) => parts.iter().find_map(Literal::truncation),
        }
    }

    /// The same value, as one that was computed with the help of that `division`.
    pub fn after(self, division: Option<Span>) -> Literal {
        match self {
            Literal::Int(number, own) => Literal::Int(number, own.or(division)),
            Literal::Many(shape, parts) if division.is_some() => {
                Literal::Many(shape, parts.iter().map(|part| part.clone().after(division)).collect())
            }
            other => other,
        }
    }

    /// [`Literal::to_float`], where no cast asks for it. Who writes `1 / 3` for a float does not mean zero.
    pub fn promoted(&self) -> Res<Literal> {
        let Some(division) = self.truncation() else { return Ok(self.to_float()) };
        let error =
            error!(E0302, division, "this division of integers drops its fraction, and then becomes a float");
        Err(error
            .help("write one side with a dot, as in `1.0 / 3`; to drop the fraction, cast the quotient")
            .into())
    }

    pub fn describe(&self) -> String {
        let number = if self.is_float() { "float" } else { "integer" };
        match self {
            Literal::Many(Shape::Vector, lanes) => format!("a `vec{}` of untyped {number}s", lanes.len()),
            Literal::Many(Shape::Matrix, columns) => {
                format!("an untyped matrix of {} columns", columns.len())
            }
            Literal::Many(Shape::Array, elements) => format!("an untyped array of length {}", elements.len()),
            _ => format!("an untyped {number}"),
        }
    }

    /// An arithmetic op on two scalars of one kind; `None` if it does not take them. An integer divisor is
    /// not zero, and a shift count is from 0 to 63.
    pub fn combine(op: Op, left: &Literal, right: &Literal) -> Option<Literal> {
        match (left, right) {
            (&Literal::Int(a, _), &Literal::Int(b, _)) => Some(Literal::wrapping(match op {
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a.wrapping_mul(b),
                Op::Div => a / b,
                Op::Mod => (a % b + b) % b,
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::Shl => a << b,
                Op::Shr => a >> b,
                _ => return None,
            })),
            (Literal::Float(a), Literal::Float(b))
                if matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Mod) =>
            {
                eval::scalar(op, Scalar::F64, &[a.to_bits(), b.to_bits()])
                    .map(|bits| Literal::Float(f64::from_bits(bits)))
            }
            _ => None,
        }
    }

    /// The order of two scalars of one kind; `None` for a NaN.
    pub fn compare(&self, other: &Literal) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Literal::Int(a, _), Literal::Int(b, _)) => a.partial_cmp(b),
            (Literal::Float(a), Literal::Float(b)) => a.partial_cmp(b),
            _ => None,
        }
    }

    /// `number` itself if an `i64` or a `u64` holds it, and otherwise its low 64 bits.
    pub fn wrapping(number: i128) -> Literal {
        Literal::Int(if u64::try_from(number).is_ok() { number } else { (number as i64).into() }, None)
    }
}

/// Whether the integer type `scalar` holds `number`.
pub fn holds(scalar: Scalar, number: i128) -> bool {
    scalar.integer(number as u64 & scalar.mask()) == number
}

/// Whether `number` is the bits of a signed or of an unsigned integer as wide as `scalar`.
pub fn has_width_of(scalar: Scalar, number: i128) -> bool {
    (-(1 << (scalar.bits() - 1))..1 << scalar.bits()).contains(&number)
}

impl Resolver<'_> {
    /// The type that `literal` has if it is made of `scalar`s.
    pub fn literal_type(&mut self, literal: &Literal, scalar: Scalar) -> Ty {
        match literal {
            Literal::Many(Shape::Vector, lanes) => Ty::vector(scalar, lanes.len() as u8),
            Literal::Many(Shape::Matrix, columns) => {
                let rows = columns[0].lanes().map_or(2, <[_]>::len);
                Type::matrix(
                    if Class::Float.admits(scalar) { scalar } else { Scalar::F32 },
                    columns.len() as u8,
                    rows as u8,
                )
                .into()
            }
            Literal::Many(Shape::Array, elements) => {
                let element = self.literal_type(&elements[0], scalar);
                self.array_of(element, Some(elements.len() as u32))
            }
            _ => scalar.ty().into(),
        }
    }

    /// `literal` as a constant of `ty`; `None` if it has another shape or kind of number.
    pub fn literal_as(&mut self, literal: &Literal, ty: Ty, span: Span) -> Res<Option<Typed>> {
        if let Ty::Array(_) = ty {
            self.check_value_type(ty, span)?;
        }
        let is_matrix = matches!(literal, Literal::Many(Shape::Matrix, _));
        let known = if is_matrix { Known::Folded } else { Known::Constant };
        Ok(self.literal_constant(literal, ty, span)?.map(|id| Typed { value: id.into(), ty, known }))
    }

    /// A constant scalar or vector of numbers, without its type.
    pub fn untype(&self, id: ConstId) -> Option<Literal> {
        let constant = &self.b.module.constants[id];
        match (&constant.kind, constant.ty.as_lanes()?.0) {
            (_, Scalar::Bool | Scalar::Address) | (ConstantKind::Zero, _) => None,
            (&ConstantKind::Scalar(bits), scalar) if scalar.is_float() => {
                Some(Literal::Float(scalar.decode(bits)))
            }
            (&ConstantKind::Scalar(bits), scalar) => Some(Literal::Int(scalar.integer(bits), None)),
            (ConstantKind::Parts(lanes), _) => {
                lanes.iter().map(|&lane| self.untype(lane)).collect::<Option<_>>().map(Literal::from_lanes)
            }
        }
    }

    /// Makes the integers among `literals` floats if any is one, as `feature(kiln)` allows.
    pub fn unify_literals(&self, literals: &mut [Literal], span: Span) -> Res<()> {
        if literals.iter().any(Literal::is_float) && !literals.iter().all(Literal::is_float) {
            self.require_kiln(span, "mixing untyped integers and floats")?;
            for literal in literals {
                *literal = literal.promoted()?;
            }
        }
        Ok(())
    }

    fn literal_constant(&mut self, literal: &Literal, ty: Ty, span: Span) -> Res<Option<ConstId>> {
        let bits = match (literal, ty.as_scalar()) {
            (Literal::Many(shape, parts), _) => return self.literal_parts(*shape, parts, ty, span),
            (&Literal::Int(number, _), Some(scalar)) if scalar.is_integer() => match holds(scalar, number) {
                true => number as u64,
                false => fail!(E0301, span, "{number} does not fit in `{}`", scalar.name()),
            },
            (Literal::Int(..), Some(scalar)) if scalar.is_float() && self.is_kiln() => {
                return self.literal_constant(&literal.promoted()?, ty, span);
            }
            (&Literal::Float(number), Some(scalar)) if scalar.is_float() => float_bits(scalar, number, span)?,
            _ => return Ok(None),
        };
        let ty = self.ir(ty);
        Ok(Some(self.b.module.const_bits(ty, bits)))
    }

    fn literal_parts(&mut self, shape: Shape, parts: &[Literal], ty: Ty, span: Span) -> Res<Option<ConstId>> {
        let ir = self.ir(ty);
        let has_shape = match shape {
            Shape::Vector => ir.is_vector(),
            Shape::Matrix => ir.as_matrix().is_some(),
            Shape::Array => matches!(ty, Ty::Array(_)),
        };
        let fits = has_shape && self.b.module.types.part_count(ir) == Some(parts.len() as u32);
        let Some(element) = self.element(ty).filter(|_| fits) else { return Ok(None) };
        let ids: Option<Vec<_>> =
            parts.iter().map(|part| self.literal_constant(part, element, span)).collect::<Res<_>>()?;
        Ok(ids.map(|ids| self.b.module.const_parts(ir, &ids)))
    }
}

pub fn float_bits(scalar: Scalar, number: f64, span: Span) -> Res<u64> {
    let bits = scalar.encode(number);
    if number.is_finite() && !scalar.decode(bits).is_finite() {
        fail!(E0301, span, "{number:e} does not fit in `{}`", scalar.name());
    }
    Ok(bits)
}
