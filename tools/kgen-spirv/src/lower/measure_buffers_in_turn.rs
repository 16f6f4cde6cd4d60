//! Asks for the length of an array in one buffer at a time, where the lanes of a subgroup may pick different buffers.
//!
//! lavapipe (26.2) ignores `NonUniform` on `OpArrayLength`, and gives every lane the length in one lane's buffer.
//!
//! ```text
//! length(lists[i].items)   becomes   loop { k = broadcast_first(i); if k == i { break length(lists[k].items) } }
//! ```
//!
//! Code that a vertex stage runs is left alone, since many devices have no subgroup ops there.
//!
//! Needs: the bounds guards are in place, and no function takes a pointer into a buffer.

use kiln_ir::{Body, Exit, InstId, Module, Op, Rewrite, Scope, SideTable, Stage, Type, Values};
use kiln_passes::analysis::{AccessPath, Selector, Uniformity};

pub fn measure_buffers_in_turn(module: &mut Module) {
    if !module.has_buffer_arrays() {
        return;
    }
    let vertex_stages = module.entry_points().filter(|(.., entry)| entry.stage == Stage::Vertex);
    let in_vertex_stage = module.callees_first(vertex_stages.map(|(func, ..)| func));
    for func in module.functions.ids().filter(|func| !in_vertex_stage.contains(func)) {
        let Some(body) = &module.functions[func].body else { continue };
        let uniformity = Uniformity::new(module, body);
        let mut may_differ = SideTable::<InstId, bool>::default();
        body.walk(Body::ROOT, &mut |id, inst| {
            if let (Some(Op::ArrayLength), &[array]) = (inst.op(), &inst.args[..]) {
                may_differ[id] = module.buffer_array_of(body, array).is_some()
                    && module.types.contents(module.type_of(body, array)).runtime_array
                    && !uniformity.is_uniform(array, Scope::Subgroup);
            }
        });
        module.rewrite(func, |b, id| {
            if !may_differ[id] {
                return Rewrite::Keep;
            }
            let mut path = AccessPath::new(b.module, &b.body, b.body[id].args[0]);
            let (_, index) = path.indices().next().expect("an index picks the buffer");
            Rewrite::ReplaceAll(b.repeat(&[], &[Type::U32], |b, _| {
                let first = b.op(Op::SubgroupBroadcastFirst, &[index]);
                let has_turn = b.op(Op::Eq, &[first, index]);
                b.if_then(has_turn, |b| {
                    path.steps[0].selector = Selector::Index(first);
                    let array = path.follow(b);
                    Exit::Break(Values::from_slice(&[b.op(Op::ArrayLength, &[array])]))
                });
                Exit::Continue(Values::new())
            }))
        });
    }
}
