//! The rules of a function's code that a builder does not keep by itself, in the order in which `body.rs` checks them.

use super::body::check_depth;
use super::{Needs, Verdict, Verifier};
use crate::{Body, Diagnostic, Exit, Function, Inst, RegionId, Value};

impl Verifier<'_> {
    pub(super) fn check_built_body(&mut self, function: &Function) -> Result<Needs, Diagnostic> {
        let Some(body) = &function.body else { return Ok(Needs::default()) };
        let mut checker = BuiltChecker { verifier: self, function, body, needs: Needs::default() };
        checker.check_region(Body::ROOT, 0).map(|()| checker.needs)
    }
}

struct BuiltChecker<'a, 'm> {
    verifier: &'a mut Verifier<'m>,
    function: &'a Function,
    body: &'a Body,
    needs: Needs,
}

impl BuiltChecker<'_, '_> {
    fn check_region(&mut self, id: RegionId, depth: usize) -> Verdict {
        check_depth(depth)?;
        let region = &self.body[id];
        for inst in region.insts.iter().map(|&inst| &self.body[inst]) {
            self.check_inst(inst, depth).map_err(|error| {
                let span = error.span.or(inst.span);
                error.at(span)
            })?;
        }
        if let Exit::Discard = region.exit {
            self.needs.misfits.note_discard(self.function.span);
        }
        self.check_constants(region.exit.args())
    }

    #[inline]
    fn check_inst(&mut self, inst: &Inst, depth: usize) -> Verdict {
        self.verifier.count_inst()?;
        self.check_constants(&inst.args)?;
        let (module, body) = (self.verifier.module, self.body);
        let mut results = inst.results.iter().map(|&result| body[result].ty);
        let Some(op) = inst.op() else {
            let args = inst.args.iter().map(|&arg| module.type_of(body, arg));
            args.chain(results).try_for_each(|ty| self.verifier.check_value_type(ty))?;
            return inst.regions().into_iter().try_for_each(|region| self.check_region(region, depth + 1));
        };
        results.try_for_each(|ty| self.verifier.check_operand_type(ty))?;
        self.needs.misfits.note_op(module, op, inst);
        self.needs.callees.extend(op.callee());
        Ok(())
    }

    #[inline]
    fn check_constants(&mut self, values: &[Value]) -> Verdict {
        let module = self.verifier.module;
        let mut constants = values.iter().filter_map(|value| value.as_const());
        constants.try_for_each(|id| self.verifier.check_value_type(module.constants[id].ty))
    }
}
