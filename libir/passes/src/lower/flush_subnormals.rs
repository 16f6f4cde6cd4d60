//! Flushes subnormals in code, where an entry point asks for that:
//!
//! ```text
//! x * y   becomes   flush(flush(x) * flush(y)),   where flush(v) = select(abs(v) < least normal, v * 0, v)
//! ```
//!
//! PTX has `.ftz` for no `f64` instruction and for only some others, and the interpreter never flushes.

use kiln_ir::codes::*;
use kiln_ir::{
    Body, Builder, Diagnostic, Flags, FuncId, Inst, Local, Mode, Module, Op, Rewrite, Scalar, SideTable,
    TypeKind, Value, WarpOp,
};

/// The entry points that have `mode`, and all that they call.
pub fn functions_under(module: &Module, mode: Mode) -> Vec<FuncId> {
    let entries = module.entry_points().filter(|(.., entry)| entry.modes.contains(&mode));
    module.callees_first(entries.map(|(func, ..)| func))
}

pub fn flush_subnormals(module: &mut Module, scalar: Scalar) -> Result<(), Diagnostic> {
    let preserving = functions_under(module, Mode::PreserveSubnormals(scalar));
    for func in functions_under(module, Mode::FlushSubnormals(scalar)) {
        if preserving.contains(&func) {
            let function = &module.functions[func];
            let message =
                format!("`{}` is to both flush and preserve {} subnormals", function.name, scalar.name());
            return Err(Diagnostic::error(E0783, message)
                .at(function.span)
                .help("compile the entry points that call it one at a time"));
        }
        refuse_matrix_arithmetic(module, func, scalar)?;
        flush_in(module, func, scalar);
    }
    Ok(())
}

fn rounds(inst: &Inst) -> bool {
    inst.op()
        .is_some_and(|op| op.is_arithmetic() || matches!(op, Op::SubgroupCombine(..) | Op::CoopMultiplyAdd))
}

fn refuse_matrix_arithmetic(module: &Module, func: FuncId, scalar: Scalar) -> Result<(), Diagnostic> {
    let Some(body) = &module.functions[func].body else { return Ok(()) };
    let is_matrix = |value: Value| matches!(module.types.kind(module.type_of(body, value)), TypeKind::CoopMatrix(matrix) if matrix.scalar == scalar);
    let mut found = None;
    body.walk(Body::ROOT, &mut |_, inst| {
        let mut values = inst.args.iter().copied().chain(inst.result().map(Value::Local));
        let is_on_cores = matches!(
            inst.op(),
            Some(Op::Warp(WarpOp::MultiplyFragments(..) | WarpOp::MultiplyStaged { .. }))
        );
        if rounds(inst) && values.any(is_matrix) || is_on_cores && scalar != Scalar::F64 {
            found = found.or(Some(inst.span));
        }
    });
    let Some(span) = found else { return Ok(()) };
    let message =
        format!("cooperative matrices cannot flush {} subnormals, as the entry point asks", scalar.name());
    Err(Diagnostic::error(E0783, message).at(span))
}

fn flush_in(module: &mut Module, func: FuncId, scalar: Scalar) {
    let mut is_flushed = SideTable::<Local, bool>::default();
    module.rewrite(func, |b, id| {
        if !rounds(&b.body[id]) {
            return Rewrite::Keep;
        }
        let mut inst = b.body[id].clone();
        for arg in &mut inst.args {
            if b.type_of(*arg).scalar() == Some(scalar) && !arg.as_local().is_some_and(|arg| is_flushed[arg])
            {
                *arg = flush(b, *arg, scalar);
            }
        }
        let ty = b.body[inst.results[0]].ty;
        let mut result = b.push(inst.kind, inst.args, &[ty])[0];
        if ty.scalar() == Some(scalar) {
            result = flush(b, result, scalar);
        }
        if let Value::Local(local) = result {
            is_flushed[local] = true;
        }
        Rewrite::Replace(result)
    });
}

fn flush(b: &mut Builder, value: Value, scalar: Scalar) -> Value {
    let ty = b.type_of(value);
    let least_normal = match scalar.bytes() {
        2 => 2f64.powi(-14),
        4 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let operands = [b.op(Op::Abs, &[value]), b.number(ty, least_normal)];
    let is_subnormal = b.op(Op::Lt, &operands);
    // The product keeps the sign.
    let (zero, flags) = (b.zero(ty), std::mem::replace(&mut b.flags, Flags::PRECISE));
    let signed_zero = b.op(Op::Mul, &[value, zero]);
    b.flags = flags;
    b.op(Op::Select, &[is_subnormal, signed_zero, value])
}
