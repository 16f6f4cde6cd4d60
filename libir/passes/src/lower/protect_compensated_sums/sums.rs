//! A program's sums, as a graph in which each scalar leads to its terms.

use kiln_ir::{Arena, Op, SideTable, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::{Detail, Likeness, Origins, Part, Step};

kiln_ir::id!(
    /// A [`Node`] of the graph.
    NodeId
);

/// To compare values in full is slow, and most differ from all their family within a few operands.
const OUTLINE_DEPTH: u32 = 2;

pub type Graph = Arena<NodeId, Node>;

pub struct Node {
    pub kind: Kind,
    pub terms: SmallVec<[Term; 2]>,
    /// The op that must be precise if something cancels through this node.
    pub step: Option<Step>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Rounds the sum of its terms.
    Sum,
    /// Is one of its terms, if it has any.
    Choice,
    /// A product within `fma`, which is not rounded as the same one outside is.
    FusedProduct,
    /// Stands for all the values that are alike, and is a term of each.
    Class(Detail),
}

#[derive(Clone, Copy)]
pub struct Term {
    pub node: NodeId,
    pub is_negated: bool,
    pub is_guess: bool,
}

/// What a node is the value of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Part(Part),
    Product(Part, Part),
}

/// An op's term, before it has a node; and whether it is negated.
type Operand = (Subject, bool);
type Operands = SmallVec<[Operand; 2]>;

pub fn may_add(op: Op) -> bool {
    matches!(op, Op::Add | Op::Sub | Op::Fma | Op::Dot | Op::MatMul)
}

pub struct Sums<'a> {
    origins: &'a Origins<'a>,
    graph: Graph,
    nodes: FxHashMap<Subject, NodeId>,
    /// The nodes that have no terms yet.
    pending: Vec<(NodeId, Part)>,
    /// The nodes whose value does not follow from their terms.
    opaque: Vec<(NodeId, Subject)>,
}

impl<'a> Sums<'a> {
    pub fn new(origins: &'a Origins) -> Sums<'a> {
        let (graph, nodes, pending, opaque) = Default::default();
        Sums { origins, graph, nodes, pending, opaque }
    }

    /// Adds a scalar of an op that [`may_add`], with all its terms and theirs.
    pub fn add(&mut self, part: Part) {
        // If this is a term of another sum, that one adds it.
        if self.operands(part).len() < 2 {
            return;
        }
        self.node_for(Subject::Part(part));
        while let Some((id, part)) = self.pending.pop().filter(|_| self.origins.spend(1)) {
            self.add_terms(id, part);
        }
    }

    /// The graph, with a class for the values that are alike.
    pub fn finish(mut self) -> Graph {
        let families = self.families();
        let guesses = self.graph.iter().filter(|(_, node)| node.terms.iter().any(|term| term.is_guess));
        let guessing: FxHashSet<_> = guesses.map(|(id, _)| families[id]).collect();

        let opaque = std::mem::take(&mut self.opaque);
        let outlines: Vec<_> =
            opaque.iter().map(|&(id, subject)| (families[id], self.outline(subject))).collect();
        let mut counts = FxHashMap::<_, u32>::with_capacity_and_hasher(outlines.len(), Default::default());
        outlines.iter().for_each(|outline| *counts.entry(outline).or_default() += 1);
        let candidates = opaque.into_iter().zip(&outlines).filter(|(_, outline)| counts[outline] > 1);

        let mut classes = FxHashMap::default();
        for ((id, subject), _) in candidates {
            for detail in
                [Detail::All].into_iter().chain(guessing.contains(&families[id]).then_some(Detail::Shape))
            {
                let (likeness, is_negated) = self.class_of(detail, subject);
                let class = Node { kind: Kind::Class(detail), terms: SmallVec::new(), step: None };
                let node = *classes
                    .entry((families[id], detail, likeness))
                    .or_insert_with(|| self.graph.push(class));
                self.graph[id].terms.push(Term { node, is_negated, is_guess: false });
            }
        }
        self.graph
    }

    /// For each node, the first of those that terms join it to. Only values of one family can meet in a sum.
    fn families(&self) -> SideTable<NodeId, Option<NodeId>> {
        let (users, mut families) = (users(&self.graph), self.graph.side_table::<Option<NodeId>>());
        let mut pending = Vec::new();
        for first in self.graph.ids() {
            pending.push(first);
            while let Some(id) = pending.pop() {
                if families[id].is_none() {
                    families[id] = Some(first);
                    pending.extend(self.graph[id].terms.iter().chain(&users[id]).map(|term| term.node));
                }
            }
        }
        families
    }

    /// What values that are alike share.
    fn outline(&self, subject: Subject) -> Likeness {
        match (subject, self.number(subject)) {
            (_, Some(number)) => Likeness::of_number(number.abs()),
            (Subject::Part(part), _) => self.origins.outline(part, OUTLINE_DEPTH),
            (Subject::Product(a, b), _) => Likeness::of_op(
                Op::Mul,
                &mut [a, b].map(|factor| self.origins.outline(factor, OUTLINE_DEPTH - 1)),
            ),
        }
    }

    /// With whether `subject` is the negation of what the class stands for.
    fn class_of(&self, detail: Detail, subject: Subject) -> (Likeness, bool) {
        let likeness = |part| self.origins.likeness(detail, part);
        match (subject, self.number(subject)) {
            (_, Some(number)) => (Likeness::of_number(number.abs()), number < 0.0),
            (Subject::Part(part), _) => (likeness(part), false),
            (Subject::Product(a, b), _) => (Likeness::of_op(Op::Mul, &mut [a, b].map(likeness)), false),
        }
    }

    fn number(&self, subject: Subject) -> Option<f64> {
        if let Subject::Part(part) = subject { self.origins.number(part) } else { None }
    }

    fn node_for(&mut self, subject: Subject) -> NodeId {
        let mut add = || {
            let kind = if let Subject::Part(_) = subject { Kind::Choice } else { Kind::FusedProduct };
            let id = self.graph.push(Node { kind, terms: SmallVec::new(), step: None });
            match subject {
                Subject::Part(part) => self.pending.push((id, part)),
                Subject::Product(..) => self.opaque.push((id, subject)),
            }
            id
        };
        match subject {
            // One node for all its uses would join their families.
            Subject::Part(part) if part.is_constant() => add(),
            _ => *self.nodes.entry(subject).or_insert_with(add),
        }
    }

    fn add_terms(&mut self, id: NodeId, part: Part) {
        let (operands, def) = (self.operands(part), self.origins.def(part));
        // A product that is fused into one of its uses would no longer be the value that the other takes off.
        let is_product = matches!(def, Some((_, Op::Mul | Op::MatScale, _)));
        self.graph[id].step = def.filter(|_| is_product || !operands.is_empty()).map(|(step, ..)| step);
        if !operands.is_empty() && def.is_some_and(|(_, op, _)| may_add(op)) {
            self.graph[id].kind = Kind::Sum;
        }
        if operands.is_empty() || matches!(def, Some((_, Op::Dot | Op::MatMul, _))) {
            self.opaque.push((id, Subject::Part(part)));
        }
        if operands.is_empty() {
            for choice in self.origins.choices(part) {
                self.add_term(id, Subject::Part(self.origins.of(choice.part)), false, choice.is_guess);
            }
        }
        for (subject, is_negated) in operands {
            let origin = match subject {
                Subject::Part(part) => Subject::Part(self.origins.of(part)),
                Subject::Product(a, b) => Subject::Product(self.origins.of(a), self.origins.of(b)),
            };
            self.add_term(id, origin, is_negated, false);
        }
    }

    fn add_term(&mut self, sum: NodeId, subject: Subject, is_negated: bool, is_guess: bool) {
        if self.number(subject) != Some(0.0) {
            let node = self.node_for(subject);
            self.graph[sum].terms.push(Term { node, is_negated, is_guess });
        }
    }

    /// None unless `part` adds or negates. They are not yet followed to their origins.
    fn operands(&self, part: Part) -> Operands {
        let Some((_, op, args)) = self.origins.def(part) else { return Operands::new() };
        let lane = |index: usize| part.same_lane_of(args[index]);
        let term = |index, is_negated| (Subject::Part(lane(index)), is_negated);
        let times = |factor, term| self.scaled(factor, term).flatten();
        match op {
            Op::Add | Op::Sub => [term(0, false), term(1, op == Op::Sub)].into(),
            Op::Neg => [term(0, true)].into_iter().collect(),
            Op::Mul => self.product(lane(0), lane(1)).flatten().into_iter().collect(),
            Op::Div => times(lane(1), lane(0)).into_iter().collect(),
            Op::MatScale => times(part.scalar_of(args[1], &[]), lane(0)).into_iter().collect(),
            Op::Fma => {
                let fused = (Subject::Product(lane(0), lane(1)), false);
                [self.product(lane(0), lane(1)).flatten().unwrap_or(fused), term(2, false)].into()
            }
            Op::Dot | Op::MatMul => self.inner_product(part, args[0], args[1]).unwrap_or_default(),
            _ => Operands::new(),
        }
    }

    /// The terms of an inner product with constant weights, as in `dot(vec2(s, a), vec2(1, -1))`.
    fn inner_product(&self, part: Part, left: Value, right: Value) -> Option<Operands> {
        let [left_type, right_type] = [left, right].map(|operand| self.origins.operand_type(part, operand));
        let mut position = part.position();
        let column = right_type.as_matrix().and_then(|_| position.next());
        let row = left_type.as_matrix().and_then(|_| position.next());
        let mut operands = Operands::new();
        for k in 0..left_type.as_matrix().map_or(left_type.lanes(), |matrix| matrix.columns).into() {
            let a = row.map_or_else(|| part.scalar_of(left, &[k]), |row| part.scalar_of(left, &[k, row]));
            let b = column
                .map_or_else(|| part.scalar_of(right, &[k]), |column| part.scalar_of(right, &[column, k]));
            operands.extend(self.product(a, b)?);
        }
        Some(operands)
    }

    /// As [`Sums::scaled`], where either may be the factor.
    fn product(&self, a: Part, b: Part) -> Option<Option<Operand>> {
        self.scaled(a, b).or_else(|| self.scaled(b, a))
    }

    /// If `factor` is a constant: `term`, provided that the constant is 1 or -1.
    fn scaled(&self, factor: Part, term: Part) -> Option<Option<Operand>> {
        let number = self.origins.number(self.origins.of(factor))?;
        Some((number.abs() == 1.0).then_some((Subject::Part(term), number < 0.0)))
    }
}

/// For each node, its places among the terms of others. Each `node` there is the user.
pub fn users(graph: &Graph) -> SideTable<NodeId, SmallVec<[Term; 2]>> {
    let mut users: SideTable<NodeId, SmallVec<_>> = graph.side_table();
    for (id, node) in graph.iter() {
        node.terms.iter().for_each(|&term| users[term.node].push(Term { node: id, ..term }));
    }
    users
}
