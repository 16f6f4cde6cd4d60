//! WGSL's uniformity analysis (section 15.2 of its specification), on the IR.
//!
//! Each function becomes a graph in which a node leads to all that it depends on. An op that needs uniform
//! control flow fails if the node for the control flow around it leads to something that may differ between
//! invocations. If it leads to the function's start or to a parameter, the need passes to the callers.

use kiln_ir::codes::*;
use kiln_ir::{
    Access, AtomicOp, Body, Builtin, Diagnostic, Exit, FuncId, Inst, InstKind, Local, Module, Op, RegionId,
    Scope, SideTable, Space, Span, Stage, TextureClass, TextureOp, Value,
};
use smallvec::{SmallVec, smallvec};

kiln_ir::id!(Node);

/// The kinds of op that need uniform control flow.
#[derive(Clone, Copy)]
pub enum Need {
    Barrier,
    Derivative,
    Subgroup,
}

const NEEDS: usize = 3;

/// What is taken as uniform beyond WGSL's own rules. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Trust {
    Nothing,
    /// All who load from one place in shared memory at one point get one value. Without a race, they do.
    SharedLoads,
    /// All go round each loop equally often.
    Trips,
}

/// An op whose control flow WGSL cannot prove uniform.
#[derive(Clone, Copy)]
struct Violation {
    op: Span,
    condition: Span,
}

#[derive(Default)]
pub struct Uniformity {
    /// The first for each need.
    violations: [Option<Violation>; NEEDS],
    /// The first subgroup op of each function that is in divergent control flow.
    divergent_subgroups: SideTable<FuncId, Option<Violation>>,
    /// The results of the loads that each function's barriers depend on, if those were trusted.
    pub trusted_loads: SideTable<FuncId, Vec<Local>>,
    /// For a function with a barrier that fails: whether what other invocations have computed bears on its barriers.
    pub unproven: SideTable<FuncId, Option<bool>>,
}

impl Uniformity {
    pub fn new(module: &Module) -> Uniformity {
        Uniformity::trusting(module, Trust::Nothing)
    }

    pub fn trusting(module: &Module, trust: Trust) -> Uniformity {
        let mut uniformity = Uniformity::default();
        if !module.has_op(|op| need_of(op).is_some()) {
            return uniformity;
        }
        let is_compute = module.entry_points().all(|(.., entry)| entry.stage == Stage::Compute);
        let mut summaries = SideTable::<FuncId, Summary>::default();
        for id in module.callees_first(module.functions.ids()) {
            let Some(body) = &module.functions[id].body else { continue };
            let is_entry = module.functions[id].entry.is_some();
            let graph = Graph::new(module, body, &summaries, is_entry, is_compute, trust);
            let summary = Summary {
                needs: graph.needs.map(|node| graph.reach(node)),
                outputs: graph.reach(graph.outputs),
            };
            for (violation, reach) in uniformity.violations.iter_mut().zip(&summary.needs) {
                *violation = violation.or(reach.violation);
            }
            uniformity.divergent_subgroups[id] = summary.needs[Need::Subgroup as usize].violation;
            let barriers = &summary.needs[Need::Barrier as usize];
            uniformity.trusted_loads[id] = barriers.trusted_loads.clone();
            uniformity.unproven[id] = barriers.violation.map(|_| barriers.hears_others);
            summaries[id] = summary;
        }
        uniformity
    }

    pub fn breaks(&self, need: Need) -> bool {
        self.violations[need as usize].is_some()
    }

    /// The refusal of a mode that says which invocations reach a subgroup op of `functions` together.
    pub fn reconvergence_error(&self, functions: &[FuncId]) -> Option<Diagnostic> {
        let Violation { op, condition } = functions.iter().find_map(|&id| self.divergent_subgroups[id])?;
        let error = Diagnostic::error(E0749, "WGSL has no mode that makes invocations reconverge").at(op);
        Some(
            error
                .note_at(condition, "this condition may differ between invocations")
                .help("remove `maximally_reconverges` or `subgroup_uniform_control_flow`, or move the call out of the branch"),
        )
    }

    pub fn barrier_error(&self, widened: &[Span]) -> Option<Diagnostic> {
        let Violation { op, condition } = self.violations[Need::Barrier as usize]?;
        let mut error =
            Diagnostic::error(E0745, "barrier in control flow that WGSL cannot prove uniform").at(op);
        if !condition.is_none() {
            error = error.note_at(condition, "this condition may differ between invocations");
        }
        Some(error.help(if !op.is_none() && widened.contains(&op) {
            "in standard WGSL the whole workgroup must reach a subgroup barrier; `--dialect wgpu` has a real one"
        } else {
            "every invocation of the workgroup must reach it: put the condition round the work, and the barrier outside"
        }))
    }
}

fn need_of(op: Op) -> Option<Need> {
    match op {
        Op::Barrier(barrier) => (barrier.scope == Scope::Workgroup).then_some(Need::Barrier),
        Op::WorkgroupUniformLoad => Some(Need::Barrier),
        Op::Demote => None,
        _ if op.needs_fragment_stage() => Some(Need::Derivative),
        _ => crate::is_subgroup_op(op).then_some(Need::Subgroup),
    }
}

#[derive(Default)]
struct Summary {
    needs: [Reach; NEEDS],
    /// Of the result, and of what is left behind the pointer parameters.
    outputs: Reach,
}

/// What a node depends on.
#[derive(Default)]
struct Reach {
    violation: Option<Violation>,
    /// The first op that depends on how the function is called.
    op: Option<Span>,
    params: Vec<usize>,
    /// What would fail if one of those parameters differed between invocations.
    through_params: Option<Violation>,
    trusted_loads: Vec<Local>,
    hears_others: bool,
}

#[derive(Default)]
struct NodeData {
    inputs: SmallVec<[Node; 3]>,
    /// Of a condition, or of an op that has a need.
    span: Span,
    /// The result, if this is a load that is taken as uniform.
    trusted_load: Option<Local>,
    /// It is a load from shared memory, an atomic or a subgroup op.
    hears_others: bool,
}

/// Where paths meet: after a branch, after a loop, or at a loop's top or its `continuing`.
struct Join {
    control: Node,
    values: Vec<Node>,
    variables: Vec<(Local, Node)>,
    is_reached: bool,
}

struct Graph<'a> {
    module: &'a Module,
    body: &'a Body,
    summaries: &'a SideTable<FuncId, Summary>,
    is_compute: bool,
    trust: Trust,
    nodes: kiln_ir::Arena<Node, NodeData>,
    varying: Node,
    start: Node,
    params: Vec<Node>,
    needs: [Node; NEEDS],
    outputs: Node,
    values: SideTable<Local, Option<Node>>,
    /// What each variable, and each pointer parameter, holds at this point.
    contents: SideTable<Local, Option<Node>>,
    control: Node,
    /// The joins for `Break` and `Continue` of each enclosing loop.
    loops: Vec<[Join; 2]>,
    /// How many exits have been passed, of any kind but `Yield`, and how many of them return.
    jumps: (u32, u32),
}

impl<'a> Graph<'a> {
    fn new(
        module: &'a Module,
        body: &'a Body,
        summaries: &'a SideTable<FuncId, Summary>,
        is_entry: bool,
        is_compute: bool,
        trust: Trust,
    ) -> Graph<'a> {
        let mut nodes = kiln_ir::Arena::default();
        let mut node = || nodes.push(NodeData::default());
        let (varying, start, outputs, needs) = (node(), node(), node(), [node(), node(), node()]);
        let params = body.params().iter().map(|_| if is_entry { varying } else { node() }).collect();
        let (values, contents) = Default::default();
        let mut graph = Graph {
            module,
            body,
            summaries,
            is_compute,
            trust,
            nodes,
            varying,
            start,
            params,
            needs,
            outputs,
            values,
            contents,
            control: start,
            loops: Vec::new(),
            jumps: (0, 0),
        };
        for (&param, &node) in body.params().iter().zip(&graph.params) {
            let table = if body[param].ty.is_pointer() { &mut graph.contents } else { &mut graph.values };
            table[param] = Some(node);
        }
        graph.region(Body::ROOT, None);
        graph
    }

    fn reach(&self, from: Node) -> Reach {
        let mut reach = Reach::default();
        let mut seen = SideTable::<Node, bool>::default();
        let mut pending = vec![(from, Violation { op: Span::NONE, condition: Span::NONE }, 0)];
        while let Some((node, mut path, depth)) = pending.pop() {
            if std::mem::replace(&mut seen[node], true) {
                continue;
            }
            reach.trusted_loads.extend(self.nodes[node].trusted_load);
            reach.hears_others |= self.nodes[node].hears_others;
            let span = self.nodes[node].span;
            if depth == 1 {
                path.op = span
            } else {
                path.condition = span.or(path.condition)
            }
            if node == self.varying {
                reach.violation = Some(path);
            } else if node == self.start {
                reach.op = Some(path.op);
            } else if self.params.contains(&node) {
                reach.through_params = Some(path);
            }
            pending.extend(self.nodes[node].inputs.iter().rev().map(|&input| (input, path, depth + 1)));
        }
        reach.params = (0..self.params.len()).filter(|&index| seen[self.params[index]]).collect();
        reach
    }

    fn region(&mut self, id: RegionId, mut join: Option<&mut Join>) {
        let region = &self.body[id];
        for &inst in &region.insts {
            let inst = &self.body[inst];
            match inst.kind {
                InstKind::Op(op) => self.op(op, inst),
                InstKind::Loop { body, continuing, .. } => self.repeat(inst, body, continuing),
                _ => self.branch(inst),
            }
        }
        match &region.exit {
            Exit::Yield(values) => join.iter_mut().for_each(|join| self.arrive(join, values)),
            Exit::Break(values) | Exit::Continue(values) => {
                let mut joins = self.loops.pop().expect("verified");
                self.arrive(&mut joins[usize::from(matches!(region.exit, Exit::Continue(_)))], values);
                self.loops.push(joins);
                self.jumps.0 += 1;
            }
            // Nothing is printed for this, so it is no way out.
            Exit::Unreachable => {}
            exit => {
                let left =
                    self.body.params().iter().filter_map(|&param| self.contents[param]).collect::<Vec<_>>();
                let result = self.node(exit.args());
                self.nodes[self.outputs].inputs.extend(left.into_iter().chain([result]));
                self.loops.iter().for_each(|[after, _]| self.nodes[after.control].inputs.push(self.control));
                self.jumps = (self.jumps.0 + 1, self.jumps.1 + 1);
            }
        }
    }

    fn branch(&mut self, inst: &Inst) {
        let (before, jumps) = (self.control, self.jumps);
        let condition = self.node(&inst.args);
        self.nodes[condition].span =
            self.body.def(inst.args[0]).map_or(inst.span, |def| def.span.or(inst.span));
        let written = self.written_in(inst);
        let held: Vec<Option<Node>> = written.iter().map(|&variable| self.contents[variable]).collect();
        let mut join = self.join(inst.results.len(), &written);
        for arm in inst.regions() {
            self.control = condition;
            written.iter().zip(&held).for_each(|(&variable, &node)| self.contents[variable] = node);
            self.region(arm, Some(&mut join));
        }
        self.resume(&join, &inst.results);
        if self.jumps == jumps {
            self.control = before;
        } else if self.trust >= Trust::Trips && self.jumps.1 == jumps.1 {
            self.control = before;
            self.nodes[condition].inputs = smallvec![before];
        }
    }

    fn repeat(&mut self, inst: &Inst, body: RegionId, continuing: RegionId) {
        let (before, jumps) = (self.control, self.jumps);
        let written = self.written_in(inst);
        let mut top = self.join(inst.args.len(), &written);
        self.arrive(&mut top, &inst.args);
        self.resume(&top, &self.body[body].params);
        let joins = [self.join(inst.results.len(), &written), self.join(inst.args.len(), &written)];
        self.loops.push(joins);
        self.region(body, None);
        let [after, next] = self.loops.pop().expect("pushed above");
        if next.is_reached {
            self.resume(&next, &self.body[continuing].params);
            self.region(continuing, Some(&mut top));
        }
        self.resume(&after, &inst.results);
        // Only a return gets past the end of the loop.
        self.jumps.0 = jumps.0 + (self.jumps.1 - jumps.1);
        if self.jumps.1 == jumps.1 {
            self.control = before;
        }
    }

    fn op(&mut self, op: Op, inst: &Inst) {
        let node = match op {
            Op::Call(callee) => self.call(&self.summaries[callee], inst),
            _ => self.node(&inst.args),
        };
        if let Some(need) = need_of(op) {
            let operand = match op {
                Op::WorkgroupUniformLoad => &inst.args[..],
                Op::SubgroupShuffleXor | Op::SubgroupShuffleUp | Op::SubgroupShuffleDown => &inst.args[1..],
                _ => &[],
            };
            self.require(need as usize, operand, inst.span);
        }
        self.nodes[node].hears_others = crate::is_subgroup_op(op)
            || op.row().reads.is_some_and(|operand| self.is_shared(inst.args[operand]));
        let variable = inst.args.first().and_then(|&pointer| self.variable_of(pointer));
        match (op, variable) {
            (Op::Var, _) => return self.contents[inst.results[0]] = Some(node),
            (Op::Load, Some(variable)) => self.nodes[node].inputs.extend(self.contents[variable]),
            (Op::Store, Some(variable)) => {
                let rest = self.contents[variable].replace(node).filter(|_| inst.args[0] != variable.into());
                self.nodes[node].inputs.extend(rest);
            }
            (Op::Load | Op::Atomic(AtomicOp::Load, _), _)
                if self.trust >= Trust::SharedLoads && self.is_shared(inst.args[0]) =>
            {
                self.nodes[node].trusted_load = inst.result();
            }
            _ if self.varies(op, inst) => self.nodes[node].inputs.push(self.varying),
            _ => {}
        }
        inst.results.iter().for_each(|&result| self.values[result] = Some(node));
    }

    fn is_shared(&self, pointer: Value) -> bool {
        self.module.type_of(self.body, pointer).as_pointer().is_some_and(|(space, _)| space.is_shared())
    }

    fn varies(&self, op: Op, inst: &Inst) -> bool {
        let first = || self.module.type_of(self.body, inst.args[0]);
        match op {
            Op::Builtin(Builtin::WorkgroupId | Builtin::WorkgroupCount | Builtin::SubgroupCount) => false,
            Op::Builtin(builtin) => builtin != Builtin::SubgroupSize || !self.is_compute,
            Op::Load => first().as_pointer().is_some_and(|(space, _)| space.is_writable()),
            Op::Texture(TextureOp::Fetch) => self
                .module
                .types
                .as_texture(first())
                .is_some_and(|t| matches!(t.class, TextureClass::Storage(_, Access::ReadWrite, _))),
            Op::Atomic(..) => true,
            _ => matches!(need_of(op), Some(Need::Derivative | Need::Subgroup)),
        }
    }

    fn call(&mut self, summary: &Summary, inst: &Inst) -> Node {
        let depends_on = |this: &mut Self, node: Node, params: &[usize]| {
            for &index in params {
                let pointee = this.variable_of(inst.args[index]).and_then(|variable| this.contents[variable]);
                let value = inst.args[index].as_local().and_then(|local| this.values[local]);
                this.nodes[node].inputs.extend(pointee.into_iter().chain(value));
            }
        };
        for (need, reach) in summary.needs.iter().enumerate() {
            if let Some(span) = reach.op {
                self.require(need, &[], span);
            }
            if let Some(Violation { op, condition }) = reach.through_params {
                let (site, test) = (self.require(need, &[], op), self.node(&[]));
                self.nodes[site].inputs.push(test);
                self.nodes[test].span = condition;
                depends_on(self, test, &reach.params);
            }
        }
        let node = self.node(&[]);
        depends_on(self, node, &summary.outputs.params);
        self.nodes[node].inputs.extend(summary.outputs.violation.map(|_| self.varying));
        for variable in inst.args.iter().filter_map(|&arg| self.variable_of(arg)).collect::<Vec<_>>() {
            self.contents[variable] = Some(node);
        }
        node
    }

    fn require(&mut self, need: usize, operands: &[Value], span: Span) -> Node {
        let node = self.node(operands);
        self.nodes[node].span = span;
        self.nodes[self.needs[need]].inputs.push(node);
        node
    }

    /// A node for something that is computed here from `values`.
    fn node(&mut self, values: &[Value]) -> Node {
        let inputs = values.iter().filter_map(|value| self.values[value.as_local()?]);
        self.nodes.push(NodeData { inputs: inputs.chain([self.control]).collect(), ..NodeData::default() })
    }

    fn join(&mut self, values: usize, variables: &[Local]) -> Join {
        let mut node = || self.nodes.push(NodeData::default());
        Join {
            control: node(),
            values: (0..values).map(|_| node()).collect(),
            variables: variables.iter().map(|&variable| (variable, node())).collect(),
            is_reached: false,
        }
    }

    fn arrive(&mut self, join: &mut Join, values: &[Value]) {
        join.is_reached = true;
        self.nodes[join.control].inputs.push(self.control);
        for (&node, value) in join.values.iter().zip(values) {
            let source = value.as_local().and_then(|local| self.values[local]);
            self.nodes[node].inputs.extend(source.into_iter().chain([self.control]));
        }
        for &(variable, node) in &join.variables {
            self.nodes[node].inputs.extend(self.contents[variable]);
        }
    }

    fn resume(&mut self, join: &Join, locals: &[Local]) {
        self.control = join.control;
        locals.iter().zip(&join.values).for_each(|(&local, &node)| self.values[local] = Some(node));
        join.variables.iter().for_each(|&(variable, node)| self.contents[variable] = Some(node));
    }

    /// The variables that exist before `inst`, and that its regions may change.
    fn written_in(&self, inst: &Inst) -> Vec<Local> {
        let mut written = Vec::new();
        for region in inst.regions() {
            self.body.walk(region, &mut |_, inner| {
                let pointers =
                    inner.args.iter().filter(|_| matches!(inner.op(), Some(Op::Store | Op::Call(_))));
                written.extend(
                    pointers.filter_map(|&arg| self.variable_of(arg)).filter(|&v| self.contents[v].is_some()),
                );
            });
        }
        written.sort_unstable();
        written.dedup();
        written
    }

    fn variable_of(&self, pointer: Value) -> Option<Local> {
        let (Space::Function, _) = self.module.type_of(self.body, pointer).as_pointer()? else { return None };
        self.body.root(pointer).as_local()
    }
}
