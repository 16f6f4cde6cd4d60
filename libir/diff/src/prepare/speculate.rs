//! Moves the arithmetic that a loop repeats in its branches to before it.
//!
//! The gradient of such a value is then summed over the trips, and goes through the arithmetic once.

use kiln_ir::{Body, Builder, InstId, InstKind, Local, Module, Op, RegionId, Scalar, SideTable, Value};

/// Each value that leaves a loop takes a register in it, and another for its gradient.
const MOST_MOVED: usize = 64;

pub(super) fn hoist_from_branches(module: &mut Module) {
    for func in module.functions.ids() {
        module.edit(func, |b| Hoister::default().region(b, Body::ROOT));
    }
}

#[derive(Default)]
struct Hoister {
    /// For each open loop, what goes before it.
    loops: Vec<Vec<InstId>>,
    /// How many loops are around each local.
    depths: SideTable<Local, usize>,
}

impl Hoister {
    fn region(&mut self, b: &mut Builder, region: RegionId) {
        b.body[region].params.iter().for_each(|&param| self.depths[param] = self.loops.len());
        b.refill(region, |b, insts, exit| {
            for id in insts {
                let is_loop = matches!(b.body[id].kind, InstKind::Loop { .. });
                self.loops.extend(is_loop.then(Vec::new));
                b.body[id].regions().into_iter().for_each(|inner| self.region(b, inner));
                if is_loop {
                    self.loops.pop().into_iter().flatten().for_each(|moved| b.append(moved));
                }
                let depth_of = |arg: &Value| arg.as_local().map_or(0, |local| self.depths[local]);
                let needed = b.body[id].args.iter().map(depth_of).max().unwrap_or(0);
                let depth = match self
                    .loops
                    .get_mut(needed)
                    .filter(|moved| moved.len() < MOST_MOVED && is_harmless(b, id))
                {
                    Some(moved) => {
                        moved.push(id);
                        needed
                    }
                    None => {
                        b.append(id);
                        self.loops.len()
                    }
                };
                b.body[id].results.iter().for_each(|&result| self.depths[result] = depth);
            }
            exit
        });
    }
}

fn is_harmless(b: &Builder, id: InstId) -> bool {
    let inst = &b.body[id];
    let gives_floats =
        inst.result().is_some_and(|result| b.body[result].ty.scalar().is_some_and(Scalar::is_float));
    let moves = |op| matches!(op, Op::Construct | Op::Splat | Op::Extract(_) | Op::Swizzle(_) | Op::Select);
    gives_floats && inst.op().is_some_and(|op| op.is_arithmetic() || moves(op))
}
