//! Spells a kernel's builtins in terms of the thread, the block, and a copy's place in the box.
//!
//! That place is three parameters of the root region, which stand for every copy at once until `lockstep` writes
//! the copies out. The code runs under `if the launch has this workgroup`, since the last blocks may reach past it.

use std::array::from_fn;

use kiln_ir::{
    Barrier, Body, Builder, Builtin, Exit, FuncId, InstId, Module, Op, Rewrite, Scalar, Scope, Type, Value,
};

use super::layout::{Arrangement, Layout, Split};

/// The source's builtins.
struct Position {
    local: [Value; 3],
    workgroup: [Value; 3],
    global: [Value; 3],
    /// `None` where the thread's own is right.
    subgroup: Option<Value>,
}

/// Gives the `If` that asks whether a copy's workgroup exists.
pub(super) fn place_copies(module: &mut Module, func: FuncId, layout: &Layout) -> Option<InstId> {
    let (prelude, position) = module.edit(func, |b| {
        b.span = b.module.functions[func].span;
        let open = b.begin_region(&[]);
        let position = Position::new(b, layout);
        (b.end_region(open, Exit::DONE), position)
    })?;
    module.rewrite(func, |b, id| match b.body[id].op() {
        Some(Op::Builtin(builtin)) => {
            position.builtin(b, builtin, layout).map_or(Rewrite::Keep, Rewrite::Replace)
        }
        Some(Op::Barrier(barrier)) if barrier.waits && position.subgroup.is_some() => {
            b.effect(Op::Barrier(Barrier { scope: Scope::Subgroup, ..barrier }), &[]);
            Rewrite::Remove
        }
        _ => Rewrite::Keep,
    });
    module.edit(func, |b| {
        b.span = b.module.functions[func].span;
        b.refill(Body::ROOT, |b, insts, exit| {
            for id in std::mem::take(&mut b.body[prelude].insts) {
                b.append(id);
            }
            let (counts, mut exists) = (b.builtin(Builtin::WorkgroupCount), b.bool(true));
            for axis in (0..3).filter(|&axis| layout.workgroups_per_block()[axis] > 1) {
                let operands = [position.workgroup[axis], b.extract(counts, axis as u32)];
                let is_launched = b.op(Op::Lt, &operands);
                exists = b.op(Op::And, &[exists, is_launched]);
            }
            b.if_then(exists, |b| {
                insts.into_iter().for_each(|id| b.append(id));
                if exit == Exit::Return(None) { Exit::DONE } else { exit }
            });
            Exit::Return(None)
        });
        b.body[Body::ROOT].insts.last().copied()
    })?
}

/// `value * factor + addend`
fn scale_and_add(b: &mut Builder, value: Value, factor: u32, addend: Value) -> Value {
    let scaled = b.with_number(Op::Mul, value, factor.into());
    b.op(Op::Add, &[addend, scaled])
}

/// `(value % divisor, value / divisor)`
fn divide(b: &mut Builder, value: Value, divisor: u32) -> (Value, Value) {
    (b.with_number(Op::Rem, value, divisor.into()), b.with_number(Op::Div, value, divisor.into()))
}

impl Position {
    fn new(b: &mut Builder, layout: &Layout) -> Position {
        // The `Min` tells ranges what the parameter can be.
        let copy = layout.copies.map(|count| {
            let param = b.new_local(Type::U32, None);
            b.body[Body::ROOT].params.push(param);
            if count == 1 { b.u32(0) } else { b.with_number(Op::Min, param.into(), (count - 1).into()) }
        });
        let [thread, block] = [Builtin::LocalInvocationId, Builtin::WorkgroupId].map(|builtin| {
            let vector = b.builtin(builtin);
            from_fn(|axis| b.extract(vector, axis as u32))
        });
        match layout.arrangement {
            Arrangement::Axes { .. } => {
                let axes: [[Value; 3]; 3] =
                    from_fn(|axis| along(b, layout, axis, [thread[axis], block[axis], copy[axis]]));
                let [local, workgroup, global] = from_fn(|builtin| axes.map(|axis| axis[builtin]));
                Position { local, workgroup, global, subgroup: None }
            }
            Arrangement::Subgroups { lanes } => {
                Position::in_subgroup(b, layout, lanes, thread[0], block, copy[0])
            }
        }
    }

    fn in_subgroup(
        b: &mut Builder,
        layout: &Layout,
        lanes: u32,
        thread: Value,
        block: [Value; 3],
        copy: Value,
    ) -> Position {
        let lane = b.with_number(Op::Rem, thread, lanes.into());
        let (mut local, mut span) = ([lane; 3], 1);
        let flat = scale_and_add(b, copy, lanes, lane);
        for (coordinate, size) in local.iter_mut().zip(layout.size) {
            // Where a subgroup holds whole rows, the copy does not change the place in a row.
            let source = if lanes.is_multiple_of(span * size) { lane } else { flat };
            let outer = b.with_number(Op::Div, source, span.into());
            *coordinate = b.with_number(Op::Rem, outer, size.into());
            span *= size;
        }
        let subgroup = own_workgroup(b, layout);
        let workgroup =
            [scale_and_add(b, block[0], layout.workgroups_per_block()[0], subgroup), block[1], block[2]];
        let global = from_fn(|axis| scale_and_add(b, workgroup[axis], layout.size[axis], local[axis]));
        Position { local, workgroup, global, subgroup: Some(copy) }
    }

    fn builtin(&self, b: &mut Builder, builtin: Builtin, layout: &Layout) -> Option<Value> {
        let lanes = match builtin {
            Builtin::LocalInvocationId => self.local,
            Builtin::WorkgroupId => self.workgroup,
            Builtin::GlobalInvocationId => self.global,
            Builtin::LocalInvocationIndex => {
                let [x, y, z] = self.local;
                let row = scale_and_add(b, z, layout.size[1], y);
                return Some(scale_and_add(b, row, layout.size[0], x));
            }
            Builtin::SubgroupIndex => return self.subgroup,
            Builtin::SubgroupCount => return self.subgroup.map(|_| b.u32(layout.copies[0])),
            _ => return None,
        };
        Some(b.construct(Type::vector(Scalar::U32, 3), &lanes))
    }
}

/// Which of the block's workgroups a subgroup runs, where each runs one.
pub(super) fn own_workgroup(b: &mut Builder, layout: &Layout) -> Value {
    let subgroup = b.builtin(Builtin::SubgroupIndex);
    b.with_number(Op::Min, subgroup, (layout.workgroups_per_block()[0] - 1).into())
}

/// The local, the workgroup's and the global id along one axis. Each is what the thread's copies share, plus the rest.
fn along(b: &mut Builder, layout: &Layout, axis: usize, [thread, block, copy]: [Value; 3]) -> [Value; 3] {
    let ((thread_step, copy_step), size) = (layout.steps(axis), layout.size[axis]);
    let workgroups = layout.workgroups_per_block()[axis];
    let first = b.with_number(Op::Mul, thread, thread_step.into());
    let first_global = scale_and_add(b, block, workgroups * size, first);
    let global = scale_and_add(b, copy, copy_step, first_global);
    let split = layout.split(axis);
    let place = if split == Split::Mixed { scale_and_add(b, copy, copy_step, first) } else { first };
    let (local, in_block) = divide(b, place, size);
    let workgroup = scale_and_add(b, block, workgroups, in_block);
    match split {
        Split::Within => [scale_and_add(b, copy, copy_step, local), workgroup, global],
        Split::Across => [local, scale_and_add(b, copy, copy_step / size, workgroup), global],
        Split::Mixed => [local, workgroup, global],
    }
}
