//! Which values a driver's compiler can find to be constants, once it has inlined every call and unrolled some loops.

use kiln_ir::{
    Body, Builtin, Exit, FuncId, GlobalId, Inst, InstId, InstKind, Local, Module, Op, RegionId, SideTable,
    Space, Type, TypeKind, Value, Values,
};
use kiln_passes::analysis::{AccessPath, LoopShape, written_globals};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Known {
    Always,
    /// If these loops are unrolled.
    Unrolled(Loops),
    /// It depends on the shader's input.
    Never,
    #[default]
    Perhaps,
}

/// Some of the loops around an instruction, a bit each. The outermost has the lowest.
pub type Loops = u64;

/// The loop inside `depth` others. Empty if that is too deep.
pub fn loop_at(depth: usize) -> Loops {
    Loops::unbounded_shl(1, depth as u32)
}

impl Known {
    /// For what is computed from two values.
    fn and(self, other: Known) -> Known {
        match (self, other) {
            (Known::Always, known) | (known, Known::Always) => known,
            (Known::Unrolled(one), Known::Unrolled(other)) => Known::Unrolled(one | other),
            (Known::Never, Known::Never) => Known::Never,
            // A counter's first value may be the zero of a product.
            _ => Known::Perhaps,
        }
    }
}

/// For the values of one function.
#[derive(Default)]
pub struct Knowledge(SideTable<Local, Known>);

impl Knowledge {
    /// For each function.
    pub fn of_module(module: &Module) -> SideTable<FuncId, Knowledge> {
        let written = written_globals(module.bodies().map(|(_, body)| body));
        let mut all = SideTable::default();
        let mut arguments = FxHashMap::default();
        for func in module.callees_first(module.functions.ids()).into_iter().rev() {
            let Some(body) = &module.functions[func].body else { continue };
            let mut known = Knowledge::default();
            for (position, &param) in body.params().iter().enumerate() {
                // What no call passes is an entry point's input.
                known.0[param] = arguments.remove(&(func, position)).unwrap_or(Known::Never);
            }
            let mut search = Search { module, body, written: &written, arguments: &mut arguments, known };
            search.region(Body::ROOT, 0);
            all[func] = search.known;
        }
        all
    }

    pub fn of(&self, value: Value) -> Known {
        value.as_local().map_or(Known::Always, |local| self.0[local])
    }

    pub fn of_all(&self, values: &[Value]) -> Known {
        values.iter().fold(Known::Always, |known, &value| known.and(self.of(value)))
    }

    /// Whether an address with these [`array_indices`] can turn out to be a constant.
    pub fn may_be_constant(&self, indices: &[Value]) -> bool {
        indices.iter().all(|&index| self.of(index) != Known::Never)
    }
}

pub fn array_indices(module: &Module, path: &AccessPath) -> Values {
    path.indices().filter(|(step, _)| is_array(module, step.whole)).map(|(_, index)| index).collect()
}

/// Whether a step from `whole` takes an element. An index of a lane or a column becomes a choice among constant addresses.
pub fn is_array(module: &Module, whole: Type) -> bool {
    matches!(module.types.kind(whole), TypeKind::Array { .. })
}

struct Search<'a> {
    module: &'a Module,
    body: &'a Body,
    written: &'a SideTable<GlobalId, bool>,
    /// For each parameter of each function, what the calls so far have in common.
    arguments: &'a mut FxHashMap<(FuncId, usize), Known>,
    known: Knowledge,
}

impl Search<'_> {
    /// `depth` loops are around `region`.
    fn region(&mut self, region: RegionId, depth: usize) {
        for &id in &self.body[region].insts {
            let inst = &self.body[id];
            let known = match inst.kind {
                InstKind::Op(op) => self.op(op, &inst.args),
                InstKind::Loop { .. } => {
                    self.counters(id, depth);
                    Known::Perhaps
                }
                InstKind::If { .. } | InstKind::Switch { .. } => self.choice(inst),
            };
            inst.results.iter().for_each(|&result| self.known.0[result] = known);
            let depth = depth + usize::from(matches!(inst.kind, InstKind::Loop { .. }));
            inst.regions().into_iter().for_each(|inner| self.region(inner, depth));
        }
    }

    fn op(&mut self, op: Op, args: &[Value]) -> Known {
        let is_input = |&value: &Value| self.known.of(value) == Known::Never;
        match op {
            Op::Call(callee) => {
                for (position, argument) in args.iter().enumerate() {
                    let common = self.arguments.entry((callee, position)).or_insert(Known::Never);
                    if !is_input(argument) {
                        *common = Known::Perhaps;
                    }
                }
                Known::Perhaps
            }
            Op::Builtin(Builtin::SubgroupSize | Builtin::SubgroupCount) => Known::Perhaps,
            Op::Atomic(..) | Op::Texture(_) | Op::ArrayLength | Op::Clock(_) | Op::IsHelper => Known::Never,
            _ if op.reads_stage() => Known::Never,
            Op::Load if self.is_from_host(args[0]) => Known::Never,
            Op::Add | Op::Sub if args.iter().any(is_input) => Known::Never,
            Op::Select if is_input(&args[0]) => Known::Never,
            _ if op.row().effects.reads => Known::Perhaps,
            _ => match self.known.of_all(args) {
                // A constant among the parts can be picked out again.
                Known::Never if op.row().moves && !args.iter().all(is_input) => Known::Perhaps,
                known => known,
            },
        }
    }

    /// Whether no store can be forwarded to a load from `pointer`.
    fn is_from_host(&self, pointer: Value) -> bool {
        let global = self.body.root(pointer).as_global();
        global.is_some_and(|id| self.module.globals[id].space != Space::Private && !self.written[id])
    }

    fn choice(&self, inst: &Inst) -> Known {
        let yields = |&arm: &RegionId| matches!(self.body[arm].exit, Exit::Yield(_));
        let is_open = self.known.of(inst.args[0]) == Known::Never && inst.regions().iter().all(yields);
        if is_open { Known::Never } else { Known::Perhaps }
    }

    fn counters(&mut self, id: InstId, depth: usize) {
        let Some(shape) = LoopShape::new(self.body, id).filter(|_| loop_at(depth) != 0) else { return };
        let own = Known::Unrolled(loop_at(depth));
        for (variable, &param) in self.body[shape.body].params.iter().enumerate() {
            let Some(update) = shape.update(variable) else { continue };
            self.known.0[param] = match self.known.of(shape.initial[variable]) {
                Known::Never if matches!(update.op, Op::Add | Op::Sub) => Known::Never,
                initial => own.and(initial).and(self.known.of(update.operand)),
            };
        }
    }
}
