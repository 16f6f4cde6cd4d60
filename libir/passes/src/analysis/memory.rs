//! Which memory an instruction may change, and which pointers may meet.
//!
//! Distinct variables and globals never overlap, unless both are aliased. A pointer parameter may
//! point at any global, and where another parameter does, but not at the function's own variables. An address may
//! point into any storage buffer.

use kiln_ir::{
    Body, Flags, FunctionEffects, Inst, InstId, InstKind, Local, Module, Op, Ordering, RegionId, Role,
    SideTable, Space, Value,
};

use super::{AccessPath, Selector};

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

    pub fn union(self, other: Places) -> Places {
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
            Value::Local(variable) if matches!(body.def_op(variable.into()), Some((Op::Var, _))) => {
                self.variables[variable]
            }
            _ => Places::OUTSIDE,
        }
    }

    pub fn changed_by_loop(&self, inst: InstId) -> Places {
        self.loops[inst]
    }

    /// What an op may change, or may let this invocation see changed by others.
    #[inline]
    pub fn changed_by_op(
        &self,
        module: &Module,
        body: &Body,
        effects: &FunctionEffects,
        inst: &Inst,
    ) -> Places {
        match inst.op() {
            None
            | Some(
                Op::Print(_) | Op::Assert(_) | Op::Texture(_) | Op::CoopLoad(_) | Op::CoopLoadWindow(..),
            ) => Places::NONE,
            Some(Op::Var) => self.variables[inst.results[0]],
            Some(Op::Store | Op::StoreWide | Op::Atomic(_, Ordering::Relaxed)) => {
                self.place(module, body, inst.args[0])
            }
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
            if let Some(op) = inst.op() {
                if let Op::Var = op {
                    self.variables[inst.results[0]] = Places(1 << (32 + self.variable_count % 32));
                    self.variable_count += 1;
                }
                changed = changed.union(self.changed_by_op(module, body, effects, inst));
                continue;
            }
            let mut own = Places::NONE;
            for inner in inst.regions() {
                own = own.union(self.scan(module, body, effects, inner));
            }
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
    let (first_root, second_root) = (body.root(first), body.root(second));
    if first_root == second_root {
        let [first, second] = [first, second].map(|pointer| AccessPath::new(module, body, pointer));
        return !first.steps.iter().zip(&second.steps).any(|(one, other)| {
            let [one, other] = [one, other].map(|step| base_and_offset(module, body, step.selector));
            one.0 == other.0 && one.1 != other.1
        });
    }
    let spaces =
        [first, second].map(|pointer| module.type_of(body, pointer).as_pointer().map(|(space, _)| space));
    if spaces.contains(&Some(Space::Addressed)) {
        return spaces.iter().all(|space| space.is_some_and(Space::is_storage));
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

/// Whether `pointer` has an index that is neither a constant in range nor marked as in bounds.
pub fn may_stray(module: &Module, body: &Body, pointer: Value) -> bool {
    AccessPath::new(module, body, pointer).indices().any(|(step, index)| {
        let inst = &body[step.inst];
        !inst.flags.contains(Flags::IN_BOUNDS) && constant_part(module, body, inst.args[0], index).is_none()
    })
}

/// Whether `pointer` comes from an address, so that nothing says how much lies behind it.
pub fn is_addressed(module: &Module, body: &Body, pointer: Value) -> bool {
    matches!(module.type_of(body, pointer).as_pointer(), Some((Space::Addressed, _)))
}

/// Whether accesses through `pointer` are volatile or coherent. Each then happens alone, and where it is written.
pub fn is_pinned(module: &Module, body: &Body, pointer: Value) -> bool {
    // The atomics on a ring's marks order all its other accesses.
    let is_ring =
        |root: Value| root.as_global().is_some_and(|id| matches!(module.globals[id].role, Role::PipeRing(_)));
    module.qualifiers_of(body, pointer).is_coherent() && !is_ring(body.root(pointer))
}

/// A member or an index, as `base + offset`.
fn base_and_offset(module: &Module, body: &Body, selector: Selector) -> (Option<Value>, u32) {
    let index = match selector {
        Selector::Member(member) => return (None, member),
        Selector::Index(index) => index,
    };
    let constant = |value| module.as_bits(value).map(|bits| bits as u32);
    let (base, offset) = match (constant(index), body.def_op(index)) {
        (Some(offset), _) => return (None, offset),
        (_, Some((Op::Add, &[base, offset]))) => (base, constant(offset)),
        (_, Some((Op::Sub, &[base, offset]))) => (base, constant(offset).map(u32::wrapping_neg)),
        _ => (index, None),
    };
    offset.map_or((Some(index), 0), |offset| (Some(base), offset))
}
