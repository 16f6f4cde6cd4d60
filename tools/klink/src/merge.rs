//! Copies modules into one. Equal resources become one, and so do overrides and pipes of one name;
//! functions, and private and workgroup variables, all stay apart.
//!
//! Overrides of two names keep the id that they share, so a host that sets it, stage by stage, reaches each
//! as it did before linking.

use kiln_ir::codes::*;
use kiln_ir::{
    Binding, Diagnostic, FuncId, Global, GlobalId, Id, Module, Name, Override, OverrideId, OverrideKind,
    Pipe, PipeId, Space, Transfer, Type, Value,
};
use rustc_hash::FxHashMap;

pub(crate) fn merge(modules: &[Module], diagnostics: &mut Vec<Diagnostic>) -> Module {
    let (mut linked, mut shared) = (Module::default(), Shared::default());
    for module in modules {
        let first_function = linked.functions.len();
        shared.earlier_overrides = linked.overrides.len();
        let mut transfer = Transfer::new(module, &mut linked);
        for id in module.overrides.ids() {
            let copy = transfer.copy_override(id);
            transfer.overrides[id] =
                Some(Value::Override(shared.add_override(transfer.target, copy, diagnostics)));
        }
        for id in module.globals.ids() {
            let copy = transfer.copy_global(id);
            transfer.globals[id] = Some(shared.add_global(transfer.target, copy));
        }
        for id in module.pipes.ids() {
            let copy = transfer.copy_pipe(id);
            transfer.pipes[id] = Some(shared.add_pipe(transfer.target, copy, diagnostics));
        }
        for id in module.functions.ids() {
            transfer.functions[id] = Some(FuncId::from_index(first_function + id.index()));
        }
        for id in module.functions.ids() {
            let copy = transfer.copy_function(id);
            transfer.target.functions.push(copy);
        }
    }
    linked
}

/// What the host sees, and so what later modules may declare again.
#[derive(Default)]
struct Shared {
    overrides: FxHashMap<Name, OverrideId>,
    /// How many overrides the earlier modules have; those of one module never merge.
    earlier_overrides: usize,
    resources: FxHashMap<(Name, Space, Type, Option<Binding>), GlobalId>,
    pipes: FxHashMap<Name, PipeId>,
}

impl Shared {
    fn add_override(
        &mut self,
        linked: &mut Module,
        item: Override,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> OverrideId {
        if !matches!(item.kind, OverrideKind::Settable { .. }) {
            return linked.overrides.push(item);
        }
        let is_earlier = |id: &&OverrideId| id.index() < self.earlier_overrides;
        if let Some(&id) = self.overrides.get(&item.name).filter(is_earlier) {
            let first = &linked.overrides[id];
            if (first.ty, &first.kind) != (item.ty, &item.kind) {
                let message = format!(
                    "the override `{}` has another type, id or default in an earlier module",
                    item.name
                );
                diagnostics.push(
                    Diagnostic::error(E0630, message).at(item.span).note_at(first.span, "this is the first"),
                );
            }
            return id;
        }
        let name = item.name.clone();
        let id = linked.overrides.push(item);
        self.overrides.entry(name).or_insert(id);
        id
    }

    fn add_global(&mut self, linked: &mut Module, global: Global) -> GlobalId {
        if !global.is_resource() {
            return linked.globals.push(global);
        }
        let (key, qualifiers) =
            ((global.name.clone(), global.space, global.ty, global.binding), global.qualifiers);
        let id = *self.resources.entry(key).or_insert_with(|| linked.globals.push(global));
        linked.globals[id].qualifiers = linked.globals[id].qualifiers.join(qualifiers);
        id
    }

    fn add_pipe(&mut self, linked: &mut Module, pipe: Pipe, diagnostics: &mut Vec<Diagnostic>) -> PipeId {
        let id = *self.pipes.entry(pipe.name.clone()).or_insert_with(|| linked.pipes.push(pipe.clone()));
        let first = &linked.pipes[id];
        let [here, there] = [&pipe, first].map(|pipe| linked.types.display(pipe.element));
        let difference = match (first.element == pipe.element, first.properties == pipe.properties) {
            (true, true) => return id,
            (true, false) => "has other properties".into(),
            _ if here == there => format!("carries a different `{here}`"),
            _ => format!("carries `{here}`, but `{there}`"),
        };
        let message = format!("the pipe `{}` {difference} in an earlier module", pipe.name);
        diagnostics
            .push(Diagnostic::error(E0631, message).at(pipe.span).note_at(first.span, "this is the first"));
        id
    }
}
