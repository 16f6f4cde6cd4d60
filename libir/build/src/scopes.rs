//! Mends uses of a value outside the region that defines it.
//!
//! SPIR-V lets a value be used wherever its definition dominates, and WGSL's `continuing` sees the loop's body.
//! Such a value goes through a variable. A pointer or a handle cannot, so it is made again where it is used,
//! and a variable itself moves to the top of the function.
//!
//! Needs: no region but the root has parameters.

use kiln_ir::{Body, Builder, FuncId, InstKind, Local, Module, Op, RegionId, SideTable, Value, Values};

pub fn repair_scopes(module: &mut Module, func: FuncId) {
    module.edit(func, |b| {
        let mut repair = Repair::default();
        b.body.params().iter().for_each(|&param| repair.is_visible[param] = true);
        repair.find(b, Body::ROOT);
        if repair.escaping.is_empty() {
            return;
        }
        let variables = b.region(|b| {
            for &local in &repair.escaping {
                let ty = b.body[local].ty;
                let variable = b.var(ty.as_pointer().map_or(ty, |(_, pointee)| pointee), None);
                repair.is_visible[variable.as_local().expect("a variable")] = true;
                if let Some(name) = b.body[local].name.clone() {
                    b.name(variable, name);
                }
                repair.variable[local] = Some(variable);
            }
            kiln_ir::Exit::DONE
        });
        repair.mend(b, Body::ROOT);
        let variables = std::mem::take(&mut b.body[variables].insts);
        b.body[Body::ROOT].insts.splice(0..0, variables);
    });
}

#[derive(Default)]
struct Repair {
    is_visible: SideTable<Local, bool>,
    /// The data and the variables that are used out of scope.
    escaping: Vec<Local>,
    is_escaping: SideTable<Local, bool>,
    /// What holds an escaping value, or stands for an escaping variable.
    variable: SideTable<Local, Option<Value>>,
}

impl Repair {
    fn find(&mut self, b: &Builder, region: RegionId) {
        for &id in &b.body[region].insts {
            let inst = &b.body[id];
            inst.args.iter().for_each(|&arg| self.need(b, arg));
            if inst.op().is_none() {
                inst.regions().into_iter().for_each(|inner| self.find(b, inner));
            }
            inst.results.iter().for_each(|&result| self.is_visible[result] = true);
        }
        b.body[region].exit.args().iter().for_each(|&arg| self.need(b, arg));
        self.hide(&b.body, region);
    }

    fn need(&mut self, b: &Builder, value: Value) {
        let Some(local) = value.as_local().filter(|&local| !self.is_visible[local]) else { return };
        match recipe(b, local) {
            Some((_, args)) => args.into_iter().for_each(|arg| self.need(b, arg)),
            None if std::mem::replace(&mut self.is_escaping[local], true) => {}
            None => self.escaping.push(local),
        }
    }

    fn mend(&mut self, b: &mut Builder, region: RegionId) {
        b.refill(region, |b, insts, mut exit| {
            for id in insts {
                b.span = b.body[id].span;
                b.body[id].args = b.body[id].args.clone().into_iter().map(|arg| self.reach(b, arg)).collect();
                b.body[id].regions().into_iter().for_each(|inner| self.mend(b, inner));
                let results = b.body[id].results.clone();
                if b.body[id].kind == InstKind::Op(Op::Var)
                    && let Some(moved) = self.variable[results[0]]
                {
                    let zero = b.zero(b.module.types.plain(b.pointee(moved)));
                    b.store(moved, b.body[id].args.first().copied().unwrap_or(zero));
                    continue;
                }
                b.append(id);
                for result in results {
                    self.is_visible[result] = true;
                    if let Some(variable) = self.variable[result] {
                        b.store(variable, result.into());
                    }
                }
            }
            exit.args_mut().iter_mut().for_each(|arg| *arg = self.reach(b, *arg));
            exit
        });
        self.hide(&b.body, region);
    }

    /// `value`, or something in scope that equals it.
    fn reach(&mut self, b: &mut Builder, value: Value) -> Value {
        let Some(local) = value.as_local().filter(|&local| !self.is_visible[local]) else { return value };
        match self.variable[local] {
            Some(moved) if b.body[local].ty.is_pointer() => moved,
            Some(variable) => b.load(variable),
            None => {
                let (op, args) = recipe(b, local).expect("what has no variable can be made again");
                let args: Values = args.into_iter().map(|arg| self.reach(b, arg)).collect();
                b.typed(op, b.body[local].ty, &args)
            }
        }
    }

    fn hide(&mut self, body: &Body, region: RegionId) {
        for &result in body[region].insts.iter().flat_map(|&id| &body[id].results) {
            self.is_visible[result] = false;
        }
    }
}

/// How to make a pointer or a handle again.
fn recipe(b: &Builder, local: Local) -> Option<(Op, Values)> {
    let (op, args) = b.body.def_op(local.into())?;
    (op != Op::Var && !b.module.types.is_data(b.body[local].ty)).then(|| (op, args.into()))
}
