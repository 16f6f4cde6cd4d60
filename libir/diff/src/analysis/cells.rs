//! The memory of a function, in the pieces that the analyses tell apart, and the accesses to each.

use std::collections::BTreeMap;

use kiln_ir::{
    Body, GlobalId, Inst, InstId, Local, Module, Op, Ordering, Role, Scalar, Scope, SideTable, Space, Value,
};
use rustc_hash::FxHashMap;

use super::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Cell {
    /// A function variable, or a texture that is a parameter.
    Variable(Local),
    /// A global; or one of its members, if the host names those by themselves.
    Global(GlobalId, Option<u32>),
    /// All that addresses lead to.
    Addressed,
}

impl Cell {
    /// The cell that a pointer or a texture leads into.
    pub fn of(module: &Module, body: &Body, mut pointer: Value) -> Cell {
        let mut member = None;
        while let Some((op @ (Op::Member(_) | Op::Index | Op::Load), &[base, ..])) = body.def_op(pointer) {
            member = if let Op::Member(index) = op { Some(index) } else { None };
            pointer = base;
        }
        match pointer {
            Value::Global(id) => {
                Cell::Global(id, member.filter(|_| module.globals[id].role == Role::Parameters))
            }
            Value::Local(local) if !matches!(body[local].ty.as_pointer(), Some((Space::Addressed, _))) => {
                Cell::Variable(local)
            }
            _ => Cell::Addressed,
        }
    }

    pub fn space(self, module: &Module) -> Space {
        match self {
            Cell::Variable(_) => Space::Function,
            Cell::Global(id, _) => module.globals[id].space,
            Cell::Addressed => Space::Addressed,
        }
    }

    /// Whether it outlives the launch, so that nothing can bring back what it held.
    pub fn is_hosts(self, module: &Module) -> bool {
        !matches!(self.space(module), Space::Function | Space::Private | Space::Workgroup)
    }

    /// As the source calls it.
    pub fn name(self, module: &Module, body: &Body) -> String {
        match self {
            Cell::Variable(local) => {
                body[local].name.as_ref().map_or("a variable".into(), |name| format!("`{name}`"))
            }
            Cell::Global(id, member) => {
                let global = &module.globals[id];
                let member =
                    member.and_then(|index| module.types.as_struct(global.ty)?.members.get(index as usize));
                format!("`{}`", member.map_or(&global.name, |member| &member.name))
            }
            Cell::Addressed => "the memory at an address".into(),
        }
    }
}

/// Each list is in the order of the text. An atomic that updates a place is in both.
#[derive(Default)]
pub(crate) struct Accesses {
    pub loads: Vec<InstId>,
    pub stores: Vec<InstId>,
}

pub(crate) struct Cells {
    pub accesses: BTreeMap<Cell, Accesses>,
    /// In the order of the text.
    pub barriers: Vec<InstId>,
    /// Those of them at which the whole workgroup waits.
    pub workgroup_barriers: Vec<InstId>,
    /// Whether a barrier that does not wait names workgroup memory, and buffers.
    pub fences: [bool; 2],
    /// Whether invocations may pass data through buffers.
    pub orders_buffers: bool,
    /// Whether they may do so by a flag, with no barrier that waits. Nothing reverses that.
    pub has_handoffs: bool,
    accessed: SideTable<InstId, Option<(Cell, Value)>>,
}

impl Cells {
    /// `views` has the cell that stands for each other view of its buffer.
    pub fn new(module: &Module, code: &Code, views: &FxHashMap<Cell, Cell>) -> Cells {
        let mut cells = Cells {
            accesses: BTreeMap::new(),
            barriers: Vec::new(),
            workgroup_barriers: Vec::new(),
            fences: [false; 2],
            orders_buffers: false,
            has_handoffs: has_handoffs(module, code),
            accessed: SideTable::default(),
        };
        for &id in &code.order {
            let inst = &code.body[id];
            let Some(op) = inst.op() else { continue };
            if let Op::Barrier(barrier) = op {
                cells.barriers.push(id);
                if barrier.waits && barrier.scope == Scope::Workgroup {
                    cells.workgroup_barriers.push(id);
                }
                cells.fences[0] |= !barrier.waits && barrier.workgroup_memory;
                cells.fences[1] |= !barrier.waits && barrier.storage;
                cells.orders_buffers |= barrier.storage;
            }
            // Only imports are left that take pointers, and they may do anything with them.
            let pointers = inst.args.iter().filter(|&&arg| module.type_of(&code.body, arg).is_pointer());
            let passed = pointers.filter(|_| matches!(op, Op::Call(_))).map(|&pointer| (pointer, true, true));
            let row = op.row();
            let own =
                row.reads.or(row.writes).map(|at| (inst.args[at], row.reads.is_some(), row.writes.is_some()));
            for (pointer, reads, writes) in own.into_iter().chain(passed) {
                let cell = Cell::of(module, &code.body, pointer);
                let cell = views.get(&cell).copied().unwrap_or(cell);
                let accesses = cells.accesses.entry(cell).or_default();
                accesses.loads.extend(reads.then_some(id));
                accesses.stores.extend(writes.then_some(id));
                cells.accessed[id] = Some((cell, pointer));
            }
        }
        cells.orders_buffers |= cells.has_handoffs;
        cells
    }

    /// The cell that `inst` reads or writes.
    pub fn of(&self, inst: InstId) -> Option<Cell> {
        self.accessed[inst].map(|(cell, _)| cell)
    }

    /// The pointer or the texture through which `inst` does so.
    pub fn pointer(&self, inst: InstId) -> Value {
        self.accessed[inst].expect("an access").1
    }

    pub fn stores(&self, cell: Cell) -> &[InstId] {
        self.accesses.get(&cell).map_or(&[], |accesses| &accesses.stores)
    }

    pub fn loads(&self, cell: Cell) -> &[InstId] {
        self.accesses.get(&cell).map_or(&[], |accesses| &accesses.loads)
    }
}

fn has_handoffs(module: &Module, code: &Code) -> bool {
    let (body, uses) = (&code.body, code.body.use_counts());
    let is_ordered = |op| matches!(op, Op::Atomic(_, ordering) if ordering != Ordering::Relaxed);
    let is_wide_fence =
        |op| matches!(op, Op::Barrier(barrier) if barrier.scope == Scope::Device && barrier.storage);
    let mut reads_flag = |inst: &Inst| {
        let is_used_integer = inst
            .result()
            .is_some_and(|it| uses[it] > 0 && body[it].ty.scalar().is_some_and(Scalar::is_integer));
        let is_in_buffer =
            || module.type_of(body, inst.args[0]).as_pointer().is_some_and(|(space, _)| space.is_storage());
        match inst.op() {
            Some(Op::Atomic(..)) => is_used_integer && is_in_buffer(),
            Some(Op::Load) => {
                is_used_integer && is_in_buffer() && module.qualifiers_of(body, inst.args[0]).is_coherent()
            }
            _ => false,
        }
    };
    body.has_op(Body::ROOT, is_ordered)
        || body.has_op(Body::ROOT, is_wide_fence) && body.any(Body::ROOT, &mut reads_flag)
}
