//! The part of a function, or of a loop's trip, that some values depend on.

use std::collections::BTreeMap;

use kiln_ir::codes::*;
use kiln_ir::{AtomicOp, Body, Diagnostic, InstId, InstKind, Local, Op, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sinking::{Originals, original};
use super::structure::While;
use crate::analysis::{Activity, Cell, Overlap};

/// The stores of a buffer that has more are not compared with its loads.
const MOST_COMPARED_STORES: usize = 32;

/// Each `InstId` beside what a slice needs from outside is a *cause*: the instruction whose derivative needs it.
#[derive(Clone, Default)]
pub(super) struct Slice {
    pub insts: FxHashSet<InstId>,
    pub locals: FxHashSet<Local>,
    /// The locals that the backward code names.
    pub demanded: FxHashSet<Local>,
    /// Those that are defined outside the loop.
    pub outer_values: Vec<(Local, InstId)>,
    /// The variables and the workgroup memory from outside the loop that it reads.
    pub outer_cells: BTreeMap<Cell, InstId>,
    /// The buffers in which it may read what the kernel has stored before the loop.
    pub outer_buffers: BTreeMap<Cell, InstId>,
}

/// Whether `local` is a pointer or a texture, which is made again wherever it is used.
pub(super) fn is_path(body: &Body, local: Local, is_handle: bool) -> bool {
    let op = body.def_op(local.into()).map(|(op, _)| op);
    matches!(op, Some(Op::Member(_) | Op::Index | Op::Dereference(_))) || is_handle && op == Some(Op::Load)
}

enum Work {
    Value(Value),
    Inst(InstId),
}

pub(super) struct Slicer<'a> {
    overlap: Overlap<'a>,
    activity: &'a Activity,
    originals: &'a Originals,
    /// The loop, or `None` for the function.
    scope: Option<InstId>,
    /// Whether the loop's counters are worked out from the number of the trip.
    knows_trip: bool,
    slice: Slice,
    pending: Vec<(Work, InstId)>,
    /// For each cell, the position before which its stores are kept.
    reach: FxHashMap<Cell, usize>,
    keeps_barriers: bool,
}

impl<'a> Slicer<'a> {
    pub fn new(
        overlap: Overlap<'a>,
        activity: &'a Activity,
        originals: &'a Originals,
        scope: Option<InstId>,
        knows_trip: bool,
    ) -> Slicer<'a> {
        let (slice, pending, reach) = Default::default();
        Slicer {
            overlap,
            activity,
            originals,
            scope,
            knows_trip,
            slice,
            pending,
            reach,
            keeps_barriers: false,
        }
    }

    /// Needs `value` after the code has run.
    pub fn demand(&mut self, value: Value, cause: InstId) {
        let Value::Local(local) = original(self.originals, value) else { return };
        match self.path_operands(local) {
            Some(operands) => operands.iter().for_each(|&operand| self.demand(operand, cause)),
            None => _ = self.slice.demanded.insert(local),
        }
        self.need(value, cause);
    }

    pub fn need(&mut self, value: Value, cause: InstId) {
        self.pending.push((Work::Value(original(self.originals, value)), cause));
    }

    pub fn keep(&mut self, inst: InstId, cause: InstId) {
        self.pending.push((Work::Inst(inst), cause));
    }

    /// Needs what the stores before the position `end` have put in `cell`, as `reader` would see it.
    pub fn read(&mut self, cell: Cell, reader: InstId, end: usize, cause: InstId) {
        let Overlap { module, code, cells, .. } = self.overlap;
        let declaration = if let Cell::Variable(local) = cell { Some(Value::Local(local)) } else { None };
        let is_declared_in = |inst: InstId| declaration.is_some_and(|it| code.is_defined_in(it, inst));
        match (self.scope, declaration) {
            (Some(scope), _) if !is_declared_in(scope) => {
                _ = self.slice.outer_cells.entry(cell).or_insert(cause)
            }
            (_, Some(declaration)) => self.need(declaration, cause),
            _ => {}
        }
        // A later store reaches it by way of a loop's next trip.
        let outermost = code.loops_around(reader).take_while(|&inst| !is_declared_in(inst)).last();
        let scope = code.interior(self.scope);
        let end = outermost.map_or(end, |inst| code.extent(inst).end).min(scope.end);
        let reach = self.reach.entry(cell).or_insert(scope.start);
        let stores = code.within(cells.stores(cell), *reach..end);
        *reach = end.max(*reach);
        for &store in stores {
            self.keep(store, cause);
        }
        if !stores.is_empty() && cell.space(module) == Space::Workgroup {
            self.keep_barriers(cause);
        }
    }

    /// Needs `buffer` as the kernel leaves it. All of its stores are made again, once, so that it is left so.
    pub fn replay(&mut self, buffer: Cell, cause: InstId) {
        let is_new = !self.slice.outer_buffers.contains_key(&buffer);
        self.slice.outer_buffers.entry(buffer).or_insert(cause);
        if is_new && self.scope.is_none() {
            self.overlap.cells.stores(buffer).iter().for_each(|&store| self.keep(store, cause));
            self.keep_barriers(cause);
        }
    }

    pub fn finish(mut self) -> Result<Slice, Diagnostic> {
        while let Some((work, cause)) = self.pending.pop() {
            match work {
                Work::Value(Value::Local(local)) if self.slice.locals.insert(local) => {
                    self.local(local, cause)?
                }
                Work::Inst(inst) if Some(inst) != self.scope && self.slice.insts.insert(inst) => {
                    self.inst(inst, cause)?
                }
                _ => {}
            }
        }
        Ok(self.slice)
    }

    fn path_operands(&self, local: Local) -> Option<&'a [Value]> {
        let Overlap { module, code, .. } = self.overlap;
        let is_handle = module.types.contents(code.body[local].ty).handles;
        code.body
            .def_op(local.into())
            .filter(|_| is_path(&code.body, local, is_handle))
            .map(|(_, operands)| operands)
    }

    fn keep_barriers(&mut self, cause: InstId) {
        let Overlap { code, cells, .. } = self.overlap;
        if !std::mem::replace(&mut self.keeps_barriers, true) {
            code.within(&cells.barriers, code.interior(self.scope))
                .iter()
                .for_each(|&barrier| self.keep(barrier, cause));
        }
    }

    fn local(&mut self, local: Local, cause: InstId) -> Result<(), Diagnostic> {
        let (code, body) = (self.overlap.code, &self.overlap.code.body);
        if let Some(operands) = self.path_operands(local) {
            operands.iter().for_each(|&operand| self.need(operand, cause));
            return Ok(());
        }
        if self.scope.is_some_and(|scope| !code.is_defined_in(local.into(), scope)) {
            self.slice.outer_values.push((local, cause));
            return Ok(());
        }
        let Some(id) = body[local].def.or(code.owner(code.home(local))) else { return Ok(()) };
        self.keep(id, cause);
        match (While::of(body, id), body[local].def) {
            (Some(shape), Some(_)) => {
                self.need(shape.variables[shape.variable_of_result(code.slot(local))].into(), cause)
            }
            (Some(shape), None) => {
                match code.induction(local).filter(|_| self.knows_trip && Some(id) == self.scope) {
                    Some(induction) => {
                        [induction.initial, induction.step].into_iter().for_each(|it| self.need(it, cause))
                    }
                    None => {
                        let slot = code.slot(local);
                        self.need(shape.next[slot], cause);
                        // Where the trip is known, a checkpoint has the variable.
                        if !(self.knows_trip && Some(id) == self.scope) {
                            self.need(shape.initial[slot], cause);
                        }
                    }
                }
            }
            (None, _) => {
                if let Some(Op::Atomic(op, _)) = body[id].op()
                    && op != AtomicOp::Load
                {
                    return Err(self.cannot_repeat(id, E0653, "what this atomic found", cause));
                }
                let slot = code.slot(local);
                body[id].regions().into_iter().for_each(|arm| self.need(body[arm].exit.args()[slot], cause));
            }
        }
        Ok(())
    }

    fn inst(&mut self, id: InstId, cause: InstId) -> Result<(), Diagnostic> {
        let Overlap { module, code, cells, .. } = self.overlap;
        let inst = &code.body[id];
        code.parent(id).into_iter().for_each(|parent| self.keep(parent, cause));
        if let InstKind::Loop { .. } = inst.kind {
            self.need(While::of(&code.body, id).expect("a loop").condition, cause);
            return Ok(());
        }
        inst.args.iter().for_each(|&arg| self.need(arg, cause));
        match inst.op() {
            Some(Op::PipeRead(_) | Op::PipeTryRead(_) | Op::PipeTryWrite(_)) => {
                return Err(self.cannot_repeat(id, E0652, "what this pipe gave", cause));
            }
            Some(Op::Clock(_)) => return Err(self.cannot_repeat(id, E0655, "the time", cause)),
            Some(Op::Call(callee))
                if module.functions[callee].body.is_none()
                    && module.functions[callee].effects.is_none_or(|it| it.writes) =>
            {
                let what = format!("what `{}` gave", module.functions[callee].name);
                let help = "an import is called again only if it is declared to write nothing";
                return Err(self.cannot_repeat(id, E0650, &what, cause).help(help));
            }
            Some(op) if op.row().reads.is_some() => {
                match cells.of(id).filter(|&cell| !cells.stores(cell).is_empty()) {
                    Some(cell) if cell.is_hosts(module) => self.read_buffer(cell, id, cause)?,
                    Some(cell) => self.read(cell, id, code.position(id), cause),
                    None => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The kernel has run, or may have. So a place must hold in the end what the load saw.
    fn read_buffer(&mut self, cell: Cell, load: InstId, cause: InstId) -> Result<(), Diagnostic> {
        let Overlap { module, code, cells, .. } = self.overlap;
        let stores = cells.stores(cell);
        let is_atomic = |inst: InstId| matches!(code.body[inst].op(), Some(Op::Atomic(..)));
        let may_meet = |&&store: &&InstId| {
            if is_atomic(load) || cells.has_handoffs || stores.len() > MOST_COMPARED_STORES {
                !self.overlap.address(load).parts_from(&self.overlap.address(store))
            } else {
                self.overlap.may_meet(load, store)
            }
        };
        let (before, after) = stores.split_at(stores.partition_point(|&store| !code.may_follow(store, load)));
        let is_replayed = self.slice.outer_buffers.contains_key(&cell);
        let reads_own = !is_replayed && before.iter().any(|store| may_meet(&store));
        // An update cannot be made again, and nor can what another workgroup waits for.
        let is_unrepeatable = |&&store: &&InstId| {
            cells.has_handoffs || code.body[store].op().is_none_or(|op| op.row().reads.is_some())
        };
        let obstacle =
            after.iter().find(may_meet).or_else(|| reads_own.then(|| stores.iter().find(is_unrepeatable))?);
        if let Some(&store) = obstacle {
            let name = cell.name(module, &code.body);
            let message = format!(
                "the gradient needs the value that is read from {name} here, but the kernel overwrites it"
            );
            let error = Diagnostic::error(E0651, message).at(code.body[load].span);
            let error = self.blame(error.note_at(code.body[store].span, "this overwrites it"), cause);
            return Err(
                error.help("read from one buffer and write to another, or keep the value in a variable")
            );
        }
        if reads_own {
            self.replay(cell, cause);
        }
        Ok(())
    }

    fn cannot_repeat(
        &self,
        inst: InstId,
        code: kiln_ir::DiagnosticCode,
        what: &str,
        cause: InstId,
    ) -> Diagnostic {
        let message = format!("the gradient needs {what}, which the backward kernel cannot get again");
        self.blame(Diagnostic::error(code, message).at(self.overlap.code.body[inst].span), cause)
    }

    /// Adds the path from an input to `cause`.
    fn blame(&self, error: Diagnostic, cause: InstId) -> Diagnostic {
        let Overlap { module, code, .. } = self.overlap;
        let mut values = code.order[code.extent(cause)].iter().flat_map(|&inst| {
            let inst = &code.body[inst];
            inst.results.iter().map(|&result| Value::Local(result)).chain(inst.args.iter().copied())
        });
        let error = match values.find(|&value| self.activity.is_active(value)) {
            Some(value) => self.activity.with_path_to(module, code, value, error),
            None => error,
        };
        error.note_at(code.body[cause].span, "the derivative of this needs it")
    }
}
