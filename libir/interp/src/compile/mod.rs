//! From an entry point's IR to its [`Program`]. This file does control flow.

mod acquires;
mod nans;
mod ops;
mod probes;
mod stages;
mod temporaries;
mod values;

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{
    Body, ConstId, Diagnostic, Exit, Extent, FuncId, GlobalId, Id, Inst, InstKind, Local, Mode, Module,
    RegionId, SideTable, Space, Span, Stage, Value,
};
use rustc_hash::FxHashMap;
use temporaries::{Lifetimes, Temporaries};
pub use values::extent;

use crate::machine::{OverrideValues, check_subgroup_size};
use crate::program::{BATCH_LANES, Frame, Instr, Lot, Pinned, Program, Reg, Variable};

/// The memory that one workgroup may take.
const MAX_FOOTPRINT: u64 = 4 << 30;
/// The scalars that a kernel's operands and results may add up to, which bounds its code.
const MAX_SCALARS: u64 = 1 << 26;

type Compiled<T = ()> = Result<T, Diagnostic>;

/// What the code does besides its work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Instrumentation {
    None,
    /// It [tags each NaN](crate::nans) with its origin.
    NanTags,
    /// It [counts](crate::profile) what it would cost on a GPU.
    Probes,
}

pub fn compile(
    module: &Module,
    overrides: &OverrideValues,
    entry: FuncId,
    instrumentation: Instrumentation,
) -> Compiled<Program> {
    let function = &module.functions[entry];
    let kernel = function.entry.as_ref().expect("an entry point");
    let value_of = |size| match size {
        Extent::Fixed(size) => Ok(size),
        Extent::Override(id) => values::size_of_override(module, overrides, id),
    };
    let [x, y, z] = kernel.workgroup_size.map(value_of);
    let subgroup_size = kernel.subgroup_size.map(value_of).transpose()?;
    subgroup_size.map_or(Ok(()), check_subgroup_size).map_err(|error| error.at(function.span))?;
    let program = Program {
        name: function.name.clone(),
        stage: kernel.stage,
        workgroup_size: if kernel.stage == Stage::Compute { [x?, y?, z?] } else { [BATCH_LANES, 1, 1] },
        subgroup_size,
        code: Vec::new(),
        spans: Vec::new(),
        start: 0,
        pinned: Vec::new(),
        frame: Frame::default(),
        workgroup_bytes: 0,
        variables: Vec::new(),
        resources: Vec::new(),
        written: Vec::new(),
        may_acquire: acquires::may_acquire(module, entry),
        reinterprets: false,
        has_quads: kernel.modes.contains(&Mode::FullQuads),
        sees_subgroups: false,
        early_fragment_tests: kernel.early_fragment_tests,
        tracks_nans: instrumentation == Instrumentation::NanTags,
        inputs: Vec::new(),
        outputs: Vec::new(),
    };
    let mut compiler = Compiler {
        module,
        overrides,
        program,
        instrumentation,
        span: function.span,
        used: Frame::default(),
        scalars: 0,
        pinned: FxHashMap::default(),
        constants: FxHashMap::default(),
        callees: SideTable::default(),
        locals: SideTable::default(),
        written: SideTable::default(),
        temporaries: Temporaries::default(),
        lifetimes: Lifetimes::default(),
    };
    compiler.kernel(entry)?;
    Ok(compiler.program)
}

struct Compiler<'m> {
    module: &'m Module,
    overrides: &'m OverrideValues,
    program: Program,
    instrumentation: Instrumentation,
    span: Span,
    /// What is in use at this point. A region's share is free again at its end.
    used: Frame,
    scalars: u64,
    pinned: FxHashMap<Pinned, Reg>,
    constants: FxHashMap<ConstId, Rc<[Reg]>>,
    callees: SideTable<FuncId, Callee>,
    locals: SideTable<Local, Rc<[Reg]>>,
    written: SideTable<GlobalId, bool>,
    temporaries: Temporaries,
    lifetimes: Lifetimes,
}

#[derive(Clone, Default)]
struct Callee {
    start: usize,
    params: Rc<[Reg]>,
    result: Rc<[Reg]>,
}

/// Where an exit leaves its values, and parks its lanes.
#[derive(Clone)]
struct Target {
    regs: Rc<[Reg]>,
    lot: Lot,
}

#[derive(Clone, Copy)]
struct Targets<'t> {
    yielding: &'t Target,
    breaking: &'t Target,
    continuing: &'t Target,
    returning: &'t Target,
}

impl Compiler<'_> {
    fn kernel(&mut self, entry: FuncId) -> Compiled {
        let globals = self.module.globals_used_by(entry);
        self.refuse_buffer_arrays(entry)?;
        self.refuse_derivative_groups(entry)?;
        if self.program.stage != Stage::Compute {
            self.survey_stage(entry)?;
        }
        self.place_globals(&globals)?;
        for func in self.module.callees_first([entry]) {
            self.function(func)?;
        }
        self.program.written = self.module.globals.ids().filter(|&id| self.written[id]).collect();
        self.program.start = self.program.code.len();
        self.list_varyings(entry);
        for id in globals.into_iter().filter(|&id| self.module.globals[id].space == Space::Private) {
            self.span = self.module.globals[id].span.or(self.span);
            let initial = self.module.globals[id].init.map(|value| self.value(value)).transpose()?;
            self.initialize(id.index(), initial.as_deref())?;
        }
        self.emit(Instr::Call(self.callees[entry].start));
        self.emit(Instr::Return);
        let invocations = self.program.workgroup_size.into_iter().try_fold(1, u32::checked_mul);
        if invocations.is_none() || self.program.footprint() > MAX_FOOTPRINT {
            return Err(self.too_large());
        }
        Ok(())
    }

    fn place_globals(&mut self, used: &[GlobalId]) -> Compiled {
        self.program.variables.extend(self.module.globals.values().map(|global| Variable {
            name: global.name.clone(),
            ty: global.ty,
            start: 0,
            starts_unwritten: global.space == Space::Workgroup && global.init.is_none(),
        }));
        for &id in used {
            let global = &self.module.globals[id];
            if global.is_resource() {
                self.program.resources.push(id);
            } else {
                self.program.variables[id.index()].start = self.place(global.space, global.ty)?;
            }
        }
        Ok(())
    }

    fn refuse_buffer_arrays(&self, entry: FuncId) -> Compiled {
        let module = self.module;
        if !module.has_buffer_arrays() {
            return Ok(());
        }
        let mut first_use = None;
        for body in
            module.callees_first([entry]).into_iter().filter_map(|id| module.functions[id].body.as_ref())
        {
            body.walk(Body::ROOT, &mut |_, inst| {
                if inst.args.iter().any(|&arg| module.buffer_array_of(body, arg).is_some()) {
                    first_use.get_or_insert(inst.span);
                }
            });
        }
        first_use.map_or(Ok(()), |span| {
            Err(Diagnostic::error(
                E0880,
                "the interpreter has no arrays of buffers that are unbounded or longer than 1000",
            )
            .at(span))
        })
    }

    fn refuse_derivative_groups(&self, entry: FuncId) -> Compiled {
        let mut modes = self.module.functions[entry].entry.iter().flat_map(|kernel| &kernel.modes);
        if modes.any(|mode| matches!(mode, Mode::DerivativeGroups(_))) {
            return Err(Diagnostic::error(E0880, "the interpreter has no derivatives in a compute stage")
                .at(self.span));
        }
        Ok(())
    }

    fn function(&mut self, func: FuncId) -> Compiled {
        let function = &self.module.functions[func];
        let Some(body) = &function.body else {
            let error =
                Diagnostic::error(E0880, format!("the interpreter has no body for `{}`", function.name));
            return Err(error.at(function.span).help("link a module that exports it"));
        };
        self.used = self.program.frame;
        self.locals = SideTable::default();
        self.lifetimes = Lifetimes::new(body);
        self.span = function.span.or(self.span);
        let params = self.define(body, body.params())?;
        let result = self.fresh_value(function.result)?;
        self.callees[func] = Callee { start: self.program.code.len(), params, result: result.clone() };
        let end = &Target { regs: result, lot: self.fresh_lot() };
        self.region(
            body,
            Body::ROOT,
            Targets { yielding: end, breaking: end, continuing: end, returning: end },
        )?;
        self.emit(Instr::Resume { lot: end.lot, skip: self.program.code.len() + 1 });
        self.emit(Instr::Return);
        Ok(())
    }

    /// Ends with every lane parked.
    fn region(&mut self, body: &Body, region: RegionId, targets: Targets) -> Compiled {
        let outer = self.used;
        let mut skips = Vec::new();
        for &id in &body[region].insts {
            let inst = &body[id];
            self.span = inst.span.or(self.span);
            if self.instrumentation == Instrumentation::Probes {
                self.probe(body, inst)?;
            }
            if let InstKind::Op(op) = inst.kind {
                self.op(body, op, inst)?;
            } else {
                let end = Target { regs: self.define(body, &inst.results)?, lot: self.fresh_lot() };
                self.construct(body, inst, &end, targets)?;
                skips.push(self.emit(Instr::Resume { lot: end.lot, skip: 0 }));
            }
            self.release_after(id);
        }
        let exit = &body[region].exit;
        let target = match exit {
            Exit::Yield(_) => Some(targets.yielding),
            Exit::Break(_) => Some(targets.breaking),
            Exit::Continue(_) => Some(targets.continuing),
            Exit::Return(_) => Some(targets.returning),
            Exit::Discard | Exit::Unreachable => None,
        };
        let last = match target {
            Some(target) => {
                self.pass(&target.regs, exit.args(), Some(target.lot))?;
                Instr::Park(target.lot)
            }
            // Lanes that no lot takes have ended.
            None if *exit == Exit::Discard => Instr::Demote,
            None => Instr::Unreachable,
        };
        self.emit(last);
        skips.into_iter().for_each(|at| self.skip_to_here(at));
        self.used = outer;
        self.release_region(body, region);
        Ok(())
    }

    /// An `If`, a `Switch` or a `Loop`, whose lanes gather at `end`.
    fn construct(&mut self, body: &Body, inst: &Inst, end: &Target, targets: Targets) -> Compiled {
        let arm = Targets { yielding: end, ..targets };
        match inst.kind {
            InstKind::If { then, otherwise } => {
                let (condition, lot) = (self.value(inst.args[0])?[0], self.fresh_lot());
                let branch = self.emit(Instr::Branch { condition, otherwise: lot, skip: 0 });
                self.region(body, then, arm)?;
                self.skip_to_here(branch);
                self.resume(lot, body, otherwise, arm)
            }
            InstKind::Switch { ref cases, .. } => {
                let lots: Vec<Lot> = inst.regions().iter().map(|_| self.fresh_lot()).collect();
                let table = cases
                    .iter()
                    .zip(&lots)
                    .flat_map(|(case, &lot)| case.values.iter().map(move |&value| (value, lot)));
                let mut table: Box<[_]> = table.collect();
                table.sort_unstable();
                let selector = self.value(inst.args[0])?[0];
                self.emit(Instr::Switch { selector, cases: table, default: lots[cases.len()] });
                lots.into_iter()
                    .zip(inst.regions())
                    .try_for_each(|(lot, region)| self.resume(lot, body, region, arm))
            }
            InstKind::Loop { body: first, continuing: second, .. } => {
                let again = Target { regs: self.define(body, &body[first].params)?, lot: self.fresh_lot() };
                let next = Target { regs: self.define(body, &body[second].params)?, lot: self.fresh_lot() };
                let inner = Targets { yielding: &again, breaking: end, continuing: &next, ..targets };
                self.pass(&again.regs, &inst.args, None)?;
                let (span, top) = (self.span, self.emit(Instr::EnterLoop) + 1);
                self.region(body, first, inner)?;
                self.resume(next.lot, body, second, inner)?;
                self.span = span;
                self.emit(Instr::Resume { lot: again.lot, skip: self.program.code.len() + 2 });
                self.emit(Instr::Repeat(top));
                self.emit(Instr::LeaveLoop);
                Ok(())
            }
            InstKind::Op(_) => unreachable!("an op owns no region"),
        }
    }

    fn resume(&mut self, lot: Lot, body: &Body, region: RegionId, targets: Targets) -> Compiled {
        let resume = self.emit(Instr::Resume { lot, skip: 0 });
        self.region(body, region, targets)?;
        self.skip_to_here(resume);
        Ok(())
    }

    fn skip_to_here(&mut self, at: usize) {
        let here = self.program.code.len();
        if let Instr::Branch { skip, .. } | Instr::Resume { skip, .. } = &mut self.program.code[at] {
            *skip = here;
        }
    }

    /// No exit or call can see the registers that it passes values to, so the copies need no order.
    fn pass(&mut self, to: &[Reg], values: &[Value], spared: Option<Lot>) -> Compiled {
        let from = self.values(values)?.concat();
        self.copy(to, &from, spared);
        Ok(())
    }

    fn copy(&mut self, to: &[Reg], from: &[Reg], spared: Option<Lot>) {
        if !to.is_empty() {
            self.emit(Instr::Copy { pairs: to.iter().copied().zip(from.iter().copied()).collect(), spared });
        }
    }

    fn emit(&mut self, instr: Instr) -> usize {
        self.program.code.push(instr);
        self.program.spans.push(self.span);
        self.program.code.len() - 1
    }

    fn fresh_lot(&mut self) -> Lot {
        self.used.lots += 1;
        self.program.frame.lots = self.program.frame.lots.max(self.used.lots);
        self.used.lots - 1
    }

    fn count_scalars(&mut self, count: u64) -> Compiled {
        self.scalars += count;
        if self.scalars > MAX_SCALARS { Err(self.too_large()) } else { Ok(()) }
    }

    fn too_large(&self) -> Diagnostic {
        Diagnostic::error(E0881, format!("`{}` is too large for the interpreter", self.program.name))
            .note("the limits are 4 GiB for one workgroup, and 2^26 scalars in all operands and results")
    }
}
