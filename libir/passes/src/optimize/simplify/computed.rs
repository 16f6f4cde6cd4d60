//! The ops that the walk has passed, by the hash of each with its operands.
//!
//! One hash table would send every look-up to a cold line of memory in a long function. So an op is listed with
//! its newest operand, which the walk has usually just seen, and the table takes only what has no room there.

use std::collections::hash_map::Entry;

use kiln_ir::{Body, Local, SideTable, Value};
use rustc_hash::FxHashMap;

use super::Scope;

/// How many ops are listed with one local.
const LISTED: usize = 4;

#[derive(Clone, Copy)]
pub struct Computed {
    pub result: Local,
    pub scope: Scope,
    pub stretch: u32,
}

struct Link {
    hash: u64,
    computed: Computed,
    next: Position,
}

/// One more than an index into the links; 0 ends a list.
type Position = u32;

pub struct ComputedOps {
    lists: SideTable<Local, Position>,
    links: Vec<Link>,
    others: FxHashMap<u64, Computed>,
}

impl ComputedOps {
    pub fn new(body: &Body) -> ComputedOps {
        let links = Vec::with_capacity(body.insts.len() / 2);
        ComputedOps { lists: body.locals.side_table(), links, others: FxHashMap::default() }
    }

    /// The earlier op with this hash. If there is none, `new` is the one from now on.
    pub fn find_or_add(&mut self, hash: u64, args: &[Value], new: Computed) -> Option<&mut Computed> {
        if let Some(newest) = args.iter().filter_map(|arg| arg.as_local()).max() {
            let first = self.lists[newest];
            let mut position = first;
            for _ in 0..LISTED {
                let Some(index) = (position as usize).checked_sub(1) else {
                    self.links.push(Link { hash, computed: new, next: first });
                    self.lists[newest] = self.links.len() as Position;
                    return None;
                };
                if self.links[index].hash == hash {
                    return Some(&mut self.links[index].computed);
                }
                position = self.links[index].next;
            }
        }
        match self.others.entry(hash) {
            Entry::Occupied(entry) => Some(entry.into_mut()),
            Entry::Vacant(entry) => {
                entry.insert(new);
                None
            }
        }
    }
}
