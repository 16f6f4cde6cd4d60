//! Moves resources to the address spaces in which WGSL allows them.
//!
//! Needs: no pointer to a global is passed to a function.

use kiln_ir::{
    Access, AtomicOp, Body, Builtin, Diagnostic, FuncId, Global, GlobalId, InstKind, Layout, Member, Module,
    Op, Rewrite, Role, SideTable, Space, Stage, Type, Value,
};
use kiln_passes::runtime::add_aux_buffer;
use kiln_passes::{AuxBuffer, TargetOptions};

/// Reads the base vertex, the base instance and the draw index from a uniform buffer that the host fills.
pub fn add_draw_parameters(module: &mut Module, target: &TargetOptions) -> Result<(), Diagnostic> {
    const MEMBERS: [(Builtin, &str); 3] = [
        (Builtin::BaseVertex, "base_vertex"),
        (Builtin::BaseInstance, "base_instance"),
        (Builtin::DrawIndex, "draw_index"),
    ];
    let member_of = |op: Op| MEMBERS.iter().position(|&(builtin, _)| op == Op::Builtin(builtin));
    if !crate::has_op(module, |op| member_of(op).is_some()) {
        return Ok(());
    }
    let members = MEMBERS.iter().map(|&(_, name)| Member::new(name, Type::U32)).collect();
    let ty = module.types.lay_out_struct("DrawParameters".into(), members, Layout::Std140, None);
    let buffer =
        Global { role: Role::DrawParameters, ..Global::new("kiln_draw_parameters", Space::Uniform, ty) };
    let buffer = add_aux_buffer(module, buffer, target.binding_of(AuxBuffer::DrawParameters))?;
    module.rewrite_ops(|b, op, _, _| match member_of(op) {
        Some(index) => {
            let member = b.op(Op::Member(index as u32), &[buffer.into()]);
            Rewrite::Replace(b.load(member))
        }
        None => Rewrite::Keep,
    });
    Ok(())
}

/// Gives push constants the binding of the uniform buffer that will hold them. They keep their space until
/// [`push_constants_to_uniform`], so that the reflection can tell what they are.
pub fn bind_push_constants(module: &mut Module, target: &TargetOptions) {
    for global in module.globals.values_mut().filter(|global| global.space == Space::PushConstant) {
        global.binding = Some(target.binding_of(AuxBuffer::PushConstants));
    }
}

pub fn push_constants_to_uniform(module: &mut Module) {
    let mut moved = false;
    for global in module.globals.values_mut().filter(|global| global.space == Space::PushConstant) {
        global.space = Space::Uniform;
        moved = true;
    }
    if moved {
        update_pointers(module);
    }
}

/// A vertex stage may only name a storage buffer that is declared read-only. One that another stage of the
/// module writes is declared a second time, on the same binding.
pub fn make_vertex_storage_read_only(module: &mut Module) {
    let entries = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Vertex);
    let reached = module.callees_first(entries.map(|(id, ..)| id));
    let mut buffers = std::collections::BTreeSet::new();
    for body in reached.iter().filter_map(|&id| module.functions[id].body.as_ref()) {
        body.walk_uses(Body::ROOT, &mut |value| match value {
            Value::Global(id) if module.globals[id].space.is_shared() => _ = buffers.insert(id),
            _ => {}
        });
    }
    if buffers.is_empty() {
        return;
    }
    let written = written_globals(module);
    let mut twins = SideTable::<GlobalId, Option<GlobalId>>::default();
    for id in buffers {
        let read_only = Global { space: Space::Storage(Access::Read), ..module.globals[id].clone() };
        if written[id] {
            twins[id] = Some(module.globals.push(read_only));
        } else {
            module.globals[id] = read_only;
        }
    }
    redirect(module, &reached, &twins);
    update_pointers(module);
}

/// Whether an instruction writes through its first operand.
pub fn writes_memory(op: Op) -> bool {
    matches!(op, Op::Store | Op::Atomic(..)) && !matches!(op, Op::Atomic(AtomicOp::Load, _))
}

fn written_globals(module: &Module) -> SideTable<GlobalId, bool> {
    let mut written = SideTable::default();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            if let Some(Value::Global(id)) =
                inst.op().filter(|&op| writes_memory(op)).map(|_| body.root(inst.args[0]))
            {
                written[id] = true;
            }
        });
    }
    written
}

/// Makes `functions`, given callees first, use the twins. One that other stages may call is copied.
fn redirect(module: &mut Module, functions: &[FuncId], twins: &SideTable<GlobalId, Option<GlobalId>>) {
    let mut copies = SideTable::<FuncId, Option<FuncId>>::default();
    for &id in functions {
        let mut copy = module.functions[id].clone();
        for inst in copy.body.iter_mut().flat_map(|body| body.insts.values_mut()) {
            if let Some(Op::Call(callee)) = inst.op() {
                inst.kind = InstKind::Op(Op::Call(copies[callee].unwrap_or(callee)));
            }
            if let Some(Value::Global(global)) = inst.args.first_mut() {
                *global = twins[*global].unwrap_or(*global);
            }
        }
        if copy.entry.is_some() {
            module.functions[id] = copy;
        } else if copy != module.functions[id] {
            copies[id] = Some(module.functions.push(copy));
        }
    }
}

/// Gives each pointer the space of the global that it now points into.
fn update_pointers(module: &mut Module) {
    for func in module.functions.ids() {
        module.rewrite(func, |b, id| {
            if let (Some(Op::Member(_) | Op::Index), Some(result)) = (b.body[id].op(), b.body[id].result()) {
                let (space, _) = b.type_of(b.body[id].args[0]).as_pointer().expect("a pointer");
                b.body[result].ty = b.pointee(result.into()).pointer(space);
            }
            Rewrite::Keep
        });
    }
}
