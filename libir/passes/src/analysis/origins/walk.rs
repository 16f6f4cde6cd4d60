//! The walk over a program, into every call that floats pass through.

use kiln_ir::{Body, FuncId, Inst, InstId, InstKind, Module, Op, RegionId, SideTable, Value};

use super::stores::{Access, Moment};
use super::{Call, Frame, Origins, Part, Step};

/// Fills `origins`, and gives the wanted ops with a float result, in the order of the text. Those of a callee follow
/// its call.
pub(super) fn walk(origins: &mut Origins, is_wanted: impl Fn(Step, Op) -> bool) -> Vec<(Frame, InstId)> {
    let module: &Module = origins.module;
    let (now, wanted, is_seen, matters) = Default::default();
    let mut walk = Walk { origins, is_wanted, now, wanted, is_seen, matters };
    // Entry points and exports come first, so that their callees are seen with arguments.
    for is_root in [true, false] {
        for (func, body) in module.bodies().filter(|&(func, _)| module.functions[func].is_root() == is_root) {
            if is_root || !walk.is_seen[func] {
                walk.enter(func, body, None);
            }
        }
    }
    walk.wanted
}

struct Walk<'a, 'm, F> {
    origins: &'a mut Origins<'m>,
    is_wanted: F,
    now: Moment,
    wanted: Vec<(Frame, InstId)>,
    is_seen: SideTable<FuncId, bool>,
    /// Whether a function or a callee of it has floats in memory that can change, or a barrier.
    matters: SideTable<FuncId, bool>,
}

impl<'m, F: Fn(Step, Op) -> bool> Walk<'_, 'm, F> {
    fn enter(&mut self, func: FuncId, body: &'m Body, caller: Option<(Frame, &'m Inst)>) {
        let frame = Frame(self.origins.calls.len() as u32);
        let outermost = caller.map_or(frame, |(caller, _)| self.origins.call(caller).outermost);
        self.origins.calls.push(Call { func, body, caller, outermost });
        if let Some((caller, result)) = caller.and_then(|(caller, call)| Some((caller, call.result()?))) {
            self.origins.callees.insert((caller, result), frame);
        }
        self.is_seen[func] = true;
        let events = (self.origins.stores.count(), self.now.barriers);
        self.region(frame, body, Body::ROOT);
        self.matters[func] = events != (self.origins.stores.count(), self.now.barriers);
    }

    fn region(&mut self, frame: Frame, body: &'m Body, region: RegionId) {
        let insts = &body[region].insts;
        if !self.origins.spend(insts.len()) {
            return;
        }
        let scope = self.origins.stores.open_scope();
        let outer = std::mem::replace(&mut self.now.scope, scope);
        for &id in insts {
            let inst = &body[id];
            self.now.time += 1;
            match inst.kind {
                InstKind::Op(op) => self.op(frame, id, inst, op),
                InstKind::Loop { body: first, continuing, .. } => {
                    let outer = self.now;
                    self.now.enter_loop();
                    self.region(frame, body, first);
                    self.region(frame, body, continuing);
                    self.now.leave_loop(outer);
                }
                _ => inst.regions().iter().for_each(|&arm| self.region(frame, body, arm)),
            }
        }
        self.origins.stores.close_scope(self.now);
        self.now.scope = outer;
    }

    #[inline]
    fn op(&mut self, frame: Frame, id: InstId, inst: &'m Inst, op: Op) {
        match (op, inst.args.as_slice()) {
            (Op::Store, &[pointer, value]) => self.store(Part::new(frame, pointer), value),
            (Op::Var, &[value]) => self.store(Part::new(frame, inst.results[0].into()), value),
            (Op::Load, &[pointer])
                if self.origins.is_writable(frame, pointer) && self.origins.has_floats(frame, pointer) =>
            {
                let access = Access::new(Part::new(frame, pointer), self.now);
                self.origins.stores.note_load(inst.results[0], access);
            }
            (Op::Barrier(_), _) => self.now.barriers += 1,
            (Op::Call(callee), args) => {
                let Some(body) = &self.origins.module.functions[callee].body else { return };
                let mut passed = args.iter().copied().chain(inst.result().map(Value::from));
                if !self.is_seen[callee]
                    || self.matters[callee]
                    || passed.any(|value| self.origins.has_floats(frame, value))
                {
                    self.enter(callee, body, Some((frame, inst)));
                }
            }
            _ if (self.is_wanted)((self.origins.call(frame).func, id), op)
                && self.origins.has_floats(frame, inst.results[0].into()) =>
            {
                self.wanted.push((frame, id))
            }
            _ => {}
        }
    }

    fn store(&mut self, pointer: Part, value: Value) {
        if self.origins.has_floats(pointer.frame, value) {
            let variable = self.origins.variable(pointer);
            self.origins.stores.note_store(variable, Access::new(pointer, self.now), value);
        }
    }
}
