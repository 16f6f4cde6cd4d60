//! The uniformity graph of one function. A node is a value or a point of control flow, and is uniform if all that
//! it reaches is.
//!
//! Every node has two edges, so that it takes eight bytes. Only what a node reaches matters, so a union that
//! would add nothing makes no node.

use std::collections::VecDeque;

use kiln_ir::{Arena, Id, SideTable, Span};

use super::failures::{Note, Reason};

kiln_ir::id!(
    /// A node of a [`Graph`].
    Node
);

/// What a caller decides the uniformity of. A parameter is named by its position.
#[derive(Clone, Copy)]
pub enum Input {
    /// The standard's `CF_start`.
    ControlFlow,
    Parameter(usize),
    /// What a `function` pointer points at when the call starts.
    Contents(usize),
}

impl Node {
    /// Depends on nothing. It also fills the edges that a node does not need.
    pub const UNIFORM: Node = Node(0);
    const MAY_BE_NON_UNIFORM: Node = Node(1);

    pub fn of(input: Input) -> Node {
        Node::from_index(match input {
            Input::ControlFlow => 2,
            Input::Parameter(position) => 3 + 2 * position,
            Input::Contents(position) => 4 + 2 * position,
        })
    }
}

pub struct Graph<'a> {
    edges: Arena<Node, [Node; 2]>,
    /// What a message would say of some nodes. Sorted.
    notes: Vec<(Node, Note<'a>)>,
    params: usize,
}

/// For each node that may be non-uniform, the next on a shortest path to the cause.
pub struct Causes(SideTable<Node, Option<Node>>);

/// The nodes that searches have passed. It is cleared in constant time.
#[derive(Default)]
pub struct Visited {
    rounds: SideTable<Node, Option<u32>>,
    round: u32,
}

impl<'a> Graph<'a> {
    pub fn new(params: usize) -> Graph<'a> {
        let mut edges = Arena::default();
        for _ in 0..Node::of(Input::Parameter(params)).index() {
            edges.push([Node::UNIFORM; 2]);
        }
        Graph { edges, notes: Vec::new(), params }
    }

    /// A node that is uniform if both of these are.
    pub fn union(&mut self, first: Node, second: Node) -> Node {
        let covers =
            |node, other| node == other || other == Node::UNIFORM || self.edges[node].contains(&other);
        if covers(first, second) {
            first
        } else if covers(second, first) {
            second
        } else {
            self.edges.push([first, second])
        }
    }

    /// A node that is uniform if `node` is, and that messages mention.
    pub fn noted(&mut self, node: Node, note: Note<'a>) -> Node {
        self.push_noted([node, Node::UNIFORM], note)
    }

    pub fn non_uniform(&mut self, note: Note<'a>) -> Node {
        self.noted(Node::MAY_BE_NON_UNIFORM, note)
    }

    /// The control flow after a branch from `cf` on `value`.
    pub fn condition(&mut self, cf: Node, value: Node, span: Span) -> Node {
        if value == cf { cf } else { self.push_noted([cf, value], Note::new(span, Reason::Condition)) }
    }

    /// What something is at the start of each iteration, if it is `initial` before the loop.
    pub fn loop_header(&mut self, initial: Node) -> Node {
        self.edges.push([initial, Node::UNIFORM])
    }

    /// Gives a loop header what it is at the end of an iteration.
    pub fn back_edge(&mut self, header: Node, last: Node) {
        self.edges[header][1] = last;
    }

    /// Searches backwards from the non-uniform values, breadth first.
    pub fn causes(&self) -> Causes {
        // The edges into each node form a linked list. Edge `2 * n + i` is the `i`th of node `n`, and 0 is the end.
        let (mut first, mut next) = (vec![0; self.edges.len()], Vec::with_capacity(2 * self.edges.len()));
        for target in self.edges.values().flatten() {
            let edge = next.len() as u32;
            next.push(std::mem::replace(&mut first[target.index()], edge));
        }
        let mut causes = Causes(SideTable::default());
        let mut queue = VecDeque::from([Node::MAY_BE_NON_UNIFORM]);
        while let Some(target) = queue.pop_front() {
            let mut edge = first[target.index()];
            while edge != 0 {
                let node = Node(edge / 2);
                if causes.0[node].is_none() {
                    causes.0[node] = Some(target);
                    queue.push_back(node);
                }
                edge = next[edge as usize];
            }
        }
        causes
    }

    /// The steps from `node` to a non-uniform value, each with its note if it has one.
    pub fn path(&self, node: Node, causes: &Causes) -> impl Iterator<Item = (Node, Option<Note<'a>>)> {
        let nodes = std::iter::successors(Some(node), |&node| causes.0[node]);
        nodes.filter_map(|node| Some((node, self.note(node, causes.0[node]?))))
    }

    /// The inputs that `start` reaches by nodes not yet visited, each with the first condition on the way.
    pub fn inputs(&self, start: Node, visited: &mut Visited) -> Vec<(Input, Option<Note<'a>>)> {
        let (mut inputs, mut stack) = (Vec::new(), vec![(start, None)]);
        while let Some((node, condition)) = stack.pop() {
            if !visited.insert(node) {
                continue;
            }
            inputs.extend(self.input(node).map(|input| (input, condition)));
            // A condition's first edge is taken first, so that it is not blamed for the control flow before it.
            let [first, second] = self.edges[node];
            let own = || self.note(node, second).filter(|note| matches!(note.reason, Reason::Condition));
            stack.push((second, condition.or_else(own)));
            stack.push((first, condition));
        }
        inputs
    }

    fn input(&self, node: Node) -> Option<Input> {
        match node.index() {
            2 => Some(Input::ControlFlow),
            index @ 3.. if index < 3 + 2 * self.params => {
                let position = (index - 3) / 2;
                Some(if index % 2 == 1 { Input::Parameter(position) } else { Input::Contents(position) })
            }
            _ => None,
        }
    }

    /// The note for the step from `node` to `next`.
    fn note(&self, node: Node, next: Node) -> Option<Note<'a>> {
        let (_, note) = self.notes[self.notes.binary_search_by_key(&node, |&(node, _)| node).ok()?];
        // A condition is not at fault for the control flow that leads to it.
        (!matches!(note.reason, Reason::Condition) || next == self.edges[node][1]).then_some(note)
    }

    fn push_noted(&mut self, edges: [Node; 2], note: Note<'a>) -> Node {
        let node = self.edges.push(edges);
        self.notes.push((node, note));
        node
    }
}

impl Causes {
    pub fn may_be_non_uniform(&self, node: Node) -> bool {
        self.0[node].is_some()
    }
}

impl Visited {
    /// Gives whether `node` is new.
    pub fn insert(&mut self, node: Node) -> bool {
        self.rounds[node].replace(self.round) != Some(self.round)
    }

    pub fn clear(&mut self) {
        self.round += 1;
    }
}
