//! What an entry point names, itself or through the functions that it calls.

use kiln_ir::codes::*;
use kiln_ir::{Access, FuncId, GlobalId, Space, Stage, TextureClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Code, Entity, Reference};
use crate::errors::Result;
use crate::program::DeclId;
use crate::types::Ty;

impl Code<'_> {
    /// Checks all that the entry point names, even in code that never runs, and lists the resources among that:
    /// WebGPU's automatic layout has them all.
    pub(super) fn check_static_uses(&mut self, func: FuncId) -> Result<()> {
        let stage = self.b.module.functions[func].entry.as_ref().expect("an entry point").stage;
        let (name, header) = (self.program.name(self.decl), self.program.span(self.decl));
        let reached = |error: kiln_ir::Diagnostic| {
            error.note_at(header, format!("the entry point `{name}` reaches it"))
        };
        let (mut pending, mut seen) = (vec![(self.decl, header)], FxHashSet::<DeclId>::default());
        let (mut resources, mut holders) = (Vec::<GlobalId>::new(), FxHashMap::default());
        while let Some((decl, span)) = pending.pop() {
            if let Some((what, span)) = self.tables.misfits[decl][stage as usize] {
                return Err(reached(error!(INVALID, span, "a {} stage has no `{what}`", stage.name())).into());
            }
            let Some(Entity::Variable(variable)) = self.tables.decls[decl] else {
                pending.extend(self.program.decls[decl].uses.iter().filter(|&&(used, _)| seen.insert(used)));
                continue;
            };
            if variable.space == Space::Workgroup && stage != Stage::Compute {
                return Err(reached(error!(
                    INVALID,
                    span,
                    "a {} stage has no workgroup memory",
                    stage.name()
                ))
                .into());
            }
            if stage == Stage::Vertex && is_written_resource(variable) {
                strictly!(self.messages, span, "a vertex stage has no writable buffer or texture");
            }
            let id = variable.pointer.as_global().expect("a variable of module scope");
            let global = &self.b.module.globals[id];
            if !global.is_resource() {
                continue;
            }
            resources.push(id);
            if let Some(other) = holders.insert(global.binding, id) {
                let [first, second] = [other.min(id), other.max(id)].map(|id| &self.b.module.globals[id]);
                let clash = global.binding.map_or("are both `immediate`".into(), |at| {
                    format!("share group {}, binding {}", at.set, at.binding)
                });
                let error = kiln_ir::Diagnostic::error(
                    E0533,
                    format!("`{}` and `{}` {clash}", first.name, second.name),
                );
                return Err(error
                    .at(second.span)
                    .note_at(first.span, format!("this is `{}`", first.name))
                    .note(format!("entry point `{name}` uses both"))
                    .into());
            }
        }
        resources.sort();
        self.b.module.functions[func].entry.as_mut().expect("an entry point").static_uses = resources;
        Ok(())
    }
}

fn is_written_resource(variable: Reference) -> bool {
    match variable.ty {
        Ty::Texture(texture) => {
            matches!(texture.class, TextureClass::Storage(_, access, _) if access != Access::Read)
        }
        _ => variable.space == Space::Storage(Access::ReadWrite),
    }
}
