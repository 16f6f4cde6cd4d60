//! Puts push constants and draw parameters in uniform buffers.
//!
//! Needs: no pointer to a global is passed to a function.

use kiln_ir::{Builtin, Diagnostic, Global, Layout, Member, Module, Op, Rewrite, Role, Space, Type};
use kiln_passes::lower::update_pointers;
use kiln_passes::runtime::add_aux_buffer;
use kiln_passes::{AuxBuffer, TargetOptions};

const DRAW_PARAMETERS: [(Builtin, &str); 3] = [
    (Builtin::BaseVertex, "base_vertex"),
    (Builtin::BaseInstance, "base_instance"),
    (Builtin::DrawIndex, "draw_index"),
];

fn draw_parameter_of(op: Op) -> Option<usize> {
    DRAW_PARAMETERS.iter().position(|&(builtin, _)| op == Op::Builtin(builtin))
}

pub fn reads_draw_parameters(module: &Module) -> bool {
    module.has_op(|op| draw_parameter_of(op).is_some())
}

/// Reads the base vertex, the base instance and the draw index from a uniform buffer that the host fills.
pub fn add_draw_parameters(module: &mut Module, target: &TargetOptions) -> Result<(), Diagnostic> {
    if !reads_draw_parameters(module) {
        return Ok(());
    }
    let members = DRAW_PARAMETERS.iter().map(|&(_, name)| Member::new(name, Type::U32)).collect();
    let ty = module.types.lay_out_struct("DrawParameters".into(), members, Layout::Std140, None);
    let buffer =
        Global { role: Role::DrawParameters, ..Global::new("kiln_draw_parameters", Space::Uniform, ty) };
    let buffer = add_aux_buffer(module, buffer, target.binding_of(AuxBuffer::DrawParameters))?;
    module.rewrite_ops(|b, op, _, _| match draw_parameter_of(op) {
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
