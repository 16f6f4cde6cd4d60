//! Lets the masked loads of one place share a load, behind the union of their masks.
//!
//! ```text
//! u = if m { a[i] }; v = if n { a[i] }    becomes    u = v = if m || n { a[i] }
//! ```
//!
//! So the blocks at the edges of a stencil share loads as the others do. Needs: `share_indices`.

use kiln_ir::{Body, Builder, FuncId, InstId, InstKind, Module, Op, RegionId, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::{LocalMap, replace_uses};
use crate::analysis::Writes;

/// Each of `masked` is an `If` around a load, whose result does not matter where its condition is false.
pub(super) fn share_masked_loads(module: &mut Module, func: FuncId, masked: &[InstId]) {
    if masked.len() < 2 {
        return;
    }
    let (writes, masked) = (Writes::new(module, func), masked.iter().copied().collect());
    module.edit(func, |b| {
        let (mut regions, mut replaced) = (Vec::new(), LocalMap::default());
        b.body.walk_regions(Body::ROOT, &mut |id, region| {
            regions.extend((region.insts.len() > 1).then_some(id))
        });
        for region in regions {
            share_in(b, region, &masked, &writes, &mut replaced);
        }
        replace_uses(&mut b.body, Body::ROOT, &replaced);
    });
}

fn share_in(
    b: &mut Builder,
    region: RegionId,
    masked: &FxHashSet<InstId>,
    writes: &Writes,
    replaced: &mut LocalMap,
) {
    let body = &b.body;
    let unchanged_place = |id: InstId| {
        let InstKind::If { then, .. } = body[id].kind else { return None };
        let pointer = body[*body[then].insts.first().filter(|_| masked.contains(&id))?].args[0];
        writes.leaves_unchanged(b.module, body.root(pointer).as_global()?).then_some(pointer)
    };
    let positions: FxHashMap<InstId, usize> = body[region].insts.iter().copied().zip(0..).collect();
    let mut firsts = FxHashMap::<Value, InstId>::default();
    // For each first load, the masks of the others.
    let mut unions = FxHashMap::<InstId, Values>::default();
    for &id in &body[region].insts {
        let Some(pointer) = unchanged_place(id) else { continue };
        let (first, mask) = (*firsts.entry(pointer).or_insert(id), body[id].args[0]);
        let defined = mask.as_local().and_then(|local| positions.get(&body[local].def?));
        if first != id && defined.is_none_or(|position| *position < positions[&first]) {
            replaced[body[id].results[0]] = Some(body[first].results[0].into());
            let masks = unions.entry(first).or_default();
            masks.extend((!masks.contains(&mask) && mask != body[first].args[0]).then_some(mask));
        }
    }
    b.refill(region, |b, insts, exit| {
        for id in insts {
            b.stand_in_for(id);
            for &mask in unions.get(&id).into_iter().flatten() {
                b.body[id].args[0] = b.op(Op::Or, &[b.body[id].args[0], mask]);
            }
            if b.body[id].result().is_none_or(|result| replaced[result].is_none()) {
                b.append(id);
            }
        }
        exit
    });
}
