//! What the exits of a function's regions pass, by where it arrives.

use kiln_ir::{Body, Exit, InstKind, Local, RegionId, Value, Values};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Inflows {
    locals: FxHashMap<Local, Values>,
    returned: Values,
}

/// Where each kind of exit leads.
#[derive(Clone, Copy, Default)]
struct Targets<'b> {
    yields: &'b [Local],
    breaks: &'b [Local],
    continues: &'b [Local],
}

impl Inflows {
    pub fn new(body: &Body) -> Inflows {
        let mut inflows = Inflows::default();
        inflows.add_region(body, Body::ROOT, Targets::default());
        inflows
    }

    /// For a loop's variable, or a construct's result.
    pub fn arriving_in(&self, local: Local) -> &[Value] {
        self.locals.get(&local).map_or(&[], |values| values)
    }

    pub fn returned(&self) -> &[Value] {
        &self.returned
    }

    fn add_region(&mut self, body: &Body, region: RegionId, targets: Targets) {
        for inst in body[region].insts.iter().map(|&id| &body[id]).filter(|inst| inst.op().is_none()) {
            let inner = match inst.kind {
                InstKind::Loop { body: first, continuing, .. } => {
                    let yields = &body[first].params;
                    self.add(yields, &inst.args);
                    Targets { yields, breaks: &inst.results, continues: &body[continuing].params }
                }
                _ => Targets { yields: &inst.results, ..targets },
            };
            inst.regions().iter().for_each(|&region| self.add_region(body, region, inner));
        }
        match &body[region].exit {
            Exit::Yield(values) => self.add(targets.yields, values),
            Exit::Break(values) => self.add(targets.breaks, values),
            Exit::Continue(values) => self.add(targets.continues, values),
            Exit::Return(value) => self.returned.extend(*value),
            Exit::Discard | Exit::Unreachable => {}
        }
    }

    fn add(&mut self, locals: &[Local], values: &[Value]) {
        for (&local, &value) in locals.iter().zip(values) {
            let arriving = self.locals.entry(local).or_default();
            if arriving.last() != Some(&value) {
                arriving.push(value);
            }
        }
    }
}
