//! Each active cell has a *shadow* of its shape, which holds its derivative.

use kiln_ir::{Body, Builder, Global, GlobalId, Local, Op, Space, Value};
use rustc_hash::FxHashMap;

use crate::analysis::Cell;
use crate::buffers::Buffers;
use crate::tangent;

#[derive(Default)]
pub(crate) struct Shadows {
    /// The user declares these, since it knows where.
    pub variables: FxHashMap<Local, Value>,
    workgroup: FxHashMap<GlobalId, GlobalId>,
}

impl Shadows {
    /// The place in a shadow that matches `pointer`, of `source`. `fetch` gives an index in the new code.
    pub fn pointer(
        &mut self,
        b: &mut Builder,
        buffers: &Buffers,
        source: &Body,
        pointer: Value,
        fetch: &mut dyn FnMut(&mut Builder, Value) -> Value,
    ) -> Value {
        match (pointer, source.def_op(pointer)) {
            (_, Some((Op::Member(member), &[Value::Global(id)])))
                if let Some(gradient) = buffers.gradient_of(b, Cell::Global(id, Some(member))) =>
            {
                gradient
            }
            (_, Some((op @ Op::Member(_), &[base]))) => {
                let base = self.pointer(b, buffers, source, base, fetch);
                b.op(op, &[base])
            }
            (_, Some((Op::Index, &[base, index]))) => {
                let (base, index) = (self.pointer(b, buffers, source, base, fetch), fetch(b, index));
                b.index(base, index)
            }
            (Value::Global(id), _) if b.module.globals[id].space == Space::Workgroup => {
                (*self.workgroup.entry(id).or_insert_with(|| add_workgroup_shadow(b, id))).into()
            }
            (Value::Global(id), _) => {
                buffers.gradient_of(b, Cell::Global(id, None)).expect("an active buffer has a gradient")
            }
            _ => self.variables[&pointer.as_local().expect("a variable")],
        }
    }
}

fn add_workgroup_shadow(b: &mut Builder, id: GlobalId) -> GlobalId {
    let original = b.module.globals[id].clone();
    let ty = tangent::type_of(&mut b.module.types, original.ty);
    let init = Some(b.zero(b.module.types.plain(ty)));
    b.module.globals.push(Global { name: format!("{}_grad", original.name).into(), ty, init, ..original })
}
