//! Which of up to eight sources each value depends on, through data or through control flow.

use kiln_ir::{Body, Exit, Id, Inst, InstId, InstKind, Local, RegionId, SideTable, Value};

use super::LoopExits;

/// A set of sources, a bit each. What they stand for is the user's to say.
pub type Sources = u8;

/// What the results of an instruction depend on.
#[derive(Clone, Copy)]
pub struct Rule {
    /// By themselves.
    pub own: Sources,
    /// Those that an op's operands hand on.
    pub inherited: Sources,
}

impl Rule {
    /// What the operands depend on, and `own`.
    pub const fn operands_and(own: Sources) -> Rule {
        Rule { own, inherited: Sources::MAX }
    }
}

/// The sources of one function's values.
pub struct Dependence {
    reached: Vec<Sources>,
    /// For each loop, the node for which of its exits is taken.
    exits: SideTable<InstId, usize>,
}

impl Dependence {
    /// `of_parameter` takes the position of a parameter of the function.
    pub fn new(
        body: &Body,
        of_parameter: impl Fn(usize) -> Sources,
        rule: impl Fn(InstId, &Inst) -> Rule,
    ) -> Dependence {
        let params = body.params().iter().enumerate();
        let mut graph = Graph {
            body,
            rule,
            latest_edge: vec![None; body.locals.len()],
            edges: Vec::new(),
            seeds: params.map(|(position, param)| (param.index(), of_parameter(position))).collect(),
            exits: SideTable::default(),
        };
        let control = graph.node();
        graph.region(Body::ROOT, &[], control, None);
        graph.flood()
    }

    pub fn of(&self, value: Value) -> Sources {
        value.as_local().map_or(0, |local| self.reached[local.index()])
    }

    /// What decides which `Break` or `Continue` of a loop is taken, and so how many trips it makes.
    pub fn of_exits(&self, repeat: InstId) -> Sources {
        self.reached[self.exits[repeat]]
    }
}

/// The nodes are the locals, and then one for each choice of path.
struct Graph<'b, F> {
    body: &'b Body,
    rule: F,
    latest_edge: Vec<Option<u32>>,
    edges: Vec<Edge>,
    seeds: Vec<(usize, Sources)>,
    exits: SideTable<InstId, usize>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    carries: Sources,
    /// The edge before it that has the same start.
    earlier: Option<u32>,
}

/// Where the exits of the innermost loop send their values.
#[derive(Clone, Copy)]
struct LoopTargets<'b> {
    results: &'b [Local],
    continuing: &'b [Local],
    /// The nodes for which `Break` is taken, and which `Continue`.
    breaks: usize,
    continues: usize,
}

impl<F: Fn(InstId, &Inst) -> Rule> Graph<'_, F> {
    /// `control` is the node for whether this region runs, within the trip of the innermost loop.
    fn region(&mut self, region: RegionId, yields_to: &[Local], control: usize, around: Option<LoopTargets>) {
        let body = self.body;
        for &id in &body[region].insts {
            let inst = &body[id];
            let rule = if inst.results.is_empty() { Rule::operands_and(0) } else { (self.rule)(id, inst) };
            if rule.own != 0 {
                self.seeds.extend(inst.results.iter().map(|result| (result.index(), rule.own)));
            }
            match (&inst.kind, inst.result()) {
                (InstKind::Op(_), None) => {}
                (InstKind::Op(_), Some(result)) => {
                    for arg in inst.args.iter().filter_map(|arg| arg.as_local()) {
                        self.partial_edge(arg.index(), result.index(), rule.inherited);
                    }
                }
                (&InstKind::Loop { body: first, continuing, .. }, _) => self.repeat(id, first, continuing),
                _ => self.choice(inst, control, around),
            }
        }
        match (&body[region].exit, around) {
            (Exit::Yield(values), _) => self.pass(values, yields_to),
            (Exit::Break(values), Some(around)) => {
                self.pass(values, around.results);
                self.edge(control, around.breaks);
            }
            (Exit::Continue(values), Some(around)) => {
                self.pass(values, around.continuing);
                self.edge(control, around.continues);
            }
            _ => {}
        }
    }

    /// An `If` or a `Switch`.
    fn choice(&mut self, inst: &Inst, control: usize, around: Option<LoopTargets>) {
        let (choice, inner) = (self.node(), self.node());
        self.flow(inst.args[0], choice);
        self.edge(choice, inner);
        self.edge(control, inner);
        for result in &inst.results {
            self.edge(choice, result.index());
        }
        for arm in inst.regions() {
            self.region(arm, &inst.results, inner, around);
        }
    }

    fn repeat(&mut self, id: InstId, first: RegionId, continuing: RegionId) {
        let (body, inst) = (self.body, &self.body[id]);
        let (variables, passed) = (&body[first].params, &body[continuing].params);
        let (breaks, continues, control) = (self.node(), self.node(), self.node());
        self.exits[id] = breaks;
        self.pass(&inst.args, variables);
        // Those that go on to the next trip miss a `Break` that the others take.
        self.edge(continues, breaks);
        for result in &inst.results {
            self.edge(breaks, result.index());
        }
        let exits = LoopExits::new(body, first);
        for (position, param) in passed.iter().enumerate() {
            // Which `Continue` is taken does not matter to a variable for which all give one value.
            let given = |region: RegionId| body[region].exit.args()[position];
            if exits.continues.windows(2).any(|pair| given(pair[0]) != given(pair[1])) {
                self.edge(continues, param.index());
            }
        }
        let targets = LoopTargets { results: &inst.results, continuing: passed, breaks, continues };
        self.region(first, &[], control, Some(targets));
        self.region(continuing, variables, control, None);
    }

    fn pass(&mut self, values: &[Value], to: &[Local]) {
        for (&value, local) in values.iter().zip(to) {
            self.flow(value, local.index());
        }
    }

    fn flow(&mut self, from: Value, to: usize) {
        if let Value::Local(local) = from {
            self.edge(local.index(), to);
        }
    }

    fn node(&mut self) -> usize {
        self.latest_edge.push(None);
        self.latest_edge.len() - 1
    }

    fn edge(&mut self, from: usize, to: usize) {
        self.partial_edge(from, to, Sources::MAX);
    }

    fn partial_edge(&mut self, from: usize, to: usize, carries: Sources) {
        let earlier = self.latest_edge[from].replace(self.edges.len() as u32);
        self.edges.push(Edge { to, carries, earlier });
    }

    /// A node is visited once for each source at the most.
    fn flood(mut self) -> Dependence {
        let mut reached = vec![0; self.latest_edge.len()];
        while let Some((node, sources)) = self.seeds.pop() {
            let new = sources & !reached[node];
            reached[node] |= new;
            let mut next = self.latest_edge[node].filter(|_| new != 0);
            while let Some(position) = next {
                let edge = self.edges[position as usize];
                self.seeds.push((edge.to, new & edge.carries));
                next = edge.earlier;
            }
        }
        Dependence { reached, exits: self.exits }
    }
}
