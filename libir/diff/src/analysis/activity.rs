//! Which values and cells are *active*: they vary with an input, and an output varies with them.
//!
//! The search follows floats, and also the integers that hold a float's bits. No derivative passes through those, but
//! to drop one there would be a wrong result, so such a path is an error, as is any other that is *blocked*.

use std::collections::VecDeque;

use kiln_ir::codes::*;
use kiln_ir::{
    AtomicOp, Body, Diagnostic, DiagnosticCode, Exit, FuncId, Id, InstId, InstKind, Local, Module, Op,
    RegionId, Scalar, SideTable, Span, Type, Value,
};
use rustc_hash::FxHashMap;

use super::{Cell, Cells, Code};
use crate::rules::{self, Dependence};

/// A path in a message shows this many places at each of its ends.
const SHOWN_AT_EACH_END: usize = 3;

/// Where derivatives start and end. The function's result is always an end.
pub(crate) struct Ends<'a> {
    pub parameters: &'a [usize],
    pub inputs: &'a [Cell],
    pub outputs: &'a [Cell],
    /// The functions that read one of `inputs`.
    pub reads_input: &'a SideTable<FuncId, bool>,
}

pub(crate) struct Activity {
    cells: FxHashMap<Cell, usize>,
    /// For each node that varies, how the search came to it.
    varied: Vec<Option<Origin>>,
    is_useful: Vec<bool>,
}

/// Each local and each cell has two nodes.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Float,
    Bits,
}

#[derive(Clone, Copy)]
enum Origin {
    Input(Cell),
    Parameter(Local),
    /// A call of a function that reads an input.
    Call(InstId),
    Edge {
        from: usize,
        by: InstId,
    },
}

/// An instruction that no derivative can pass. Without `to`, the value goes where the search cannot follow.
struct Block {
    from: usize,
    to: Option<usize>,
    inst: InstId,
    code: DiagnosticCode,
    message: String,
    help: &'static str,
}

impl Activity {
    pub fn new(module: &Module, code: &Code, cells: &Cells, ends: &Ends) -> Result<Activity, Diagnostic> {
        let all_cells = cells.accesses.keys().chain(ends.inputs).chain(ends.outputs);
        let mut numbers = FxHashMap::default();
        for &cell in all_cells {
            let next = code.body.locals.len() + numbers.len();
            numbers.entry(cell).or_insert(next);
        }
        let count = 2 * (code.body.locals.len() + numbers.len());
        let activity = Activity { cells: numbers, varied: vec![None; count], is_useful: vec![false; count] };
        let mut graph = Graph {
            module,
            code,
            cells,
            ends,
            activity,
            successors: vec![Vec::new(); count],
            predecessors: vec![Vec::new(); count],
            starts: Vec::new(),
            results: Vec::new(),
            blocks: Vec::new(),
        };
        graph.region(Body::ROOT, &[], None);
        graph.search()
    }

    pub fn is_active(&self, value: Value) -> bool {
        value.as_local().is_some_and(|local| self.is_active_node(node(local.index(), Kind::Float)))
    }

    pub fn is_active_cell(&self, cell: Cell) -> bool {
        self.cells.get(&cell).is_some_and(|&number| self.is_active_node(node(number, Kind::Float)))
    }

    /// Adds notes that lead from an input to `value`.
    pub fn with_path_to(&self, module: &Module, code: &Code, value: Value, error: Diagnostic) -> Diagnostic {
        match value {
            Value::Local(local) => self.with_path(module, code, node(local.index(), Kind::Float), error),
            _ => error,
        }
    }

    fn is_active_node(&self, node: usize) -> bool {
        self.varied[node].is_some() && self.is_useful[node]
    }

    fn with_path(&self, module: &Module, code: &Code, mut node: usize, mut error: Diagnostic) -> Diagnostic {
        let mut spans: Vec<Span> = Vec::new();
        let start = loop {
            match self.varied[node] {
                Some(Origin::Edge { from, by }) => {
                    spans.push(code.body[by].span);
                    node = from;
                }
                Some(Origin::Input(cell)) => break format!("{} is read here", cell.name(module, &code.body)),
                Some(Origin::Parameter(local)) => {
                    let name =
                        code.body[local].name.as_ref().map_or("a parameter".into(), |it| format!("`{it}`"));
                    break format!("{name} is used here");
                }
                Some(Origin::Call(inst)) => {
                    spans.push(code.body[inst].span);
                    break "this call reads a buffer of `--wrt`".into();
                }
                None => return error,
            }
        };
        spans.retain(|span| !span.is_none());
        spans.reverse();
        let first = spans.first().copied().unwrap_or(Span::NONE);
        // One expression is many instructions.
        let line = |span: &Span| module.sources.position(*span).map(|position| (span.source, position.line));
        if spans.len() > 16 * SHOWN_AT_EACH_END {
            spans.drain(8 * SHOWN_AT_EACH_END..spans.len() - 8 * SHOWN_AT_EACH_END);
        }
        spans.dedup_by_key(|span| line(span));
        if spans.len() > 2 * SHOWN_AT_EACH_END {
            spans.drain(SHOWN_AT_EACH_END..spans.len() - SHOWN_AT_EACH_END);
        }
        let own_line = line(&error.span);
        error = error.note_at(first, format!("the path starts where {}", start.trim_end_matches(" here")));
        for span in spans.iter().skip(1).filter(|span| line(span) != own_line) {
            error = error.note_at(*span, "it goes on through this");
        }
        error
    }
}

fn node(number: usize, kind: Kind) -> usize {
    2 * number + kind as usize
}

/// A local or a cell, and what it can hold.
#[derive(Clone, Copy)]
struct Holder {
    number: usize,
    has_floats: bool,
    has_integers: bool,
}

impl Holder {
    fn node(self, kind: Kind) -> Option<usize> {
        let holds = if kind == Kind::Float { self.has_floats } else { self.has_integers };
        holds.then_some(node(self.number, kind))
    }
}

/// Where the exits of the innermost loop send their values.
#[derive(Clone, Copy)]
struct LoopTargets<'c> {
    inst: InstId,
    results: &'c [Local],
    continuing: &'c [Local],
}

struct Graph<'a> {
    module: &'a Module,
    code: &'a Code,
    cells: &'a Cells,
    ends: &'a Ends<'a>,
    activity: Activity,
    successors: Vec<Vec<(usize, InstId)>>,
    predecessors: Vec<Vec<usize>>,
    starts: Vec<(usize, Origin)>,
    /// The nodes that the function returns.
    results: Vec<usize>,
    blocks: Vec<Block>,
}

impl<'a> Graph<'a> {
    fn region(&mut self, region: RegionId, yields_to: &[Local], around: Option<LoopTargets<'a>>) {
        let body = &self.code.body;
        for &id in &body[region].insts {
            let inst = &body[id];
            match inst.kind {
                InstKind::Op(op) => self.op(id, op),
                InstKind::Loop { body: first, continuing, .. } => {
                    self.pass(&inst.args, &body[first].params, id);
                    let targets = LoopTargets {
                        inst: id,
                        results: &inst.results,
                        continuing: &body[continuing].params,
                    };
                    self.region(first, &[], Some(targets));
                    self.region(continuing, &body[first].params, None);
                }
                InstKind::If { .. } | InstKind::Switch { .. } => {
                    for arm in inst.regions() {
                        self.region(arm, &inst.results, around);
                    }
                }
            }
        }
        match (&body[region].exit, around, self.code.owner(region)) {
            (Exit::Yield(values), _, Some(owner)) => self.pass(values, yields_to, owner),
            (Exit::Break(values), Some(around), _) => self.pass(values, around.results, around.inst),
            (Exit::Continue(values), Some(around), _) => self.pass(values, around.continuing, around.inst),
            (&Exit::Return(Some(value)), ..) => {
                self.results.extend(self.holder(value).and_then(|holder| holder.node(Kind::Float)));
            }
            _ => {}
        }
    }

    fn pass(&mut self, values: &[Value], to: &[Local], by: InstId) {
        for (&value, &local) in values.iter().zip(to) {
            self.copy(self.holder(value), self.holder(local.into()), by);
        }
    }

    fn op(&mut self, id: InstId, op: Op) {
        let inst = &self.code.body[id];
        let result = inst.result().and_then(|result| self.holder(result.into()));
        let operands: Vec<Option<Holder>> = inst.args.iter().map(|&arg| self.holder(arg)).collect();
        let cell = self.cells.of(id).map(|cell| Holder {
            number: self.activity.cells[&cell],
            has_floats: true,
            has_integers: true,
        });
        match op {
            Op::Var => {
                let variable = self.activity.cells.get(&Cell::Variable(inst.results[0]));
                let variable =
                    variable.map(|&number| Holder { number, has_floats: true, has_integers: true });
                self.copy(operands.first().copied().flatten(), variable, id);
            }
            Op::Load | Op::Atomic(AtomicOp::Load, _) => self.load(cell, result, id),
            Op::Store if self.cells.of(id) == Some(Cell::Addressed) => {
                let help = "a gradient needs a buffer with a binding";
                self.block(
                    operands[1],
                    None,
                    id,
                    (E0655, "a value that is stored at an address has no gradient"),
                    help,
                );
            }
            Op::Store | Op::Atomic(..) if self.is_integer_view_of_floats(id) => {
                let (message, help) = (
                    "this writes floats as their bits, so they have no derivative",
                    "store through the view that holds floats",
                );
                operands[1..]
                    .iter()
                    .for_each(|&operand| self.block(operand, None, id, (E0654, message), help));
                self.block(cell, Some(cell), id, (E0654, message), help);
            }
            Op::Store => self.copy(operands[1], cell, id),
            Op::Atomic(atomic, _) => self.atomic(id, atomic, &operands[1..], cell, result),
            Op::PipeWrite(_) | Op::PipeTryWrite(_) => {
                let help = "pass the value through a buffer, and differentiate each kernel by itself";
                self.block(
                    operands[0],
                    None,
                    id,
                    (E0652, "a gradient cannot come back through a pipe"),
                    help,
                );
            }
            Op::Call(callee) => self.call(id, callee, &operands, cell, result),
            Op::CustomDerivative(_) => {
                for &operand in &operands[1..] {
                    self.edge(operand, Kind::Float, result, Kind::Float, id);
                }
            }
            Op::Texture(_) if op.row().writes.is_some() => {
                for &operand in &operands {
                    self.edge(operand, Kind::Float, cell, Kind::Float, id);
                }
            }
            Op::Texture(_) => {
                let message = "a gradient cannot come back through a storage texture";
                self.block(cell, Some(result), id, (E0655, message), "pass the value through a buffer");
                self.arithmetic(id, op, &operands, result);
            }
            _ => self.arithmetic(id, op, &operands, result),
        }
    }

    fn load(&mut self, cell: Option<Holder>, result: Option<Holder>, id: InstId) {
        self.copy(cell, result, id);
        let is_shared = |own: Cell| own.space(self.module).is_shared() && !self.cells.stores(own).is_empty();
        if self.cells.has_handoffs && self.cells.of(id).is_some_and(is_shared) {
            let message = "this value may be handed over by a flag, which a gradient cannot follow back";
            self.block(
                cell,
                Some(result),
                id,
                (E0653, message),
                "pass it between launches, or across a barrier",
            );
        }
        for (alias, store) in self.written_aliases(id) {
            if self.code.may_follow(id, store) {
                let alias =
                    Holder { number: self.activity.cells[&alias], has_floats: true, has_integers: false };
                let message = "this buffer may share its memory with one that the kernel has written, and a gradient cannot follow that";
                self.block(
                    Some(alias),
                    Some(result),
                    id,
                    (E0655, message),
                    "read the value from the buffer that it was written to",
                );
            }
        }
        if self.is_integer_view_of_floats(id) {
            self.edge(cell, Kind::Float, result, Kind::Bits, id);
        }
    }

    fn is_integer_view_of_floats(&self, access: InstId) -> bool {
        let has_floats =
            |id: kiln_ir::GlobalId| self.module.types.contents(self.module.globals[id].ty).has_floats();
        let root = self.code.body.root(self.cells.pointer(access)).as_global();
        root.is_some_and(|id| !has_floats(id) && self.module.views_with(id).any(has_floats))
    }

    /// The other cells that may be the memory of `load`, each with its first store.
    fn written_aliases(&self, load: InstId) -> Vec<(Cell, InstId)> {
        let is_aliased = |cell: Cell| match cell {
            Cell::Global(id, _) => {
                self.module.globals[id].qualifiers.aliased && !self.module.globals[id].qualifiers.view
            }
            _ => cell == Cell::Addressed,
        };
        let Some(own) = self.cells.of(load).filter(|&cell| is_aliased(cell)) else { return Vec::new() };
        let is_same_global =
            |cell: Cell| matches!((cell, own), (Cell::Global(a, _), Cell::Global(b, _)) if a == b);
        let others = self
            .cells
            .accesses
            .iter()
            .filter(|&(&cell, _)| cell != own && is_aliased(cell) && !is_same_global(cell));
        others.filter_map(|(&cell, accesses)| Some((cell, *accesses.stores.first()?))).collect()
    }

    fn atomic(
        &mut self,
        id: InstId,
        atomic: AtomicOp,
        operands: &[Option<Holder>],
        cell: Option<Holder>,
        result: Option<Holder>,
    ) {
        let help = match atomic {
            AtomicOp::Min | AtomicOp::Max => {
                "take the extreme in a reduction, as `subgroupMax` or a loop does"
            }
            _ => "to sum floats, use `atomicAdd` on them, which has a derivative",
        };
        for &operand in operands {
            match atomic {
                AtomicOp::Add | AtomicOp::Store if self.cells.of(id) != Some(Cell::Addressed) => {
                    self.copy(operand, cell, id)
                }
                AtomicOp::CompareExchange => {
                    self.block(operand, None, id, (E0653, "a compare-exchange has no derivative"), help);
                }
                _ => self.block(
                    operand,
                    None,
                    id,
                    (E0653, "which of these atomics wins is not known afterwards"),
                    help,
                ),
            }
        }
        let is_float = result.is_some_and(|result| result.has_floats);
        if is_float && atomic != AtomicOp::Add {
            let message = "which of these atomics wins is not known afterwards";
            self.block(cell, Some(cell), id, (E0653, message), help);
        }
        if is_float {
            let message =
                "what an atomic finds depends on the order of the invocations, and has no derivative";
            self.block(cell, Some(result), id, (E0653, message), "read the place after a barrier");
        }
        self.edge(cell, Kind::Bits, result, Kind::Bits, id);
    }

    fn call(
        &mut self,
        id: InstId,
        callee: FuncId,
        operands: &[Option<Holder>],
        cell: Option<Holder>,
        result: Option<Holder>,
    ) {
        let function = &self.module.functions[callee];
        if function.body.is_some() {
            for &operand in operands {
                self.copy(operand, result, id);
            }
            if self.ends.reads_input[callee] {
                self.starts
                    .extend(result.and_then(|it| it.node(Kind::Float)).map(|it| (it, Origin::Call(id))));
            }
            return;
        }
        let message = format!("the import `{}` has no derivative", function.name);
        let help = "link its body first, or give it a derivative with `[derivative(..)]`";
        let may_store = cell.is_some() && function.effects.is_none_or(|effects| effects.writes);
        let pointers = self.code.body[id].args.iter().filter(|&&arg| self.type_of(arg).is_pointer());
        let passed = pointers.filter_map(|&pointer| {
            let number = *self.activity.cells.get(&Cell::of(self.module, &self.code.body, pointer))?;
            Some(Some(Holder { number, has_floats: true, has_integers: false }))
        });
        for operand in operands.iter().copied().chain(passed.collect::<Vec<_>>()) {
            self.block(operand, (!may_store).then_some(result), id, (E0650, &message), help);
        }
    }

    fn arithmetic(&mut self, id: InstId, op: Op, operands: &[Option<Holder>], result: Option<Holder>) {
        let inst = &self.code.body[id];
        let Some(result_type) = inst.result().map(|result| self.code.body[result].ty) else { return };
        for (position, &operand) in operands.iter().enumerate() {
            match rules::dependence(self.module, &self.code.body, inst, position) {
                Dependence::Smooth => self.copy(operand, result, id),
                Dependence::Flat => {}
                Dependence::Unknown => {
                    let message = match op {
                        Op::Texture(kiln_ir::TextureOp::Sample { .. }) => {
                            "a sample has no derivative with respect to its bias, its gradients or its least level"
                        }
                        Op::Texture(_) => "a level of detail has no derivative",
                        _ => "a value that is taken from the neighbouring pixels has no derivative",
                    };
                    self.block(operand, Some(result), id, (E0655, message), "stop the gradient before it");
                }
                Dependence::Bits if result_type.scalar().is_some_and(Scalar::is_float) => {
                    let message = "this float is made from the bits of another, so it has no derivative";
                    let help =
                        "use arithmetic and conversions, or stop the gradient before the bits are taken";
                    self.block(operand, Some(result), id, (E0654, message), help);
                }
                Dependence::Bits => {
                    self.edge(operand, Kind::Float, result, Kind::Bits, id);
                    self.edge(operand, Kind::Bits, result, Kind::Bits, id);
                }
            }
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.module.type_of(&self.code.body, value)
    }

    /// `None` for what holds no data, or never varies.
    fn holder(&self, value: Value) -> Option<Holder> {
        let local = value.as_local().filter(|&local| !self.code.body[local].ty.is_pointer())?;
        let contents = self.module.types.contents(self.code.body[local].ty);
        let has_integers = contents.scalars().any(Scalar::is_integer);
        Some(Holder { number: local.index(), has_floats: contents.has_floats(), has_integers })
    }

    fn copy(&mut self, from: Option<Holder>, to: Option<Holder>, by: InstId) {
        for kind in [Kind::Float, Kind::Bits] {
            self.edge(from, kind, to, kind, by);
        }
    }

    fn edge(&mut self, from: Option<Holder>, from_kind: Kind, to: Option<Holder>, to_kind: Kind, by: InstId) {
        if let (Some(from), Some(to)) =
            (from.and_then(|it| it.node(from_kind)), to.and_then(|it| it.node(to_kind)))
        {
            self.successors[from].push((to, by));
            self.predecessors[to].push(from);
        }
    }

    /// `to` is `None` if the path is an error wherever it leads.
    fn block(
        &mut self,
        from: Option<Holder>,
        to: Option<Option<Holder>>,
        inst: InstId,
        (code, message): (DiagnosticCode, &str),
        help: &'static str,
    ) {
        let to = match to {
            Some(holder) => match holder.and_then(|holder| holder.node(Kind::Float)) {
                Some(node) => Some(node),
                None => return,
            },
            None => None,
        };
        for from in [Kind::Float, Kind::Bits].into_iter().filter_map(|kind| from?.node(kind)) {
            self.blocks.push(Block { from, to, inst, code, message: message.into(), help });
        }
    }

    fn search(mut self) -> Result<Activity, Diagnostic> {
        let float_node = |cell: &Cell| node(self.activity.cells[cell], Kind::Float);
        let parameters = self.ends.parameters.iter().map(|&position| self.code.body.params()[position]);
        // Breadth first, so that a message shows a shortest path.
        let mut pending: VecDeque<(usize, Origin)> = (self.ends.inputs.iter())
            .map(|cell| (float_node(cell), Origin::Input(*cell)))
            .chain(parameters.map(|local| (node(local.index(), Kind::Float), Origin::Parameter(local))))
            .chain(self.starts)
            .collect();
        let mut useful: Vec<usize> = self.ends.outputs.iter().map(float_node).chain(self.results).collect();
        while let Some((from, origin)) = pending.pop_front() {
            if self.activity.varied[from].is_none() {
                self.activity.varied[from] = Some(origin);
                pending.extend(self.successors[from].iter().map(|&(to, by)| (to, Origin::Edge { from, by })));
            }
        }
        while let Some(to) = useful.pop() {
            if !std::mem::replace(&mut self.activity.is_useful[to], true) {
                useful.extend(&self.predecessors[to]);
            }
        }

        let activity = self.activity;
        let is_on_path = |block: &&Block| {
            activity.varied[block.from].is_some() && block.to.is_none_or(|to| activity.is_useful[to])
        };
        // Where a loop of compare-exchanges adds floats, that is the cause, and not the bitcasts around it.
        match self.blocks.iter().filter(is_on_path).min_by_key(|block| block.to.is_some()) {
            None => Ok(activity),
            Some(block) => {
                let error = Diagnostic::error(block.code, &block.message).at(self.code.body[block.inst].span);
                Err(activity.with_path(self.module, self.code, block.from, error).help(block.help))
            }
        }
    }
}
