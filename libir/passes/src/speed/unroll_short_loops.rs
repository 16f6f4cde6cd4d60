//! Asks for short constant loops that touch memory to be unrolled whole, so that their accesses can merge and
//! their indices become offsets. Other targets' drivers decide that for themselves, so `kopt` does not.

use kiln_ir::{Body, FuncId, InstId, InstKind, Module, Op, RegionId, Unroll};

use crate::analysis::LoopShape;

const MOST_TRIPS: u32 = 16;
/// In all the copies of a loop.
const MOST_INSTS: usize = 2048;

/// Gives whether a loop has been marked.
pub(super) fn mark_short_loops(module: &mut Module, func: FuncId) -> bool {
    let mut marked = Vec::new();
    if let Some(body) = &module.functions[func].body {
        survey(module, body, Body::ROOT, &mut marked);
    }
    module.edit(func, |b| {
        for &id in &marked {
            if let InstKind::Loop { unroll, .. } = &mut b.body[id].kind {
                *unroll = Unroll::Hint;
            }
        }
    });
    !marked.is_empty()
}

/// What a region holds once its marked loops are unrolled.
#[derive(Clone, Copy, Default)]
struct Contents {
    insts: usize,
    touches_memory: bool,
    has_loop: bool,
}

fn survey(module: &Module, body: &Body, region: RegionId, marked: &mut Vec<InstId>) -> Contents {
    let mut all = Contents::default();
    for &id in &body[region].insts {
        // Atomics never merge, and a texture has no addresses.
        let row = body[id].op().filter(|op| !matches!(op, Op::Atomic(..) | Op::Texture(_))).map(Op::row);
        let touches_memory = row.is_some_and(|row| row.reads.or(row.writes).is_some());
        let mut own = Contents { insts: 1, touches_memory, has_loop: false };
        for inner in body[id].regions() {
            own = own.and(survey(module, body, inner, marked));
        }
        if let (InstKind::Loop { unroll, .. }, Some(shape)) = (&body[id].kind, LoopShape::new(body, id)) {
            let trips = shape.counter().and_then(|counter| counter.trip_count(module, MOST_TRIPS));
            let is_wanted = *unroll != Unroll::Never
                && own.touches_memory
                && !own.has_loop
                && shape.exits.breaks.len() == 1;
            match trips
                .map(|trips| own.insts * trips as usize)
                .filter(|&insts| is_wanted && insts <= MOST_INSTS)
            {
                Some(insts) => {
                    own.insts = insts;
                    marked.push(id);
                }
                None => own.has_loop = true,
            }
        }
        all = all.and(own);
    }
    all
}

impl Contents {
    fn and(self, other: Contents) -> Contents {
        Contents {
            insts: self.insts + other.insts,
            touches_memory: self.touches_memory || other.touches_memory,
            has_loop: self.has_loop || other.has_loop,
        }
    }
}
