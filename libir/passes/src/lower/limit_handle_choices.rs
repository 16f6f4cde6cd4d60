//! A target without arrays of textures or samplers switches over the elements at each use. Indices multiply, so a
//! short program can ask for any number of arms.

use kiln_ir::{Body, Diagnostic, Inst, Module, Op, Space, Value};

const MOST_ARMS: u64 = 200_000;

/// Refuses a module whose switches, one for each distinct index of an op, would be too many to write.
pub fn limit_handle_choices(module: &Module) -> Result<(), Diagnostic> {
    let types = &module.types;
    if !module.globals.values().any(|global| global.space == Space::Handle && types.depth(global.ty) > 0) {
        return Ok(());
    }
    let (mut arms, mut too_many) = (0u64, None);
    for (func, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            arms = arms.saturating_add(choices(module, body, inst).saturating_sub(1));
            too_many = too_many.or((arms > MOST_ARMS).then_some((func, inst.span)));
        });
    }
    too_many.map_or(Ok(()), |(func, span)| {
        let name = &module.functions[func].name;
        let message = format!("choosing textures in `{name}` takes the program past {MOST_ARMS} cases");
        Err(Diagnostic::error("E0714", message)
            .at(span)
            .note("this target has no arrays of them, so each use becomes a switch over the elements")
            .help("use the layers of one texture"))
    })
}

fn choices(module: &Module, body: &Body, inst: &Inst) -> u64 {
    let (mut indices, mut count) = (Vec::<Value>::new(), 1u64);
    for &handle in inst.args.iter().filter(|&&arg| module.types.contents(module.type_of(body, arg)).handles) {
        let Some((Op::Load, &[mut pointer])) = body.def_op(handle) else { continue };
        while let Some((Op::Index, &[array, index])) = body.def_op(pointer) {
            if index.as_const().is_none() && !indices.contains(&index) {
                let pointee = module.type_of(body, array).as_pointer().map(|(_, pointee)| pointee);
                count = count
                    .saturating_mul(pointee.and_then(|ty| module.types.part_count(ty)).unwrap_or(1).into());
                indices.push(index);
            }
            pointer = array;
        }
    }
    count
}
