//! Gives a fragment stage that has no vertex stage one which covers the targets with a triangle.
//!
//! It works on the IR, so every device compiles it as it would the user's own.

use kiln_ir::{
    Builder, Builtin, EntryPoint, Exit, Function, Interpolation, Layout, Location, Member, Module, Name, Op,
    Output, Scalar, Stage, Type, Value,
};

use crate::job::{Draw, Job, Topology};

const POSITION: Type = Type::vector(Scalar::F32, 4);
/// It passes the depth test in either direction.
const DEPTH: f32 = 0.5;

/// Adds the vertex stage if `job` draws and `module` has none.
///
/// Each float vector among the fragment stage's inputs gets as many lanes of (u, v, 0, 1) as it has, where u and v run
/// from 0 to 1 from the top left corner. A flat one has u and v at 0, and integers are 0.
pub fn add_full_screen_triangle(module: &mut Module, job: &Job) {
    // Code from elsewhere would lack the new entry point.
    let Some(draw) = job.draw.as_ref().filter(|_| job.code.is_none()) else { return };
    if module.entry_points().any(|(.., entry)| entry.stage == Stage::Vertex) {
        return;
    }
    // The plan reports a wrong name, or a choice that is left open.
    let fragments = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Fragment);
    let is_named = |function: &Function| draw.fragment_entry.as_deref() == Some(&function.name);
    let Some((_, fragment, entry)) = fragments.min_by_key(|(_, function, _)| !is_named(function)) else {
        return;
    };
    if expects_own_vertices(draw, &fragment.name) {
        return;
    }
    let inputs: Vec<_> = entry.inputs.iter().copied().zip(fragment.params.iter().copied()).collect();
    // Under the same name, `--entry` keeps both stages.
    add_vertex_stage(module, fragment.name.clone(), &inputs);
}

/// Whether the flags show that a vertex stage was meant, and its file forgotten.
fn expects_own_vertices(draw: &Draw, fragment: &str) -> bool {
    let has_data = !draw.vertex_data.is_empty() || !draw.instance_data.is_empty() || draw.indices.is_some();
    let has_shape =
        draw.state.topology != Topology::Triangles || draw.vertices.is_some_and(|count| count != 3);
    has_data || has_shape || draw.vertex_entry.as_ref().is_some_and(|name| name != fragment)
}

fn add_vertex_stage(module: &mut Module, name: Name, varyings: &[(Location, Type)]) {
    let mut members = vec![Member::new("position", POSITION)];
    let mut outputs = vec![Output::Position { invariant: false }];
    for &(slot, ty) in varyings {
        members.push(Member::new(format!("location_{}", slot.location), ty));
        outputs.push(Output::Location(slot));
    }
    let result = module.types.lay_out_struct("FullScreen".into(), members, Layout::Std430, None);
    let entry = Some(EntryPoint { outputs, ..EntryPoint::new(Stage::Vertex) });
    let func = module.functions.push(Function { entry, ..Function::new(name, &[], Some(result)) });

    // Counter-clockwise from the top left, (u, v) is (0, 0), (0, 2) and (2, 0).
    let mut b = Builder::new(module, func);
    let index = b.builtin(Builtin::VertexIndex);
    let doubled = b.op(Op::Add, &[index, index]);
    let [u, v] = [index, doubled].map(|bits| {
        let bit = b.with_number(Op::And, bits, 2.0);
        b.convert(bit, Type::F32)
    });
    let [zero, depth, one] = [0.0, DEPTH, 1.0].map(|number| b.f32(number));
    let [right, down] = [u, v].map(|along| b.op(Op::Add, &[along, along]));
    let x = b.op(Op::Sub, &[right, one]);
    let y = b.op(Op::Sub, &[one, down]);
    let mut parts = vec![b.construct(POSITION, &[x, y, depth, one])];
    for &(slot, ty) in varyings {
        let is_flat = slot.interpolation == Interpolation::Flat;
        let lanes = if is_flat { [zero, zero, zero, one] } else { [u, v, zero, one] };
        parts.push(fill(&mut b, ty, lanes));
    }
    let outputs = b.construct(result, &parts);
    b.finish(Exit::Return(Some(outputs)));
}

/// A `ty` with the first of `lanes` in each of its float vectors.
fn fill(b: &mut Builder, ty: Type, lanes: [Value; 4]) -> Value {
    let parts: Vec<Value> = match (ty.as_lanes(), b.module.types.part_count(ty)) {
        (Some((scalar, count)), _) if scalar.is_float() => {
            lanes[..count.into()].iter().map(|&lane| b.convert(lane, scalar.ty())).collect()
        }
        (None, Some(count)) => {
            let types = &b.module.types;
            let part_types: Vec<Type> = (0..count)
                .filter_map(|index| types.part(ty, index))
                .map(|(part, _)| types.plain(part))
                .collect();
            part_types.into_iter().map(|part| fill(b, part, lanes)).collect()
        }
        _ => return b.zero(ty),
    };
    b.construct(ty, &parts)
}
