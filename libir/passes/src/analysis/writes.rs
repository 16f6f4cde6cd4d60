//! Which buffers stay as they are while a kernel runs, whatever their declarations allow.

use kiln_ir::{AtomicOp, Body, FuncId, GlobalId, Module, Op, Ordering, Scope, SideTable, Value};

#[derive(Default)]
pub struct Writes {
    /// False outside a kernel, and for one that calls a function or synchronises with code that may write.
    is_complete: bool,
    written: SideTable<GlobalId, bool>,
    writes_aliased: bool,
}

impl Writes {
    pub fn new(module: &Module, func: FuncId) -> Writes {
        let function = &module.functions[func];
        let (Some(body), Some(_)) = (&function.body, &function.entry) else { return Writes::default() };
        let mut writes = Writes { is_complete: true, ..Writes::default() };
        body.walk(Body::ROOT, &mut |_, inst| {
            let Some(op) = inst.op() else { return };
            if may_see_other_writes(op) {
                writes.is_complete = false;
            }
            if let Some(Value::Global(id)) = op.row().writes.map(|operand| body.root(inst.args[operand])) {
                writes.written[id] = true;
                writes.writes_aliased |= module.globals[id].qualifiers.aliased;
            }
        });
        writes
    }

    /// Whether `id` is a buffer that nothing writes during the launch.
    pub fn leaves_unchanged(&self, module: &Module, id: GlobalId) -> bool {
        let global = &module.globals[id];
        if !global.space.is_buffer() || global.qualifiers.is_coherent() {
            return false;
        }
        if global.qualifiers.aliased {
            return self.is_complete && !self.writes_aliased;
        }
        !global.space.is_writable() || self.is_complete && !self.written[id]
    }
}

fn may_see_other_writes(op: Op) -> bool {
    match op {
        Op::Atomic(op, ordering) => ordering != Ordering::Relaxed || op == AtomicOp::Load,
        Op::Barrier(barrier) => barrier.scope == Scope::Device,
        Op::Call(_) => true,
        _ => false,
    }
}
