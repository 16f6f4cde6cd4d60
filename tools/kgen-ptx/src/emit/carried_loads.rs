//! The loads that a loop with a barrier makes for its next trip.
//!
//! They must not be `.nc`. `ptxas` would move them above the barrier before them, where their registers still hold this trip's
//! values, and then wait for them at the end of the trip, to copy them.

use kiln_ir::{Body, Exit, InstId, InstKind, Op};
use rustc_hash::FxHashSet;

pub fn carried_loads(body: &Body) -> FxHashSet<InstId> {
    let mut loads = FxHashSet::default();
    let is_load = |id: InstId| matches!(body[id].op(), Some(Op::Load | Op::LoadWide));
    body.walk_regions(Body::ROOT, &mut |_, trip| {
        let Exit::Continue(variables) = &trip.exit else { return };
        let Some(barrier) = trip.insts.iter().position(|&id| matches!(body[id].op(), Some(Op::Barrier(_))))
        else {
            return;
        };
        let carried: FxHashSet<InstId> =
            variables.iter().filter_map(|value| body[value.as_local()?].def).collect();
        for &id in trip.insts[barrier..].iter().filter(|id| carried.contains(id)) {
            loads.extend(is_load(id).then_some(id));
            if let InstKind::If { then, .. } = body[id].kind {
                body.walk(then, &mut |inner, _| loads.extend(is_load(inner).then_some(inner)));
            }
        }
    });
    loads
}
