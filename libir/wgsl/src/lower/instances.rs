//! A function that is given a [view](super::views) is lowered once for each way in which its callers choose buffers.

use std::rc::Rc;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, FuncId, Span, limits};
use rustc_hash::FxHashMap;

use super::views::{VIEW, Viewed};
use super::{Code, Signature};
use crate::errors::Result;
use crate::program::DeclId;
use crate::syntax::ItemKind;

/// For each parameter, the buffer that it is a view of, if it is one.
pub(super) type Choice = Vec<Option<Viewed>>;

#[derive(Default)]
pub(super) struct Instances {
    made: FxHashMap<(DeclId, Choice), FuncId>,
    /// Those without a body yet. A queue, since calls may nest to any depth.
    pending: Vec<(FuncId, Rc<Signature>, Choice)>,
    insts: usize,
}

impl Code<'_> {
    /// The function to call. Its body is lowered later.
    pub(super) fn instance(
        &mut self,
        signature: &Rc<Signature>,
        choice: Choice,
        span: Span,
    ) -> Result<FuncId> {
        let key = (signature.decl, choice);
        if let Some(&known) = self.tables.instances.made.get(&key) {
            return Ok(known);
        }
        if self.tables.instances.insts > limits::INSTS {
            let message = format!(
                "with a copy for each buffer, the program is past the limit of {} instructions",
                limits::INSTS
            );
            return Err(Diagnostic::error(E0904, message).at(span).into());
        }
        let original = &self.b.module.functions[signature.func];
        let params: Vec<_> =
            original.params.iter().zip(&key.1).map(|(&ty, view)| view.map_or(ty, |_| VIEW)).collect();
        let header = kiln_ir::Function::new(original.name.clone(), &params, original.result);
        let func = self.b.module.functions.push(kiln_ir::Function { span: original.span, ..header });
        self.tables.instances.pending.push((func, signature.clone(), key.1.clone()));
        self.tables.instances.made.insert(key, func);
        Ok(func)
    }

    pub(super) fn lower_instances(&mut self) {
        while let Some((func, signature, choice)) = self.tables.instances.pending.pop()
            && self.messages.errors == 0
        {
            let ItemKind::Function(function) = &self.program.item(signature.decl).kind else {
                unreachable!("it is called")
            };
            let warnings = self.messages.all.len();
            self.enter(signature.decl);
            self.plain_body(func, function, &signature, &choice);
            self.tables.instances.insts +=
                1 + self.b.module.functions[func].body.as_ref().map_or(0, |body| body.insts.len());
            if self.messages.errors == 0 {
                // The first version has given them.
                self.messages.all.truncate(warnings);
            }
        }
    }
}
