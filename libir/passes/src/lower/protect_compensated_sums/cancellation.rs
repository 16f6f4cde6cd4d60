//! Finds the sums that one value reaches both added and taken off, and the steps on its way.

use kiln_ir::SideTable;
use smallvec::SmallVec;

use super::sums::{Graph, Kind, NodeId, Term, users};
use crate::analysis::{Detail, Origins, Step};

/// How a value has reached a node.
#[derive(Clone, Copy, Default, PartialEq)]
struct Way {
    is_negated: bool,
    /// Whether it has been rounded together with something else.
    is_summed: bool,
    is_guess: bool,
}

impl Way {
    fn through(self, term: Term) -> Way {
        Way {
            is_negated: self.is_negated != term.is_negated,
            is_guess: self.is_guess || term.is_guess,
            ..self
        }
    }
}

pub fn find(origins: &Origins, graph: Graph, found: &mut Vec<Step>) {
    let users = users(&graph);
    let mut search = Search { graph: &graph, ways: graph.side_table(), reached: Vec::new() };
    // Only a value with two uses can meet itself.
    for source in graph.ids().filter(|&id| users[id].len() > 1) {
        let mut pending = vec![(source, Way::default())];
        while let Some((id, way)) = pending.pop().filter(|_| origins.spend(1)) {
            if search.arrive(id, way) {
                let onward = |user: &Term| {
                    let is_summed =
                        way.is_summed || matches!(graph[user.node].kind, Kind::Sum | Kind::FusedProduct);
                    (user.node, Way { is_summed, ..way.through(*user) })
                };
                pending.extend(users[id].iter().map(onward));
            }
        }
        search.collect(source, found);
    }
}

struct Search<'a> {
    graph: &'a Graph,
    ways: SideTable<NodeId, SmallVec<[Way; 4]>>,
    reached: Vec<NodeId>,
}

impl Search<'_> {
    /// Whether that is news.
    fn arrive(&mut self, id: NodeId, way: Way) -> bool {
        let ways = &mut self.ways[id];
        if ways.is_empty() {
            self.reached.push(id);
        }
        let is_new = !ways.contains(&way);
        if is_new {
            ways.push(way);
        }
        is_new
    }

    /// Adds the steps between `source` and where it cancels, and forgets its ways.
    fn collect(&mut self, source: NodeId, found: &mut Vec<Step>) {
        let needs_guess = self.graph[source].kind == Kind::Class(Detail::Shape);
        let mut pending: Vec<_> =
            self.reached.iter().copied().filter(|&id| self.cancels_in(id, needs_guess)).collect();
        while let Some(id) = pending.pop() {
            let node = &self.graph[id];
            if std::mem::take(&mut self.ways[id]).is_empty() || id == source && node.kind == Kind::Sum {
                continue;
            }
            found.extend(node.step);
            pending.extend(node.terms.iter().map(|term| term.node));
        }
        self.reached.drain(..).for_each(|id| self.ways[id].clear());
    }

    fn cancels_in(&self, id: NodeId, needs_guess: bool) -> bool {
        let node = &self.graph[id];
        if node.kind != Kind::Sum {
            return false;
        }
        let ways = |&term: &Term| self.ways[term.node].iter().map(move |way| way.through(term));
        // `x - x` alone has no rounding to keep.
        let cancel = |one: Way, other: Way| {
            one.is_negated != other.is_negated
                && (one.is_summed || other.is_summed || node.terms.len() > 2)
                && (one.is_guess || other.is_guess || !needs_guess)
        };
        node.terms.iter().enumerate().any(|(position, term)| {
            let before = || node.terms[..position].iter().flat_map(ways);
            ways(term).any(|one| before().any(|other| cancel(one, other)))
        })
    }
}
