//! The built-in functions.

mod buffer;
mod debug;
mod math;
mod memory;
mod subgroup;
mod texture;

use kiln_ir::{Class, Op, Span, Stage};

use super::calls::Operands;
use super::convert::common_lane;
use super::{Code, Operand};
use crate::errors::{Fault, Result};
use crate::predeclared::Builtin;
use crate::syntax::{ExprId, Lane};
use crate::types::Ty;

/// A call whose arguments have been evaluated.
struct Call {
    name: &'static str,
    args: Operands,
    span: Span,
}

impl Code<'_> {
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        name: &'static str,
        callee: ExprId,
        args: &[ExprId],
        span: Span,
    ) -> Result<Option<Operand>> {
        let template = match (builtin, self.tree.template(callee)) {
            (Builtin::Bitcast | Builtin::BufferView { .. } | Builtin::CoopLoad(_), &[ty]) => {
                Some(self.ty(ty)?)
            }
            (Builtin::Bitcast | Builtin::BufferView { .. } | Builtin::CoopLoad(_), _) => {
                fail!(INVALID, span, "`{name}` is written `{name}<T>`, with the type to make")
            }
            (_, []) => None,
            _ => fail!(INVALID, self.tree[callee].span, "`{name}` takes no template list"),
        };
        if let Builtin::Print | Builtin::Assert | Builtin::DebugPrintf = builtin {
            return self.debug(builtin, name, args, span).map(|()| None);
        }
        let call = &mut Call { name, args: self.values(args)?, span };
        let result = match (builtin, template) {
            (Builtin::Math(op), _) => self.math(op, call),
            (Builtin::PackClamped(op), _) => self.pack_clamped(op, call),
            (Builtin::Modf | Builtin::Frexp, _) => self.split(call),
            (Builtin::Select, _) => self.select(call),
            (Builtin::Bitcast, Some(ty)) => self.bitcast(ty, call),
            (Builtin::Derivative(axis, precision), _) => {
                self.restrict(name, span, &[Stage::Fragment]);
                let class = if self.messages.is_strict { Class::Single } else { Class::NarrowFloat };
                let ty = self.alike(call, 1, class, false)?;
                Ok(self.run(Op::Derivative(axis, precision), &[call.args[0].value], ty, span))
            }
            (Builtin::BufferLength, _) => self.buffer_length(call),
            (Builtin::BufferView { has_size }, Some(ty)) => self.buffer_view(ty, has_size, call),
            (Builtin::Subgroup(op), _) => self.subgroup(op, call),
            (Builtin::Texture(function), _) => return self.texture(function, call),
            _ => return self.on_memory(builtin, template, call),
        };
        result.map(Some)
    }

    /// Converts the arguments, which must be `count` scalars or vectors of `class`, to one type.
    fn alike(&mut self, call: &mut Call, count: usize, class: Class, may_be_abstract: bool) -> Result<Ty> {
        let found = common_type(&call.args, &call.args, class).filter(|_| call.args.len() == count);
        let Some(mut ty @ Ty::Lanes(..)) = found else {
            let each = format!("{}, or a vector of them", describe(class));
            return Err(self
                .cannot_take(call, &if count == 1 { each } else { format!("{count} of one type: {each}") }));
        };
        if !may_be_abstract {
            ty = self.tables.types.concrete(self.b.module, ty);
        }
        self.convert_lanes(&mut call.args, ty.lane().expect("it has lanes"))?;
        Ok(ty)
    }

    /// Converts the arguments to exactly these types.
    fn exactly(&mut self, call: &mut Call, params: &[Ty]) -> Result<()> {
        let fits = |(arg, &ty): (&Operand, &Ty)| self.tables.types.converts(arg.ty, ty);
        if call.args.len() != params.len() || !call.args.iter().zip(params).all(fits) {
            let spelled: Vec<_> =
                params.iter().map(|&ty| self.tables.types.spell(self.b.module, ty)).collect();
            return Err(self.cannot_take(call, &format!("({})", spelled.join(", "))));
        }
        for (arg, &ty) in call.args.iter_mut().zip(params) {
            *arg = self.convert(*arg, ty)?;
        }
        Ok(())
    }

    #[cold]
    fn cannot_take(&self, call: &Call, takes: &str) -> Fault {
        error!(MISMATCH, call.span, "`{}` cannot take ({})", call.name, self.show_all(&call.args))
            .note(format!("it takes {takes}"))
            .into()
    }
}

/// The type of `class` that all of `operands` convert to. It is abstract only if all of `deciding` are constant.
fn common_type(operands: &[Operand], deciding: &[Operand], class: Class) -> Option<Ty> {
    let least = match class {
        Class::Float | Class::NarrowFloat => Lane::AbstractFloat,
        Class::Single => Lane::F32,
        _ => operands.first()?.ty.lane()?,
    };
    let mut lane = common_lane(operands, &[])?.join(least)?;
    if class == Class::Integer || deciding.iter().any(|operand| operand.phase != super::Phase::Const) {
        lane = lane.concrete();
    }
    let ty = operands[0].ty.with_lane(lane);
    let is_admitted = class.admits(lane.scalar()) || class == Class::NarrowFloat && lane.scalar().is_float();
    (is_admitted && operands.iter().all(|operand| operand.ty.with_lane(lane) == ty)).then_some(ty)
}

fn describe(class: Class) -> &'static str {
    match class {
        Class::Any => "a scalar",
        Class::Number => "a number",
        Class::Float | Class::NarrowFloat => "a float",
        Class::Single => "an `f32`",
        Class::Integer | Class::Bits => "an integer",
        Class::Bool => "a `bool`",
    }
}
