//! Which memory an instruction may change, and which pointers may meet.
//!
//! Distinct variables and globals never overlap, unless both are aliased. A pointer parameter may
//! point at any global, and where another parameter does, but not at the function's own variables.

use kiln_ir::{
    Body, FunctionEffects, Inst, InstId, InstKind, Local, Module, Op, Ordering, RegionId, SideTable, Value,
};
use smallvec::SmallVec;

/// A set of variables and globals. Several may share a bit, which only makes the set larger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Places(u64);

impl Places {
    pub const NONE: Places = Places(0);
    /// All but the function's own variables.
    const OUTSIDE: Places = Places(u32::MAX as u64);

    pub fn meets(self, other: Places) -> bool {
        self.0 & other.0 != 0
    }

    fn union(self, other: Places) -> Places {
        Places(self.0 | other.0)
    }
}

/// The memory facts of one function.
#[derive(Default)]
pub struct Memory {
    variables: SideTable<Local, Places>,
    variable_count: u32,
    /// What each loop may change.
    loops: SideTable<InstId, Places>,
}

impl Memory {
    pub fn new(module: &Module, body: &Body, effects: &FunctionEffects) -> Memory {
        let mut memory = Memory::default();
        memory.scan(module, body, effects, Body::ROOT);
        memory
    }

    /// Where `pointer` may point.
    pub fn place(&self, module: &Module, body: &Body, pointer: Value) -> Places {
        match body.root(pointer) {
            Value::Global(id) if module.globals[id].qualifiers.aliased => Places::OUTSIDE,
            Value::Global(id) => Places(1 << (kiln_ir::Id::index(id) % 32)),
            Value::Local(variable) if body[variable].def.is_some() => self.variables[variable],
            _ => Places::OUTSIDE,
        }
    }

    pub fn changed_by_loop(&self, inst: InstId) -> Places {
        self.loops[inst]
    }

    /// What an op may change, or may let this invocation see changed by others.
    pub fn changed_by_op(
        &self,
        module: &Module,
        body: &Body,
        effects: &FunctionEffects,
        inst: &Inst,
    ) -> Places {
        match inst.op() {
            None | Some(Op::Print(_) | Op::Assert(_) | Op::Texture(_) | Op::CoopLoad(_)) => Places::NONE,
            Some(Op::Var) => self.variables[inst.results[0]],
            Some(Op::Store | Op::Atomic(_, Ordering::Relaxed)) => self.place(module, body, inst.args[0]),
            Some(op) if effects.of_op(module, body, op, &inst.args).writes => {
                self.reached_by(module, body, inst)
            }
            Some(_) => Places::NONE,
        }
    }

    /// All that a call, a barrier or any other op could read or write.
    pub fn reached_by(&self, module: &Module, body: &Body, inst: &Inst) -> Places {
        let pointers = inst.args.iter().filter(|&&arg| module.type_of(body, arg).is_pointer());
        pointers.fold(Places::OUTSIDE, |places, &pointer| places.union(self.place(module, body, pointer)))
    }

    fn scan(&mut self, module: &Module, body: &Body, effects: &FunctionEffects, region: RegionId) -> Places {
        let mut changed = Places::NONE;
        for &id in &body[region].insts {
            let inst = &body[id];
            if inst.op() == Some(Op::Var) {
                self.variables[inst.results[0]] = Places(1 << (32 + self.variable_count % 32));
                self.variable_count += 1;
            }
            let own = inst
                .regions()
                .into_iter()
                .fold(self.changed_by_op(module, body, effects, inst), |own, inner| {
                    own.union(self.scan(module, body, effects, inner))
                });
            if matches!(inst.kind, InstKind::Loop { .. }) {
                self.loops[id] = own;
            }
            changed = changed.union(own);
        }
        changed
    }
}

/// Whether two pointers, as they are at one moment, may share a byte.
pub fn may_overlap(module: &Module, body: &Body, first: Value, second: Value) -> bool {
    let ((first_root, first_steps), (second_root, second_steps)) =
        (path(module, body, first), path(module, body, second));
    if first_root == second_root {
        let mut pairs = first_steps.iter().rev().zip(second_steps.iter().rev());
        return !pairs.any(|(one, other)| one.base == other.base && one.offset != other.offset);
    }
    let is_aliased = |root: Value| root.as_global().is_some_and(|id| module.globals[id].qualifiers.aliased);
    if is_aliased(first_root) && is_aliased(second_root) {
        return true;
    }
    let space =
        |root| module.type_of(body, root).as_pointer().map(|(space, _)| std::mem::discriminant(&space));
    let is_parameter = |root: Value| root.as_local().is_some() && body.def(root).is_none();
    (is_parameter(first_root) || is_parameter(second_root))
        && body.def(first_root).or(body.def(second_root)).is_none()
        && space(first_root) == space(second_root)
}

/// The part that `index` picks from `whole`, a value or a pointer, if it is a constant in range.
pub fn constant_part(module: &Module, body: &Body, whole: Value, index: Value) -> Option<u32> {
    let (index, ty) = (module.as_bits(index)? as u32, module.type_of(body, whole));
    let count = module.types.part_count(ty.as_pointer().map_or(ty, |(_, pointee)| pointee))?;
    (index < count).then_some(index)
}

/// Whether `pointer` has an index that is not a constant in range.
pub fn may_stray(module: &Module, body: &Body, mut pointer: Value) -> bool {
    loop {
        pointer = match body.def_op(pointer) {
            Some((Op::Index, &[whole, index])) if constant_part(module, body, whole, index).is_none() => {
                return true;
            }
            Some((Op::Member(_) | Op::Index, &[whole, ..])) => whole,
            _ => return false,
        };
    }
}

/// A member or an index, as `base + offset`.
struct Step {
    base: Option<Value>,
    offset: u32,
}

/// The root of a pointer, and the steps from there, last first.
fn path(module: &Module, body: &Body, mut pointer: Value) -> (Value, SmallVec<[Step; 4]>) {
    let mut steps = SmallVec::new();
    loop {
        let (whole, step) = match body.def_op(pointer) {
            Some((Op::Member(offset), &[whole])) => (whole, Step { base: None, offset }),
            Some((Op::Index, &[whole, index])) => (whole, index_step(module, body, index)),
            _ => return (pointer, steps),
        };
        steps.push(step);
        pointer = whole;
    }
}

fn index_step(module: &Module, body: &Body, index: Value) -> Step {
    let constant = |value| module.as_bits(value).map(|bits| bits as u32);
    let (base, offset) = match (constant(index), body.def_op(index)) {
        (Some(offset), _) => return Step { base: None, offset },
        (_, Some((Op::Add, &[base, offset]))) => (base, constant(offset)),
        (_, Some((Op::Sub, &[base, offset]))) => (base, constant(offset).map(u32::wrapping_neg)),
        _ => (index, None),
    };
    offset.map_or(Step { base: Some(index), offset: 0 }, |offset| Step { base: Some(base), offset })
}
