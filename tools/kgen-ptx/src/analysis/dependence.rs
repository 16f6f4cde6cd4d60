//! Which values depend on some set of ops, through data or through control flow.

use kiln_ir::{Body, Builtin, Exit, Id, Inst, InstKind, Local, Module, Op, RegionId, Scan, Value};

use super::is_pinned;

/// Whether an op's result is in the set.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    Always,
    Never,
    /// If an operand is.
    Operands,
}

pub struct Dependence {
    reached: Vec<bool>,
}

impl Dependence {
    /// The function's parameters count as in the set.
    pub fn new(body: &Body, spread: impl Fn(Op, &Inst) -> Spread) -> Dependence {
        let mut graph = Graph {
            body,
            spread,
            latest_edge: vec![None; body.locals.len()],
            edges: Vec::new(),
            seeds: body.params().iter().map(|param| param.index()).collect(),
        };
        let control = graph.node();
        graph.region(Body::ROOT, &[], control, None);
        Dependence { reached: graph.flood() }
    }

    /// The values that may differ between the invocations of a subgroup that compute them together.
    pub fn on_lane(module: &Module, body: &Body) -> Dependence {
        Dependence::new(body, |op, inst| match op {
            Op::Builtin(
                Builtin::GlobalInvocationId
                | Builtin::LocalInvocationId
                | Builtin::LocalInvocationIndex
                | Builtin::SubgroupInvocationIndex,
            ) => Spread::Always,
            Op::SubgroupAll | Op::SubgroupAny | Op::SubgroupBallot | Op::SubgroupBroadcastFirst => {
                Spread::Never
            }
            Op::SubgroupCombine(_, Scan::All) => Spread::Never,
            Op::Load => match module.type_of(body, inst.args[0]).as_pointer() {
                Some((space, _)) if !space.is_writable() && !is_pinned(module, body, inst.args[0]) => {
                    Spread::Operands
                }
                _ => Spread::Always,
            },
            _ if op.effects() == kiln_ir::Effects::PURE => Spread::Operands,
            _ => Spread::Always,
        })
    }

    pub fn has(&self, value: Value) -> bool {
        value.as_local().is_some_and(|local| self.reached[local.index()])
    }
}

/// The nodes are the locals, and then one for each choice of path.
struct Graph<'b, F> {
    body: &'b Body,
    spread: F,
    latest_edge: Vec<Option<u32>>,
    /// An edge's end, and the edge before it that has the same start.
    edges: Vec<(usize, Option<u32>)>,
    seeds: Vec<usize>,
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

impl<'b, F: Fn(Op, &Inst) -> Spread> Graph<'b, F> {
    /// `control` is the node for whether this region runs, within the trip of the innermost loop.
    fn region(&mut self, region: RegionId, yields_to: &[Local], control: usize, around: Option<LoopTargets>) {
        let body = self.body;
        for &id in &body[region].insts {
            let inst = &body[id];
            match inst.kind {
                InstKind::Op(op) => self.op(op, inst),
                InstKind::Loop { body: first, continuing, .. } => self.repeat(inst, first, continuing),
                _ => {
                    let (choice, inner) = (self.node(), self.node());
                    self.flow(inst.args[0], choice);
                    self.edge(choice, inner);
                    self.edge(control, inner);
                    inst.results.iter().for_each(|result| self.edge(choice, result.index()));
                    inst.regions().into_iter().for_each(|arm| self.region(arm, &inst.results, inner, around));
                }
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

    fn op(&mut self, op: Op, inst: &Inst) {
        let Some(result) = inst.result() else { return };
        match (self.spread)(op, inst) {
            Spread::Always => self.seeds.push(result.index()),
            Spread::Operands => inst.args.iter().for_each(|&arg| self.flow(arg, result.index())),
            Spread::Never => {}
        }
    }

    fn repeat(&mut self, inst: &Inst, first: RegionId, continuing: RegionId) {
        let (variables, passed) = (&self.body[first].params, &self.body[continuing].params);
        let (breaks, continues, control) = (self.node(), self.node(), self.node());
        self.pass(&inst.args, variables);
        // Those that go on to the next trip miss a `Break` that the others take.
        self.edge(continues, breaks);
        inst.results.iter().for_each(|result| self.edge(breaks, result.index()));
        passed.iter().for_each(|param| self.edge(continues, param.index()));
        let targets = LoopTargets { results: &inst.results, continuing: passed, breaks, continues };
        self.region(first, &[], control, Some(targets));
        self.region(continuing, variables, control, None);
    }

    fn pass(&mut self, values: &[Value], to: &[Local]) {
        values.iter().zip(to).for_each(|(&value, local)| self.flow(value, local.index()));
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
        let earlier = self.latest_edge[from].replace(self.edges.len() as u32);
        self.edges.push((to, earlier));
    }

    fn flood(mut self) -> Vec<bool> {
        let mut reached = vec![false; self.latest_edge.len()];
        while let Some(node) = self.seeds.pop() {
            reached[node] = true;
            while let Some(edge) = self.latest_edge[node] {
                let (to, earlier) = self.edges[edge as usize];
                self.latest_edge[node] = earlier;
                self.seeds.push(to);
            }
        }
        reached
    }
}
