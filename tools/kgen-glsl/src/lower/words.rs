//! Holds as words the buffers whose types GLSL cannot declare.

use kiln_ir::{Diagnostic, Global, GlobalId, Module, Space, Type};
use kiln_text::lower::words::{self, Group, may_end_within_a_word};

use crate::declarations::{Binding, Declarations, SlotClass};

/// Each view stays a block of its own, and the host binds one buffer to all.
pub fn hold_as_words(module: &mut Module, declarations: &mut Declarations) -> Result<(), Diagnostic> {
    let needs_words = words::needs_words(module);
    let resources: Vec<GlobalId> =
        module.globals.ids().filter(|&id| module.globals[id].is_resource()).collect();
    let mut groups = Vec::new();
    for (resource, id) in resources.into_iter().enumerate().filter(|&(_, id)| needs_words[id]) {
        let padding = may_end_within_a_word(&module.types, module.globals[id].ty).then(|| {
            let name = format!("{}_padding", module.globals[id].name);
            let uniform = module.globals.push(Global::new(name, Space::Private, Type::U32));
            declarations[uniform].slot =
                Some(Binding { class: SlotClass::Padding, index: 0, resource, sampler: None });
            uniform.into()
        });
        groups.push(Group { globals: vec![id], padding });
    }
    words::hold_as_words(module, &groups)
}
