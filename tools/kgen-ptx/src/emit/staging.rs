//! Finds the kernels whose speed rests on having many loads on their way at once.
//!
//! `ptxas` aims at 64 registers, to fit more blocks, and holds loads back to stay there. A block that waits at a barrier
//! for the last of them then pays for each batch in turn.

use kiln_ir::{Body, InstKind, Module, Op, RegionId};

/// What half of those registers hold.
const MOST_BYTES_IN_PASSING: u64 = 128;

/// Whether a loop with a barrier loads more from buffers in a trip than `ptxas` would leave room for.
pub fn stages_much(module: &Module, body: &Body) -> bool {
    body.any(Body::ROOT, &mut |inst| {
        let InstKind::Loop { body: trip, .. } = inst.kind else { return false };
        body[trip].insts.iter().any(|&id| matches!(body[id].op(), Some(Op::Barrier(_))))
            && bytes_loaded(module, body, trip) > MOST_BYTES_IN_PASSING
    })
}

/// On the longest way through `region`, without its loops.
fn bytes_loaded(module: &Module, body: &Body, region: RegionId) -> u64 {
    let of_inst = |inst: &kiln_ir::Inst| match inst.kind {
        InstKind::Op(Op::Load | Op::LoadWide) => match module.type_of(body, inst.args[0]).as_pointer() {
            Some((space, _)) if space.is_buffer() => module.types.size(body[inst.results[0]].ty),
            _ => 0,
        },
        InstKind::Op(_) | InstKind::Loop { .. } => 0,
        _ => inst.regions().into_iter().map(|arm| bytes_loaded(module, body, arm)).max().unwrap_or(0),
    };
    body[region].insts.iter().map(|&id| of_inst(&body[id])).sum()
}
