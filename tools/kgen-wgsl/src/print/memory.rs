//! What a declaration must say about memory that the IR's types leave unsaid.

use kiln_ir::{Body, GlobalId, Module, Op, Type, TypeKind, Types, Value};
use rustc_hash::FxHashSet;

/// The globals and members whose innermost elements are atomic. A lowering has given them types of their own.
#[derive(Default)]
pub struct Atomics {
    globals: FxHashSet<GlobalId>,
    members: FxHashSet<(Type, u32)>,
}

impl Atomics {
    pub fn new(module: &Module) -> Atomics {
        let mut atomics = Atomics::default();
        for (_, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |_, inst| {
                let Some(Op::Atomic(..)) = inst.op() else { return };
                let mut pointer = inst.args[0];
                while let Some((Op::Index, &[array, _])) = body.def_op(pointer) {
                    pointer = array;
                }
                if let Some((Op::Member(index), &[base])) = body.def_op(pointer) {
                    atomics
                        .members
                        .extend(module.type_of(body, base).as_pointer().map(|(_, ty)| (ty, index)));
                } else if let Value::Global(id) = pointer {
                    atomics.globals.insert(id);
                }
            });
        }
        atomics
    }

    pub fn has_global(&self, id: GlobalId) -> bool {
        self.globals.contains(&id)
    }

    pub fn has_member(&self, ty: Type, index: u32) -> bool {
        self.members.contains(&(ty, index))
    }
}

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
            layouts.visit(&module.types, global.ty);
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
