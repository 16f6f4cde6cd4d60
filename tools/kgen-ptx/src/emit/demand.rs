//! Which values need registers. One that only goes into an address, as a constant offset, needs none.

use kiln_ir::{Body, Effects, GlobalId, Local, Module, Op, RegionId, SideTable, Value};
use kiln_passes::analysis::AccessPath;

use super::access::Displaced;

const ALL_LANES: u8 = u8::MAX;

#[derive(Default)]
pub struct Demand {
    /// A bit for each lane of a vector.
    lanes: SideTable<Local, u8>,
    lengths: SideTable<GlobalId, bool>,
    /// A callee is passed every length.
    has_calls: bool,
}

impl Demand {
    pub fn new(module: &Module, body: &Body) -> Demand {
        let mut demand = Demand { lanes: body.locals.side_table(), ..Demand::default() };
        demand.region(module, body, Body::ROOT);
        demand
    }

    pub fn has(&self, local: Local) -> bool {
        self.lanes[local] != 0
    }

    pub fn has_lane(&self, local: Local, lane: usize) -> bool {
        self.lanes[local] >> lane & 1 != 0
    }

    pub fn has_length(&self, buffer: GlobalId) -> bool {
        self.has_calls || self.lengths[buffer]
    }

    fn region(&mut self, module: &Module, body: &Body, region: RegionId) {
        body[region].exit.args().iter().for_each(|&value| self.value(module, body, value));
        for inst in body[region].insts.iter().rev().map(|&id| &body[id]) {
            let is_pure = inst.op().is_some_and(|op| op.effects() == Effects::PURE);
            if is_pure && !inst.result().is_some_and(|result| self.has(result)) {
                continue;
            }
            inst.regions().into_iter().rev().for_each(|inner| self.region(module, body, inner));
            self.has_calls |= matches!(inst.op(), Some(Op::Call(_)));
            match (inst.op(), &inst.args[..]) {
                (Some(Op::Extract(lane)), &[Value::Local(vector)]) if body[vector].ty.is_vector() => {
                    self.lanes[vector] |= 1 << lane;
                }
                (Some(Op::ArrayLength), &[array]) => {
                    body.root(array).as_global().into_iter().for_each(|buffer| self.lengths[buffer] = true);
                }
                // The first pointer stands for all.
                (Some(Op::LoadWide), &[first, ..]) => self.value(module, body, first),
                (Some(Op::StoreWide), &[first, .., whole]) => {
                    self.value(module, body, first);
                    self.value(module, body, whole);
                }
                (_, args) => args.iter().for_each(|&arg| self.value(module, body, arg)),
            }
        }
    }

    fn value(&mut self, module: &Module, body: &Body, value: Value) {
        let Value::Local(local) = value else { return };
        if !body[local].ty.is_pointer() {
            self.lanes[local] = ALL_LANES;
            return;
        }
        let path = AccessPath::new(module, body, value);
        if let Some((Op::Dereference(_), &[address])) = body.def_op(path.root) {
            self.value(module, body, address);
        }
        for (step, _) in path.indices() {
            self.value(module, body, Displaced::new(module, body, path.root, step.inst).base);
        }
    }
}
