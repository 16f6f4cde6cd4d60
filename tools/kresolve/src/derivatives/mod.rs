//! What `[derivative(..)]`, `gradient` and `derivative` become, once every body exists.
//!
//! A function with a custom derivative becomes a wrapper ([`custom`]). The placeholders that `gradient` and `derivative`
//! call are then filled, callees first, so that each differentiates finished code.

mod custom;
mod cycles;

use kiln_diff::{Mode, differentiate_function};
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, FuncId, Function, Module, Op, SideTable};

use self::custom::{MOST_ORDERS, MissingOrders};
use self::cycles::Cycles;
use crate::resolver::Resolver;

/// The function that stands for a derivative until that can be made. It has the derivative's signature and the span
/// of its first call, and calls `primal`.
#[derive(Clone, Copy)]
pub struct Placeholder {
    pub id: FuncId,
    pub primal: FuncId,
    pub sweep: Mode,
}

impl Resolver<'_> {
    /// Adds functions that have no instance.
    pub fn expand_derivatives(&mut self) {
        let customs = self.instances.iter().filter_map(|(id, instance)| Some((id, instance.derivative?)));
        let customs: Vec<(FuncId, FuncId)> = customs.collect();
        let mut missing = MissingOrders::default();
        if self.errors == 0 && !customs.is_empty() {
            for (function, derivative) in customs {
                custom::wrap(self.b.module, function, derivative);
            }
            let cycles = Cycles::new(self.b.module);
            self.refuse_endless_derivatives(&cycles);
            missing = custom::unroll(self.b.module, &cycles);
        }
        if self.errors == 0 && !self.placeholders.is_empty() {
            self.fill_placeholders(&missing);
        }
    }

    /// Recursion through calls alone has been reported, so these cycles pass through a custom derivative.
    fn refuse_endless_derivatives(&mut self, cycles: &Cycles) {
        for Placeholder { id, primal, .. } in Vec::from_iter(self.placeholders.values().copied()) {
            if cycles.joins(id, primal) {
                let functions = &self.b.module.functions;
                let name = &functions[primal].name;
                let error = error!(E0345, functions[id].span, "the derivative of `{name}` needs itself")
                    .note(format!("`{name}` reaches a custom derivative, which leads back to this call"))
                    .help("differentiate a function that has the same body, and no `[derivative(..)]`");
                self.report(error);
            }
        }
    }

    fn fill_placeholders(&mut self, missing: &MissingOrders) {
        let mut placeholders = SideTable::<FuncId, Option<Placeholder>>::default();
        for &placeholder in self.placeholders.values() {
            placeholders[placeholder.id] = Some(placeholder);
        }
        let order = self.b.module.callees_first(self.placeholders.values().map(|it| it.id));
        for Placeholder { id, primal, sweep } in order.into_iter().filter_map(|id| placeholders[id]) {
            let module = &mut *self.b.module;
            let span = module.functions[id].span;
            match differentiate(module, primal, sweep, missing) {
                Ok(made) => {
                    let body = module.functions[made].body.clone();
                    let size = body.as_ref().map_or(0, |body| body.insts.len());
                    module.functions[id].body = body;
                    self.spend(size);
                    if self.afford(0, span).is_err() {
                        return;
                    }
                }
                Err(error) => {
                    let note = format!("the derivative of `{}` is taken here", module.functions[primal].name);
                    self.report(error.note_at(span, note));
                }
            }
        }
    }
}

/// Forward mode only calls a custom derivative, and so takes an import that stands for a missing order.
fn differentiate(
    module: &mut Module,
    primal: FuncId,
    sweep: Mode,
    missing: &MissingOrders,
) -> Result<FuncId, Diagnostic> {
    let old = module.functions.len();
    let made = kiln_ir::as_pass("differentiate", || differentiate_function(module, primal, &[0], sweep))?;
    let added = module.functions.values().skip(old).filter_map(|function| function.body.as_ref());
    let exhausted = added.flat_map(|body| body.insts.values()).find_map(|inst| match inst.op()? {
        Op::Call(callee) => missing[callee],
        _ => None,
    });
    let Some(Function { name, span, .. }) = exhausted.map(|id| &module.functions[id]) else {
        return Ok(made);
    };
    Err(error!(E0263, *span, "`{name}` has only {MOST_ORDERS} orders of derivatives")
        .note("its custom derivative leads back to it"))
}
