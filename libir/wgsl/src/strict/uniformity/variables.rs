//! The value that each function-scope variable has at the statement at hand, and how values join where paths meet.
//!
//! There is one table, which is never copied: a branch is walked, and then its assignments are undone. A path that
//! arrives at a join costs only as much as has changed since the one before it, so a thousand `break`s among a
//! thousand variables take thousands of steps, and not a million. A variable costs one step for each
//! statement around an assignment to it, which the limit on nesting bounds.

use indexmap::IndexMap;
use kiln_ir::Arena;
use rustc_hash::FxBuildHasher;

use super::graph::{Graph, Node};

kiln_ir::id!(
    /// A variable in [`Variables`].
    VariableId
);

#[derive(Default)]
pub struct Variables {
    slots: Arena<VariableId, Slot>,
    /// Each change, with the value before it.
    undo_log: Vec<(VariableId, Option<Node>)>,
    /// The head of a list of the variables that have a value, from the last changed to the first.
    newest: Option<VariableId>,
    /// Counts changes, undone ones too.
    clock: u64,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// `None` once its declaration has been undone.
    value: Option<Node>,
    changed_at: u64,
    older: Option<VariableId>,
    newer: Option<VariableId>,
}

/// A place where paths meet. They all start where it was opened.
pub struct Join {
    undo_length: usize,
    /// The time of the opening, or of the last arrival.
    seen_at: u64,
    is_reached: bool,
    arrived: IndexMap<VariableId, Arrived, FxBuildHasher>,
}

struct Arrived {
    /// The union of the values that paths have brought.
    value: Node,
    /// A path arrived before the variable first changed.
    has_initial: bool,
}

/// The variables that a loop changes, each with its value at the start of an iteration.
pub struct LoopHeaders(Vec<(VariableId, Node)>);

impl Variables {
    pub fn declare(&mut self, value: Node) -> VariableId {
        let variable = self.slots.push(Slot::default());
        self.set(variable, value);
        variable
    }

    pub fn get(&self, variable: VariableId) -> Node {
        self.slots[variable].value.expect("a variable is used within its scope")
    }

    pub fn set(&mut self, variable: VariableId, value: Node) {
        if self.slots[variable].value != Some(value) {
            self.undo_log.push((variable, self.slots[variable].value));
            self.change(variable, Some(value));
        }
    }

    pub fn open(&self) -> Join {
        let (undo_length, seen_at) = (self.undo_log.len(), self.clock);
        Join { undo_length, seen_at, is_reached: false, arrived: IndexMap::default() }
    }

    /// The path at hand goes to `join`.
    pub fn arrive(&self, join: &mut Join, graph: &mut Graph) {
        let all = std::iter::successors(self.newest, |&variable| self.slots[variable].older);
        for variable in all.take_while(|&variable| self.slots[variable].changed_at > join.seen_at) {
            let first = Arrived { value: Node::UNIFORM, has_initial: join.is_reached };
            let arrived = join.arrived.entry(variable).or_insert(first);
            arrived.value = graph.union(arrived.value, self.get(variable));
        }
        (join.seen_at, join.is_reached) = (self.clock, true);
    }

    /// Goes back to where `join` was opened, to walk another path.
    pub fn rewind(&mut self, join: &Join) {
        while self.undo_log.len() > join.undo_length
            && let Some((variable, value)) = self.undo_log.pop()
        {
            self.change(variable, value);
        }
    }

    /// Goes on from `join`, without the variables that were declared since it was opened.
    pub fn close(&mut self, mut join: Join, graph: &mut Graph) {
        self.rewind(&join);
        join.arrived.retain(|&variable, _| self.slots[variable].value.is_some());
        self.close_within_scope(join, graph);
    }

    /// Goes on from `join` with all variables, since `continuing` sees those of the loop's body.
    pub fn close_within_scope(&mut self, join: Join, graph: &mut Graph) {
        self.rewind(&join);
        for (variable, Arrived { value, has_initial }) in join.arrived {
            let initial = self.slots[variable].value.filter(|_| has_initial);
            self.set(variable, graph.union(value, initial.unwrap_or(Node::UNIFORM)));
        }
    }

    /// Starts a loop that may change these variables.
    pub fn enter_loop(
        &mut self,
        changed: impl Iterator<Item = VariableId>,
        graph: &mut Graph,
    ) -> LoopHeaders {
        let mut headers = Vec::new();
        for variable in changed {
            let header = graph.loop_header(self.get(variable));
            self.set(variable, header);
            headers.push((variable, header));
        }
        LoopHeaders(headers)
    }

    /// The path at hand goes to the next iteration.
    pub fn repeat_loop(&self, headers: LoopHeaders, graph: &mut Graph) {
        for (variable, header) in headers.0 {
            graph.back_edge(header, self.get(variable));
        }
    }

    /// Also moves `variable` to the head of the list, or without a value out of it.
    fn change(&mut self, variable: VariableId, value: Option<Node>) {
        if let Slot { value: Some(_), older, newer, .. } = self.slots[variable] {
            if let Some(older) = older {
                self.slots[older].newer = newer;
            }
            match newer {
                Some(newer) => self.slots[newer].older = older,
                None => self.newest = older,
            }
        }
        self.clock += 1;
        self.slots[variable] = Slot { value, changed_at: self.clock, older: self.newest, newer: None };
        if value.is_some()
            && let Some(older) = self.newest.replace(variable)
        {
            self.slots[older].newer = Some(variable);
        }
    }
}
