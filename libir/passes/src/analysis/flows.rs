//! How values pass through a function's constructs.

use kiln_ir::{Body, Exit, Inst, InstId, InstKind, Local, Op, RegionId, Value, Values};
use rustc_hash::FxHashMap;

pub enum Flow<'b> {
    Op(InstId, Op, &'b Inst),
    /// A value arrives in a loop's variable or in a construct's result.
    Into(Local, Value),
    Return(Value),
}

/// Where each kind of exit leads.
#[derive(Clone, Copy, Default)]
struct Targets<'b> {
    yields: &'b [Local],
    breaks: &'b [Local],
    continues: &'b [Local],
}

/// In the order of the text.
pub fn walk_flows<'b>(body: &'b Body, visit: &mut impl FnMut(Flow<'b>)) {
    walk_region(body, Body::ROOT, Targets::default(), visit);
}

fn walk_region<'b>(body: &'b Body, region: RegionId, targets: Targets<'b>, visit: &mut impl FnMut(Flow<'b>)) {
    for &id in &body[region].insts {
        let inst = &body[id];
        let inner = match inst.kind {
            InstKind::Op(op) => {
                visit(Flow::Op(id, op, inst));
                continue;
            }
            InstKind::Loop { body: first, continuing, .. } => {
                let yields = &body[first].params;
                pass(&inst.args, yields, visit);
                Targets { yields, breaks: &inst.results, continues: &body[continuing].params }
            }
            InstKind::If { .. } | InstKind::Switch { .. } => Targets { yields: &inst.results, ..targets },
        };
        inst.regions().iter().for_each(|&region| walk_region(body, region, inner, visit));
    }
    match &body[region].exit {
        Exit::Yield(values) => pass(values, targets.yields, visit),
        Exit::Break(values) => pass(values, targets.breaks, visit),
        Exit::Continue(values) => pass(values, targets.continues, visit),
        Exit::Return(Some(value)) => visit(Flow::Return(*value)),
        Exit::Return(None) | Exit::Discard | Exit::Unreachable => {}
    }
}

fn pass<'b>(values: &[Value], locals: &[Local], visit: &mut impl FnMut(Flow<'b>)) {
    locals.iter().zip(values).for_each(|(&local, &value)| visit(Flow::Into(local, value)));
}

/// What the exits of a function's regions pass, by where it arrives.
#[derive(Default)]
pub struct Inflows {
    locals: FxHashMap<Local, Values>,
    returned: Values,
}

impl Inflows {
    pub fn new(body: &Body) -> Inflows {
        let mut inflows = Inflows::default();
        walk_flows(body, &mut |flow| {
            let (arriving, value) = match flow {
                Flow::Op(..) => return,
                Flow::Into(local, value) => (inflows.locals.entry(local).or_default(), value),
                Flow::Return(value) => (&mut inflows.returned, value),
            };
            if arriving.last() != Some(&value) {
                arriving.push(value);
            }
        });
        inflows
    }

    /// For a loop's variable, or a construct's result.
    pub fn arriving_in(&self, local: Local) -> &[Value] {
        self.locals.get(&local).map_or(&[], |values| values)
    }

    pub fn returned(&self) -> &[Value] {
        &self.returned
    }
}
