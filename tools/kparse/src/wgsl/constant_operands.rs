//! The operands that WGSL refuses if they are constant expressions, though each has a meaning at run time.

use kiln_ir::Value;
use naga::{BinaryOperator, Expression, Handle};

use super::{Code, invalid};
use crate::build::Result;

impl Code<'_, '_, '_> {
    pub(super) fn check_index(&mut self, index: Handle<Expression>) -> Result<()> {
        match self.constant_integers(index)?[..] {
            [number] if number < 0 => Err(invalid(format!("index {number} is negative"), self.b.span)),
            _ => Ok(()),
        }
    }

    pub(super) fn check_right_operand(
        &mut self,
        operator: BinaryOperator,
        left: Handle<Expression>,
        right: Handle<Expression>,
    ) -> Result<()> {
        match operator {
            BinaryOperator::Divide | BinaryOperator::Modulo
                if self.constant_integers(right)?.contains(&0) =>
            {
                Err(invalid("this divides by a constant zero", self.b.span))
            }
            BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight => {
                let left = self.value(left)?;
                let Some(width) = self.b.type_of(left).scalar().map(|scalar| scalar.bits()) else {
                    return Ok(());
                };
                match self.constant_integers(right)?.into_iter().find(|&count| count >= width.into()) {
                    Some(count) => {
                        Err(invalid(format!("this shifts {width} bits by a constant {count}"), self.b.span))
                    }
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_offset(&mut self, offset: Handle<Expression>) -> Result<()> {
        if self.constant_integers(offset)?.iter().any(|lane| !(-8..=7).contains(lane)) {
            return Err(invalid("an offset is from -8 to 7 texels", self.b.span));
        }
        Ok(())
    }

    /// The lanes of a constant expression of integers; none for any other expression.
    fn constant_integers(&mut self, handle: Handle<Expression>) -> Result<Vec<i128>> {
        let value = self.value(handle)?;
        let scalar = self.b.type_of(value).as_lanes().map(|(scalar, _)| scalar);
        Ok(match (value, scalar) {
            (Value::Const(id), Some(scalar))
                if scalar.is_integer() && self.is_constant_expression(handle) =>
            {
                self.b.module.const_words(id).into_iter().flatten().map(|bits| scalar.integer(bits)).collect()
            }
            _ => Vec::new(),
        })
    }

    /// naga has folded these. What a `let` names is none, whatever its value.
    fn is_constant_expression(&self, handle: Handle<Expression>) -> bool {
        let is_named = self.function.is_some_and(|function| function.named_expressions.contains_key(&handle));
        !is_named
            && match self.expressions[handle] {
                Expression::Literal(_) | Expression::Constant(_) | Expression::ZeroValue(_) => true,
                Expression::Splat { value, .. } => self.is_constant_expression(value),
                Expression::Compose { ref components, .. } => {
                    components.iter().all(|&part| self.is_constant_expression(part))
                }
                _ => false,
            }
    }
}
