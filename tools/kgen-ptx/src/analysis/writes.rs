//! Which buffers stay as they are while a kernel runs, whatever their declarations allow.

use kiln_ir::{AtomicOp, Body, FuncId, GlobalId, Module, Op, Ordering, Scope, SideTable, Value};

pub struct Writes {
    /// `None` outside a kernel, and for one that calls a function or synchronises with code that may write.
    written: Option<SideTable<GlobalId, bool>>,
}

impl Writes {
    pub fn new(module: &Module, func: FuncId) -> Writes {
        let function = &module.functions[func];
        let (Some(body), Some(_)) = (&function.body, &function.entry) else {
            return Writes { written: None };
        };
        let (mut written, mut is_alone) = (SideTable::default(), true);
        body.walk(Body::ROOT, &mut |_, inst| {
            let pointer = match inst.op() {
                Some(Op::Store) => inst.args[0],
                Some(Op::CoopStore(_)) => inst.args[1],
                Some(Op::Atomic(op, ordering)) => {
                    is_alone &= ordering == Ordering::Relaxed && op != AtomicOp::Load;
                    inst.args[0]
                }
                Some(Op::Barrier(barrier)) => return is_alone &= barrier.scope != Scope::Device,
                Some(Op::Call(_)) => return is_alone = false,
                _ => return,
            };
            if let Value::Global(id) = body.root(pointer) {
                written[id] = true;
            }
        });
        Writes { written: is_alone.then_some(written) }
    }

    /// Whether `id` is a buffer that nothing writes during the launch.
    pub fn leaves_unchanged(&self, module: &Module, id: GlobalId) -> bool {
        let global = &module.globals[id];
        let is_unwritten = self.written.as_ref().is_some_and(|written| !written[id]);
        global.space.is_buffer()
            && !global.qualifiers.is_coherent()
            && (!global.space.is_writable() || is_unwritten)
    }
}
