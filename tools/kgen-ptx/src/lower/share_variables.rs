//! Lets variables that are never live together share memory, in a function that would have too much.
//!
//! Inlining and unrolling copy variables, and that alone must not have a program refused.
//!
//! ```text
//! var a; use(a); var b; use(b)   becomes   var s; s = 0; use(s); s = 0; use(s)
//! ```

use kiln_ir::{Body, Builder, FuncId, Local, Module, Op, RegionId, Rewrite, SideTable, Type, Value};
use rustc_hash::FxHashMap;

use crate::emit::MOST_LOCAL_BYTES;

pub fn share_variables(module: &mut Module, func: FuncId) {
    let Some(body) = &module.functions[func].body else { return };
    let mut bytes = 0u64;
    body.walk(Body::ROOT, &mut |_, inst| {
        if matches!(inst.op(), Some(Op::Var)) {
            bytes = bytes.saturating_add(module.types.size(stored_type(body, inst.results[0])));
        }
    });
    if bytes <= MOST_LOCAL_BYTES {
        return;
    }
    let mut slots = Slots::default();
    slots.assign(body, Body::ROOT);
    // The slots are declared last, so that the rewrite does not meet them.
    let mut declarations = None;
    let mut pointers: Vec<Value> = Vec::new();
    module.edit(func, |b| {
        declarations = Some(b.region(|b| {
            // Each variable that takes a slot sets it.
            b.flags = kiln_ir::Flags::WRITTEN_FIRST;
            pointers = slots.types.iter().map(|&ty| b.var(ty, None)).collect();
            kiln_ir::Exit::DONE
        }));
    });
    module.rewrite(func, |b, id| {
        let Some(slot) = b.body[id].result().and_then(|result| slots.of[result]) else {
            return Rewrite::Keep;
        };
        if !b.body[id].is_unset_variable() {
            start_again(b, pointers[slot], b.body[id].args.first().copied());
        }
        Rewrite::Replace(pointers[slot])
    });
    module.edit(func, |b| {
        let insts = declarations.map(|region| std::mem::take(&mut b.body[region].insts));
        b.body[Body::ROOT].insts.splice(..0, insts.unwrap_or_default());
    });
}

fn start_again(b: &mut Builder, slot: Value, initial: Option<Value>) {
    let plain = b.module.types.plain(b.pointee(slot));
    let initial = initial.unwrap_or_else(|| b.zero(plain));
    b.store(slot, initial);
}

fn stored_type(body: &Body, variable: Local) -> Type {
    body[variable].ty.as_pointer().expect("a variable is a pointer").1
}

#[derive(Default)]
struct Slots {
    types: Vec<Type>,
    of: SideTable<Local, Option<usize>>,
    free: FxHashMap<Type, Vec<usize>>,
}

impl Slots {
    /// A variable lives until the last instruction of its own region that uses it, or holds a use.
    fn assign(&mut self, body: &Body, region: RegionId) {
        let insts = &body[region].insts;
        let mut last_uses = FxHashMap::<Value, usize>::default();
        for (position, &id) in insts.iter().enumerate() {
            let mut note = |value: Value| {
                if let Some(last) = last_uses.get_mut(&body.root(value)) {
                    *last = position;
                }
            };
            body[id].args.iter().copied().for_each(&mut note);
            for inner in body[id].regions() {
                body.walk_uses(inner, &mut note);
            }
            if body[id].op() == Some(Op::Var) {
                last_uses.insert(body[id].results[0].into(), position);
            }
        }
        let mut ending = vec![Vec::new(); insts.len()];
        for (position, &id) in insts.iter().enumerate() {
            if body[id].op() == Some(Op::Var) {
                let variable = body[id].results[0];
                let slot = self.take(stored_type(body, variable));
                self.of[variable] = Some(slot);
                ending[last_uses[&variable.into()]].push(slot);
            }
            for inner in body[id].regions() {
                self.assign(body, inner);
            }
            for &slot in &ending[position] {
                self.free.entry(self.types[slot]).or_default().push(slot);
            }
        }
    }

    fn take(&mut self, ty: Type) -> usize {
        self.free.get_mut(&ty).and_then(Vec::pop).unwrap_or_else(|| {
            self.types.push(ty);
            self.types.len() - 1
        })
    }
}
