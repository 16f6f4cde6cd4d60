//! Puts a workgroup's invocations in one row where naga demands it: it gives a subgroup's index, and a lane's, only
//! to a workgroup of one dimension. The ids are then worked out from the invocation's index.
//!
//! ```text
//! @workgroup_size(8, 4) .. local_invocation_id     becomes     @workgroup_size(32) .. vec3u(index % 8, index / 8, 0)
//! ```

use kiln_ir::{
    Body, Builder, Builtin, Diagnostic, Extent, FuncId, Module, Op, Override, OverrideKind, Rewrite, Scalar,
    Type, Value,
};
use kiln_passes::optimize::inline_calls;

use kiln_text::places::bodies_reached_by;

const IDS: [Builtin; 2] = [Builtin::LocalInvocationId, Builtin::GlobalInvocationId];
const SUBGROUP_IDS: [Builtin; 2] = [Builtin::SubgroupIndex, Builtin::SubgroupInvocationIndex];

pub fn flatten_workgroups(module: &mut Module) -> Result<(), Diagnostic> {
    let boxes =
        module.entry_points().filter(|(.., entry)| entry.workgroup_size[1..] != [Extent::Fixed(1); 2]);
    let entries: Vec<FuncId> =
        boxes.map(|(id, ..)| id).filter(|&id| uses_any(module, id, SUBGROUP_IDS)).collect();
    if entries.is_empty() {
        return Ok(());
    }
    // A callee may also serve an entry point of another size.
    let mut callees = module.callees_first(entries.iter().copied());
    callees.retain(|&id| uses_any(module, id, IDS));
    inline_calls(module, |_, id| callees.contains(&id))?;
    for func in entries {
        flatten(module, func);
    }
    super::drop_unreached_functions(module);
    Ok(())
}

fn uses_any(module: &Module, func: FuncId, builtins: [Builtin; 2]) -> bool {
    let is_one = |op| matches!(op, Op::Builtin(builtin) if builtins.contains(&builtin));
    bodies_reached_by(module, func).any(|body| body.has_op(Body::ROOT, is_one))
}

fn flatten(module: &mut Module, func: FuncId) {
    let Some(size) = module.functions[func].entry.as_ref().map(|entry| entry.workgroup_size) else { return };
    module.rewrite(func, |b, id| match b.body[id].op() {
        Some(Op::Builtin(builtin)) if IDS.contains(&builtin) => {
            Rewrite::Replace(invocation_id(b, builtin, size))
        }
        _ => Rewrite::Keep,
    });
    let row = invocations(module, func, size);
    if let Some(entry) = &mut module.functions[func].entry {
        entry.workgroup_size = [row, Extent::Fixed(1), Extent::Fixed(1)];
    }
}

fn invocation_id(b: &mut Builder, builtin: Builtin, size: [Extent; 3]) -> Value {
    let size = size.map(|extent| match extent {
        Extent::Fixed(count) => b.u32(count),
        Extent::Override(id) => b.convert(Value::Override(id), Type::U32),
    });
    let (ty, index) = (Type::vector(Scalar::U32, 3), b.builtin(Builtin::LocalInvocationIndex));
    let rows = b.op(Op::Div, &[index, size[0]]);
    let lanes =
        [b.op(Op::Rem, &[index, size[0]]), b.op(Op::Rem, &[rows, size[1]]), b.op(Op::Div, &[rows, size[1]])];
    let local = b.construct(ty, &lanes);
    if builtin == Builtin::LocalInvocationId {
        return local;
    }
    let operands = [b.builtin(Builtin::WorkgroupId), b.construct(ty, &size)];
    let first = b.op(Op::Mul, &operands);
    b.op(Op::Add, &[first, local])
}

/// The product of the extents.
fn invocations(module: &mut Module, func: FuncId, size: [Extent; 3]) -> Extent {
    let function = &module.functions[func];
    let origin = Override {
        name: format!("{}_invocations", function.name).into(),
        ty: Type::U32,
        kind: OverrideKind::Settable { id: None, default: None },
        span: function.span,
    };
    let mut product: Value = module.const_bits(Type::U32, 1).into();
    for extent in size.into_iter().filter(|&extent| extent != Extent::Fixed(1)) {
        let factor = match extent {
            Extent::Fixed(count) => module.const_bits(Type::U32, count.into()).into(),
            Extent::Override(id) if module.overrides[id].ty == Type::U32 => Value::Override(id),
            Extent::Override(id) => module.derive(&origin, Op::Convert, Type::U32, &[Value::Override(id)]),
        };
        product = module.derive(&origin, Op::Mul, Type::U32, &[product, factor]);
    }
    match product {
        Value::Override(id) => Extent::Override(id),
        constant => Extent::Fixed(module.as_bits(constant).map_or(1, |bits| bits as u32)),
    }
}
