//! What running an op or a function may do, besides giving its result.

use serde::{Deserialize, Serialize};

use crate::{Body, Exit, FuncId, Inst, Module, Op, SideTable, Space, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    /// The result depends on memory that may change.
    pub reads: bool,
    /// It changes memory or anything else that can be seen, so it is never dropped. Implies `reads`.
    pub writes: bool,
    /// It talks to other invocations, so the set of those that run it together must stay as it is.
    pub convergent: bool,
}

impl Effects {
    pub const PURE: Effects = Effects { reads: false, writes: false, convergent: false };
    pub const READ: Effects = Effects { reads: true, ..Effects::PURE };
    pub const WRITE: Effects = Effects { writes: true, ..Effects::READ };
    pub const CONVERGENT: Effects = Effects { convergent: true, ..Effects::PURE };
    /// Anything but to write.
    pub const OBSERVE: Effects = Effects { convergent: true, ..Effects::READ };
    /// Anything at all.
    pub const SYNCHRONIZE: Effects = Effects { convergent: true, ..Effects::WRITE };

    pub fn union(self, other: Effects) -> Effects {
        let writes = self.writes | other.writes;
        Effects {
            reads: self.reads | other.reads | writes,
            writes,
            convergent: self.convergent | other.convergent,
        }
    }

    /// Whether a promise of `self` covers `other`.
    pub fn allows(self, other: Effects) -> bool {
        self.union(other) == self.union(Effects::PURE)
    }
}

impl std::fmt::Display for Effects {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let memory = if self.writes { Some("write") } else { self.reads.then_some("read") };
        let words: Vec<_> = memory.into_iter().chain(self.convergent.then_some("convergent")).collect();
        f.write_str(&if words.is_empty() { "none".into() } else { words.join(", ") })
    }
}

/// What a caller sees of each function: an import's declared effects, and what a body really does.
#[derive(Clone, Debug, Default)]
pub struct FunctionEffects {
    functions: SideTable<FuncId, Effects>,
    has_volatile_global: bool,
}

impl FunctionEffects {
    pub fn new(module: &Module) -> FunctionEffects {
        FunctionEffects::of_some(module, module.functions.ids())
    }

    /// Leaves out the entry points, which nothing calls. That is enough for [`FunctionEffects::of_op`].
    pub fn of_callable(module: &Module) -> FunctionEffects {
        FunctionEffects::of_some(
            module,
            module.functions.ids().filter(|&id| module.functions[id].entry.is_none()),
        )
    }

    fn of_some(module: &Module, functions: impl Iterator<Item = FuncId>) -> FunctionEffects {
        let has_volatile_global = module.globals.values().any(|global| global.qualifiers.volatile);
        let mut all = FunctionEffects { functions: SideTable::default(), has_volatile_global };
        for id in module.callees_first(functions) {
            let function = &module.functions[id];
            all.functions[id] = match &function.body {
                Some(body) => all.of_body(module, body),
                None => function.effects.unwrap_or(Effects::SYNCHRONIZE).union(Effects::PURE),
            };
        }
        all
    }

    pub fn of_function(&self, id: FuncId) -> Effects {
        self.functions[id]
    }

    /// [`Op::effects`], refined: a call has its callee's, to read what nothing can write is pure, and a
    /// volatile read counts as a write.
    #[inline(always)]
    pub fn of_op(&self, module: &Module, body: &Body, op: Op, args: &[Value]) -> Effects {
        let source = || module.type_of(body, args[0]);
        if self.has_volatile_global && reads_volatile(module, body, op, args) {
            return op.effects().union(Effects::WRITE);
        }
        match op {
            Op::Call(callee) => self.functions[callee],
            Op::CustomDerivative(derivative) => Effects { writes: false, ..self.functions[derivative] },
            _ if let Some(callee) = op.callee() => self.functions[callee].union(Effects::CONVERGENT),
            Op::Load | Op::CoopLoad(_) | Op::CoopLoadWindow(..)
                if matches!(source().as_pointer(), Some((Space::Addressed, _)))
                    && reads_volatile(module, body, op, args) =>
            {
                op.effects().union(Effects::WRITE)
            }
            Op::Load | Op::LoadWide
                if source().as_pointer().is_some_and(|(space, _)| !space.is_writable()) =>
            {
                Effects::PURE
            }
            Op::CoopLoad(_) | Op::CoopLoadWindow(..) => Effects::READ.union(Effects::CONVERGENT),
            Op::Texture(crate::TextureOp::Fetch)
                if module.types.as_texture(source()).is_some_and(|t| !t.is_storage()) =>
            {
                Effects::PURE
            }
            _ => op.effects(),
        }
    }

    /// What the callers of `body` see of one of its instructions, apart from the regions that it owns.
    pub fn seen_by_callers(&self, module: &Module, body: &Body, inst: &Inst) -> Effects {
        let is_own = |value: Value| match module.type_of(body, value).as_pointer() {
            Some((Space::Function, _)) => body.def(body.root(value)).is_some(),
            _ => false,
        };
        match inst.op() {
            None | Some(Op::Var) => Effects::PURE,
            Some(Op::Load | Op::Store) if is_own(inst.args[0]) => Effects::PURE,
            Some(op) => self.of_op(module, body, op, &inst.args),
        }
    }

    fn of_body(&self, module: &Module, body: &Body) -> Effects {
        let mut effects = Effects::PURE;
        body.walk_regions(Body::ROOT, &mut |_, region| {
            for &id in &region.insts {
                effects = effects.union(self.seen_by_callers(module, body, &body[id]));
            }
            if region.exit == Exit::Discard {
                effects = effects.union(Effects::WRITE);
            }
        });
        effects
    }
}

#[cold]
fn reads_volatile(module: &Module, body: &Body, op: Op, args: &[Value]) -> bool {
    op.row().reads.is_some_and(|operand| module.qualifiers_of(body, args[operand]).volatile)
}
