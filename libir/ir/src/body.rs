//! A function's code: values, instructions and regions.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use crate::{Arena, ConstId, Flags, FuncId, GlobalId, Name, Op, OverrideId, SideTable, Span, Type};

crate::id!(
    /// An SSA value of one function: a region's parameter or an instruction's result.
    Local
);
crate::id!(
    /// An [`Inst`] in a [`Body`].
    InstId
);
crate::id!(
    /// A [`Region`] in a [`Body`].
    RegionId
);

/// An operand. A local is visible from its definition to the end of its region; the rest, everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    Local(Local),
    Const(ConstId),
    /// A pointer to the global.
    Global(GlobalId),
    Override(OverrideId),
}

pub type Values = SmallVec<[Value; 3]>;
pub type Locals = SmallVec<[Local; 4]>;

/// `Values::from_slice`, without its call of `memcpy` for the few operands that most ops have.
#[inline]
pub fn values_of(values: &[Value]) -> Values {
    match *values {
        [first] => Values::from_buf_and_len([first; 3], 1),
        [first, second] => Values::from_buf_and_len([first, second, second], 2),
        [first, second, third] => Values::from_buf([first, second, third]),
        _ => Values::from_slice(values),
    }
}

impl Value {
    #[inline]
    pub fn as_local(self) -> Option<Local> {
        if let Value::Local(local) = self { Some(local) } else { None }
    }

    #[inline]
    pub fn as_const(self) -> Option<ConstId> {
        if let Value::Const(id) = self { Some(id) } else { None }
    }

    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        if let Value::Global(id) = self { Some(id) } else { None }
    }

    #[inline]
    pub fn as_override(self) -> Option<OverrideId> {
        if let Value::Override(id) = self { Some(id) } else { None }
    }
}

impl From<Local> for Value {
    fn from(local: Local) -> Value {
        Value::Local(local)
    }
}

impl From<ConstId> for Value {
    fn from(id: ConstId) -> Value {
        Value::Const(id)
    }
}

impl From<GlobalId> for Value {
    fn from(id: GlobalId) -> Value {
        Value::Global(id)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LocalData {
    /// A plain type, or a pointer to a stored one.
    pub ty: Type,
    /// Need not be unique.
    pub name: Option<Name>,
    /// `None` for a region's parameter.
    pub def: Option<InstId>,
}

#[derive(Debug, PartialEq)]
pub struct Inst {
    pub kind: InstKind,
    pub args: Values,
    pub results: Locals,
    /// Empty but for an op.
    pub flags: Flags,
    pub span: Span,
}

/// `SmallVec`'s own `clone` pushes its items one by one.
impl Clone for Inst {
    #[inline]
    fn clone(&self) -> Inst {
        let args = values_of(&self.args);
        let results = match self.results[..] {
            [only] => Locals::from_buf_and_len([only; 4], 1),
            _ => Locals::from_slice(&self.results),
        };
        Inst { kind: self.kind.clone(), args, results, flags: self.flags, span: self.span }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum InstKind {
    Op(Op),
    /// `(bool)`. The results are what the region that runs yields.
    If {
        then: RegionId,
        otherwise: RegionId,
    },
    /// `(i32 or u32)`. No case falls through, and `Break` and `Continue` mean the enclosing loop.
    Switch {
        cases: Box<[Case]>,
        default: RegionId,
    },
    /// `(initial values of the loop's variables..)`. Both regions take those variables as parameters.
    ///
    /// `body` runs first. `Continue` passes the variables to `continuing`, which yields them to the next trip;
    /// `Break` gives the loop's results. `continuing` sees nothing of `body`, and nothing in it may leave the
    /// loop, start its next trip or leave the function.
    Loop {
        body: RegionId,
        continuing: RegionId,
        unroll: Unroll,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The selector's bits: at least one value, and none that another case has.
    pub values: Vec<u32>,
    pub region: RegionId,
}

/// The author's advice on a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Unroll {
    #[default]
    Auto,
    Hint,
    Never,
}

/// Instructions, in the order in which they run, and then exactly one exit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Region {
    pub params: Locals,
    pub insts: Vec<InstId>,
    pub exit: Exit,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// Ends an arm of an `If` or a `Switch` with its results, or a loop's `continuing` with its variables.
    Yield(Values),
    /// Leaves the innermost loop, with its results.
    Break(Values),
    /// Goes to the innermost loop's `continuing`, with its variables.
    Continue(Values),
    Return(Option<Value>),
    /// Fragment only: ends the invocation and drops its outputs.
    Discard,
    /// Control never gets here, as after an `If` whose arms both return.
    #[default]
    Unreachable,
}

impl Exit {
    /// Yields nothing.
    pub const DONE: Exit = Exit::Yield(Values::new_const());

    pub fn yielding(values: &[Value]) -> Exit {
        Exit::Yield(Values::from_slice(values))
    }

    #[inline]
    pub fn args(&self) -> &[Value] {
        match self {
            Exit::Yield(values) | Exit::Break(values) | Exit::Continue(values) => values,
            Exit::Return(value) => value.as_slice(),
            Exit::Discard | Exit::Unreachable => &[],
        }
    }

    #[inline]
    pub fn args_mut(&mut self) -> &mut [Value] {
        match self {
            Exit::Yield(values) | Exit::Break(values) | Exit::Continue(values) => values,
            Exit::Return(value) => value.as_mut_slice(),
            Exit::Discard | Exit::Unreachable => &mut [],
        }
    }
}

impl Inst {
    #[inline]
    pub fn op(&self) -> Option<Op> {
        if let InstKind::Op(op) = self.kind { Some(op) } else { None }
    }

    /// Whether this is a `Var` that need not be cleared.
    pub fn is_unset_variable(&self) -> bool {
        self.op() == Some(Op::Var) && self.args.is_empty() && self.flags.contains(Flags::WRITTEN_FIRST)
    }

    /// See [`Op::callee`].
    #[inline]
    pub fn callee(&self) -> Option<FuncId> {
        self.op()?.callee()
    }

    /// The first result; an op has no other.
    #[inline]
    pub fn result(&self) -> Option<Local> {
        self.results.first().copied()
    }

    /// The regions that this instruction owns, in the order of the text.
    #[inline]
    pub fn regions(&self) -> SmallVec<[RegionId; 4]> {
        // Every walk asks this of every op, so that answer is kept small enough to inline.
        if self.op().is_some() { SmallVec::new() } else { self.kind.regions() }
    }
}

impl InstKind {
    fn regions(&self) -> SmallVec<[RegionId; 4]> {
        match self {
            InstKind::Op(_) => SmallVec::new(),
            InstKind::If { then: first, otherwise: second }
            | InstKind::Loop { body: first, continuing: second, .. } => {
                // `from_slice` would call `memcpy`.
                SmallVec::from_buf_and_len([*first, *second, *first, *second], 2)
            }
            InstKind::Switch { cases, default } => {
                cases.iter().map(|case| case.region).chain([*default]).collect()
            }
        }
    }

    /// Over [`Inst::regions`], with no list made.
    #[inline]
    fn any_region(&self, mut is_found: impl FnMut(RegionId) -> bool) -> bool {
        match *self {
            InstKind::Op(_) => false,
            InstKind::If { then: first, otherwise: second }
            | InstKind::Loop { body: first, continuing: second, .. } => is_found(first) || is_found(second),
            InstKind::Switch { ref cases, default } => {
                cases.iter().any(|case| is_found(case.region)) || is_found(default)
            }
        }
    }

    #[inline]
    fn each_region(&self, mut visit: impl FnMut(RegionId)) {
        self.any_region(|region| {
            visit(region);
            false
        });
    }

    /// The same kind, owning other regions. Visits them in the order of [`Inst::regions`].
    pub fn map_regions(&self, mut map: impl FnMut(RegionId) -> RegionId) -> InstKind {
        match *self {
            InstKind::Op(op) => InstKind::Op(op),
            InstKind::If { then, otherwise } => InstKind::If { then: map(then), otherwise: map(otherwise) },
            InstKind::Switch { ref cases, default } => InstKind::Switch {
                cases: cases
                    .iter()
                    .map(|case| Case { values: case.values.clone(), region: map(case.region) })
                    .collect(),
                default: map(default),
            },
            InstKind::Loop { body, continuing, unroll } => {
                InstKind::Loop { body: map(body), continuing: map(continuing), unroll }
            }
        }
    }
}

/// The code of one function: a tree of regions under [`Body::ROOT`], whose parameters are the function's.
///
/// What a pass unlinks stays in the arenas until [`Module::compact`](crate::Module::compact), so walk from
/// the root, not over an arena.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub locals: Arena<Local, LocalData>,
    pub insts: Arena<InstId, Inst>,
    pub regions: Arena<RegionId, Region>,
}

impl Default for Body {
    fn default() -> Body {
        Body {
            locals: Arena::default(),
            insts: Arena::default(),
            regions: [Region::default()].into_iter().collect(),
        }
    }
}

impl Body {
    pub const ROOT: RegionId = RegionId(0);

    #[inline]
    pub fn params(&self) -> &[Local] {
        &self[Body::ROOT].params
    }

    /// The instruction that gives `value`.
    #[inline]
    pub fn def(&self, value: Value) -> Option<&Inst> {
        Some(&self[self[value.as_local()?].def?])
    }

    /// The op that gives `value`, and its operands.
    #[inline]
    pub fn def_op(&self, value: Value) -> Option<(Op, &[Value])> {
        let inst = self.def(value)?;
        Some((inst.op()?, &inst.args))
    }

    /// The global, variable or parameter that a pointer points into, or that a handle was loaded from.
    #[inline]
    pub fn root(&self, mut pointer: Value) -> Value {
        while let Some((Op::Member(_) | Op::Index | Op::Load, &[base, ..])) = self.def_op(pointer) {
            pointer = base;
        }
        pointer
    }

    /// Visits every instruction under `region` in the order of the text, each before those that it owns.
    pub fn walk<'b>(&'b self, region: RegionId, visit: &mut impl FnMut(InstId, &'b Inst)) {
        for &id in &self[region].insts {
            let inst = &self[id];
            visit(id, inst);
            inst.kind.each_region(|inner| self.walk(inner, visit));
        }
    }

    /// [`Body::walk`], until `is_found` gives true.
    pub fn any(&self, region: RegionId, is_found: &mut impl FnMut(&Inst) -> bool) -> bool {
        self[region]
            .insts
            .iter()
            .map(|&id| &self[id])
            .any(|inst| is_found(inst) || inst.kind.any_region(|inner| self.any(inner, is_found)))
    }

    pub fn has_op(&self, region: RegionId, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.any(region, &mut |inst| inst.op().is_some_and(&is_wanted))
    }

    /// [`Body::has_op`], but an op that a pass has unlinked counts too. It is quicker than any walk.
    pub fn may_have_op(&self, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.insts.values().any(|inst| inst.op().is_some_and(&is_wanted))
    }

    /// Whether an op is precise, or one that a pass has unlinked was.
    pub fn may_be_precise(&self) -> bool {
        self.insts.values().any(|inst| inst.flags.contains(Flags::PRECISE))
    }

    /// Visits `region` and every region under it, each before those that it holds.
    pub fn walk_regions<'b>(&'b self, region: RegionId, visit: &mut impl FnMut(RegionId, &'b Region)) {
        visit(region, &self[region]);
        for inst in self[region].insts.iter().map(|&id| &self[id]) {
            inst.kind.each_region(|inner| self.walk_regions(inner, visit));
        }
    }

    /// Visits every operand of the instructions and exits under `region`, in the order of the text.
    pub fn walk_uses(&self, region: RegionId, visit: &mut impl FnMut(Value)) {
        for inst in self[region].insts.iter().map(|&id| &self[id]) {
            inst.args.iter().for_each(|&arg| visit(arg));
            inst.kind.each_region(|inner| self.walk_uses(inner, visit));
        }
        self[region].exit.args().iter().for_each(|&arg| visit(arg));
    }

    pub fn use_counts(&self) -> SideTable<Local, u32> {
        let mut counts = self.locals.side_table();
        self.walk_uses(Body::ROOT, &mut |value| {
            if let Value::Local(local) = value {
                counts[local] += 1;
            }
        });
        counts
    }

    /// How many instructions are under `region`.
    pub fn count_insts(&self, region: RegionId) -> usize {
        let mut count = 0;
        self.walk(region, &mut |_, _| count += 1);
        count
    }
}

macro_rules! index_body {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Body {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id]
            }
        }

        impl IndexMut<$id> for Body {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id]
            }
        }
    )*};
}

index_body!(Local => locals: LocalData, InstId => insts: Inst, RegionId => regions: Region);
