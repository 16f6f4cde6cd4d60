//! The attributes that put each member of a buffer's struct where the IR has it.

use kiln_ir::{Module, Type, TypeKind, Types};
use rustc_hash::FxHashSet;

/// The structs whose offsets the host sees.
#[derive(Default)]
pub struct Layouts {
    /// Those inside another type, whose size matters too.
    nested: FxHashSet<Type>,
    /// The alignment that WGSL gives each of these types.
    aligns: rustc_hash::FxHashMap<Type, u32>,
}

impl Layouts {
    pub fn new(module: &Module) -> Layouts {
        let mut layouts = Layouts::default();
        for global in module.globals.values().filter(|global| global.space.is_buffer()) {
            layouts.visit(&module.types, module.types.one_buffer(global.ty));
        }
        layouts
    }

    /// The `@size` that puts what follows this member where it belongs, if it would not land there anyway.
    pub fn explicit_size(&self, types: &Types, ty: Type, index: usize) -> Option<u32> {
        let definition = types.as_struct(ty).filter(|_| self.aligns.contains_key(&ty))?;
        let member = &definition.members[index];
        let (next, align) = match definition.members.get(index + 1) {
            Some(next) => (next.offset, self.aligns[&next.ty]),
            None if self.nested.contains(&ty) => (definition.size, self.aligns[&ty]),
            None => return None,
        };
        let end = member.offset + types.size(member.ty) as u32;
        (end.next_multiple_of(align) != next).then(|| next - member.offset)
    }

    fn visit(&mut self, types: &Types, ty: Type) -> u32 {
        if let Some(&align) = self.aligns.get(&ty) {
            return align;
        }
        let mut inner = |part: Type| {
            self.nested.insert(part);
            self.visit(types, part)
        };
        let align = match types.kind(ty) {
            TypeKind::Array { element, .. } => inner(element),
            TypeKind::Struct(id) => {
                types[id].members.iter().map(|member| inner(member.ty)).max().unwrap_or(4)
            }
            _ => types.align(ty, kiln_ir::Layout::Std430),
        };
        self.aligns.insert(ty, align);
        align
    }
}
