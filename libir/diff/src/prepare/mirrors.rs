//! Keeps in a variable what an invocation has stored at a place in a buffer, for its later loads of that place.

use kiln_ir::{Builder, InstId, Op, Rewrite, Value};
use kiln_passes::analysis::AccessPath;
use kiln_passes::runtime::words::when;
use rustc_hash::FxHashMap;

use crate::analysis::{Accesses, Overlap};

/// How many pairs of accesses to one buffer are compared.
const MOST_PAIRS: usize = 1 << 14;

/// Each mirror is named by the store that starts it, and lasts to the end of that store's region.
#[derive(Default)]
pub(super) struct Mirrors {
    of_loads: FxHashMap<InstId, InstId>,
    /// For a store, the mirrors that it may change, and whether it is sure to.
    of_stores: FxHashMap<InstId, Vec<(InstId, bool)>>,
    variables: FxHashMap<InstId, Value>,
}

impl Mirrors {
    pub fn find(&mut self, overlap: Overlap, accesses: &Accesses) {
        let Overlap { module, code, .. } = overlap;
        let pointer_type = |access: InstId| module.type_of(&code.body, code.body[access].args[0]);
        let mut allowance = MOST_PAIRS;
        for &first in accesses.stores.iter().filter(|&&store| code.body[store].op() == Some(Op::Store)) {
            let rest = code.position(first)..code.extent_of_region(code.region_of(first)).end;
            let (loads, stores) =
                (code.within(&accesses.loads, rest.clone()), code.within(&accesses.stores, rest));
            let Some(left) = allowance.checked_sub(loads.len() + stores.len()) else { return };
            allowance = left;

            let address = overlap.address(first);
            let is_ours = |&&load: &&InstId| {
                code.body[load].op() == Some(Op::Load)
                    && !self.replaces(load)
                    && overlap.address(load).is_within(&address)
            };
            let loads: Vec<InstId> = loads.iter().filter(is_ours).copied().collect();
            let Some(&last) = loads.last() else { continue };
            let mut changers = stores
                .iter()
                .copied()
                .filter(|&store| code.may_follow(last, store) && !overlap.address(store).is_beside(&address));
            // Whether another store has the place shows at run time, if it is to a place of the same kind.
            let can_follow = |store: InstId| {
                let is_alike = pointer_type(store) == pointer_type(first)
                    && overlap.address(store).has_shape_of(&address);
                code.body[store].op() == Some(Op::Store)
                    && (is_alike || overlap.address(store).is_within(&address))
            };
            if !changers.clone().all(can_follow) {
                continue;
            }
            self.of_loads.extend(loads.into_iter().map(|load| (load, first)));
            for store in &mut changers {
                self.of_stores
                    .entry(store)
                    .or_default()
                    .push((first, overlap.address(store).is_within(&address)));
            }
        }
    }

    pub fn replaces(&self, load: InstId) -> bool {
        self.of_loads.contains_key(&load)
    }

    pub fn rewrite(&mut self, b: &mut Builder, id: InstId) -> Rewrite {
        if let Some(&first) = self.of_loads.get(&id) {
            let place = self.place(b, first, id);
            return Rewrite::Replace(b.load(place));
        }
        for &(first, is_sure) in self.of_stores.get(&id).into_iter().flatten() {
            let value = b.body[id].args[1];
            if first == id {
                self.variables.insert(id, b.var(b.type_of(value), Some(value)));
            } else if is_sure {
                let place = self.place(b, first, id);
                b.store(place, value);
            } else {
                let is_there = have_one_place(b, first, id);
                when(b, is_there, |b| b.store(self.variables[&first], value));
            }
        }
        Rewrite::Keep
    }

    /// The part of the mirror of `first` that `access` goes to.
    fn place(&self, b: &mut Builder, first: InstId, access: InstId) -> Value {
        let [whole, mut part] =
            [first, access].map(|it| AccessPath::new(b.module, &b.body, b.body[it].args[0]));
        part.steps.drain(..whole.steps.len());
        AccessPath { root: self.variables[&first], ..part }.follow(b)
    }
}

fn have_one_place(b: &mut Builder, first: InstId, second: InstId) -> Value {
    let [first, second] = [first, second].map(|it| AccessPath::new(b.module, &b.body, b.body[it].args[0]));
    let mut are_equal = b.bool(true);
    for ((_, own), (_, other)) in first.indices().zip(second.indices()) {
        let other = b.bitcast(other, b.type_of(own));
        let is_equal = b.op(Op::Eq, &[own, other]);
        are_equal = b.op(Op::And, &[are_equal, is_equal]);
    }
    are_equal
}
