//! `-D` on a module that needs no resolving: it fixes WGSL overrides and SPIR-V specialisation constants.

use kiln_ir::{Diagnostic, Failed, Module, OverrideId, OverrideKind, Report, Scalar, SideTable, Span};
use kiln_passes::optimize::{Setting, resolve_overrides};
use kiln_syntax::{Expr, UnaryOp, parse_expression, suggest};

use crate::literal::{float_bits, holds};
use crate::{Define, Options};

/// Replaces each override that `options` names, or numbers, by its value. The others stay.
pub fn define(module: &mut Module, options: &Options, report: &mut Report) -> Result<(), Failed> {
    if options.defines.is_empty() {
        return Ok(());
    }
    let mut values = SideTable::default();
    let errors: Vec<_> =
        options.defines.iter().filter_map(|define| set(module, define, &mut values).err()).collect();
    if !errors.is_empty() {
        errors.into_iter().for_each(|error| report.add(&module.sources, error));
        return Err(Failed);
    }
    resolve_overrides(module, |_, id| values[id].map_or(Setting::Keep, Setting::Bits))
        .map_err(|error| report.fail(&module.sources, error))
}

fn set(
    module: &Module,
    define: &Define,
    values: &mut SideTable<OverrideId, Option<u64>>,
) -> Result<(), Diagnostic> {
    let (name, value) = (&define.name, define.expression());
    let settable =
        || module.overrides.iter().filter(|(_, item)| matches!(item.kind, OverrideKind::Settable { .. }));
    let (number, mut is_found) = (name.parse().ok(), false);
    for (id, item) in settable() {
        let is_numbered =
            matches!(item.kind, OverrideKind::Settable { id, .. } if id.is_some() && id == number);
        if item.name == *name || is_numbered {
            let bits = item
                .ty
                .as_scalar()
                .zip(parse_expression(value).ok())
                .and_then(|(scalar, expr)| bits(&expr, scalar, false));
            values[id] = Some(bits.ok_or_else(|| {
                let ty = module.types.display(item.ty);
                error!("E0224", Span::NONE, "`-D {name}={value}` gives no `{ty}`")
                    .note_at(item.span, "the override is declared here")
            })?);
            is_found = true;
        }
    }
    let unknown = error!("E0223", Span::NONE, "`-D {name}` names no override of this module");
    if is_found {
        Ok(())
    } else {
        Err(suggest(unknown, name, settable().map(|(_, item)| item.name.as_str())))
    }
}

/// The bits of a `scalar` that is written as a literal, with a sign or without.
fn bits(expr: &Expr, scalar: Scalar, is_negated: bool) -> Option<u64> {
    let float = |number: f64| float_bits(scalar, if is_negated { -number } else { number }, Span::NONE).ok();
    match *expr {
        Expr::Unary(UnaryOp::Minus, ref operand, _) if scalar != Scalar::Bool => {
            bits(operand, scalar, !is_negated)
        }
        Expr::Suffixed(ref number, suffix, _) if suffix == scalar => bits(number, scalar, is_negated),
        Expr::Bool(value, _) if scalar == Scalar::Bool => Some(value.into()),
        Expr::Float(number, _) if scalar.is_float() => float(number),
        Expr::Int(number, _) if scalar.is_float() => float(number as f64),
        Expr::Int(number, _) => {
            let number = if is_negated { -i128::from(number) } else { number.into() };
            holds(scalar, number).then_some(number as u64 & scalar.mask())
        }
        _ => None,
    }
}
