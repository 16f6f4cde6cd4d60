//! Functions that no declaration spells out: those that ops on cooperative matrices apply to elements, and derivatives.

use std::rc::Rc;

use kiln_ir::{Exit, FuncId, Function, Span};

use super::Instance;
use crate::declare::Signature;
use crate::resolver::{Res, Resolver};
use crate::term::{Typed, not_constant};
use crate::types::Ty;

impl Resolver<'_> {
    /// Makes a function for the one at hand to use. `fill` is given the parameters, and gives the result. It
    /// must use no other local values.
    pub fn make_function(
        &mut self,
        name: &str,
        params: &[Ty],
        span: Span,
        fill: impl FnOnce(&mut Self, Vec<Typed>) -> Res<Typed>,
    ) -> Res<FuncId> {
        let caller = self.frame.function.ok_or_else(|| not_constant(span))?;
        let types: Vec<_> = params.iter().map(|&ty| self.ir(ty)).collect();
        let span = self.locate(span);
        let id = self.b.module.functions.push(Function { span, ..Function::new(name, &types, None) });
        let Instance { decl, depth, .. } = self.instances[caller];
        self.instances.push(Instance {
            decl,
            generics: Vec::new(),
            signature: Rc::new(Signature { params: Vec::new(), result: None }),
            origin: Some((caller, span)),
            depth,
            calls: Vec::new(),
            derivative: None,
            misfits: Default::default(),
        });
        self.instances[caller].calls.push((id, span));

        let outer = std::mem::take(&mut self.b.body);
        (self.b.func, self.frame.function, self.b.span) = (id, Some(id), span);
        let region = self.b.begin_region(&types);
        let values = region.values().into_iter().zip(params);
        let result = fill(self, values.map(|(value, &ty)| Typed::at_run_time(value, ty)).collect());
        let returned = result.as_ref().ok().map(|result| result.value);
        self.b.module.functions[id].result = returned.map(|value| self.b.type_of(value));
        self.finish_body(id, region, Exit::Return(returned));
        (self.b.func, self.frame.function, self.b.body) = (caller, Some(caller), outer);
        result.map(|_| id)
    }
}
