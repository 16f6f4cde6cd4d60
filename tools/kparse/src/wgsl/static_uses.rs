//! The resources that an entry point names, even in code that never runs. WebGPU's automatic layout has them all.

use std::collections::BTreeSet;

use kiln_ir::{GlobalId, Module};
use naga::{Block, Expression, Function, Handle, Statement};

use super::Reader;

impl Reader<'_> {
    /// The resources that `entry` or its callees name, in the module's order.
    pub(super) fn static_uses(&self, module: &Module, entry: &Function) -> Vec<GlobalId> {
        let (mut used, mut reached) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = vec![entry];
        while let Some(function) = pending.pop() {
            for (_, expression) in function.expressions.iter() {
                if let Expression::GlobalVariable(variable) = expression {
                    used.insert(self.globals[variable.index()]);
                }
            }
            let unseen = callees(&function.body).into_iter().filter(|&callee| reached.insert(callee));
            pending.extend(unseen.map(|callee| &self.naga.functions[callee]));
        }
        used.into_iter().filter(|&id| module.globals[id].is_resource()).collect()
    }
}

fn callees(body: &Block) -> Vec<Handle<Function>> {
    let (mut callees, mut pending) = (Vec::new(), vec![body]);
    while let Some(block) = pending.pop() {
        for statement in block {
            match statement {
                Statement::Call { function, .. } => callees.push(*function),
                Statement::Block(inner) => pending.push(inner),
                Statement::If { accept, reject, .. } => pending.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => pending.extend([body, continuing]),
                Statement::Switch { cases, .. } => pending.extend(cases.iter().map(|case| &case.body)),
                _ => {}
            }
        }
    }
    callees
}
