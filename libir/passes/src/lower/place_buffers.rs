//! Fits a module to the memory that a host has for it, where that breaks the host's usual promises.
//!
//! A buffer that starts late becomes a member at that offset, so every later pass knows its true alignment:
//!
//! ```text
//! x: dyn_array[f32], 4 bytes past a multiple of 16   becomes   x: struct { [offset(4)] view: dyn_array[f32] }
//! ```
//!
//! Needs: no overrides. Keeps: the ids of globals.

use kiln_ir::{
    Access, Diagnostic, Global, GlobalId, Length, Member, Module, Op, Rewrite, Role, Scalar, SideTable,
    Space, Struct, Type, TypeKind, Value,
};

use super::{specialize_pointer_parameters, update_pointers};

/// Where a buffer's data is, in the memory that the host binds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BufferPlace {
    /// The bytes before it: a multiple of each of its scalars.
    pub offset: u32,
    /// The elements of its run-time array, if the memory goes on after them. Not zero.
    pub length: Option<u32>,
    pub overlap: Overlap,
}

/// What a storage buffer shares with others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    #[default]
    None,
    /// Any of its bytes, though it is bound by itself.
    Aliased,
    /// The binding of this buffer, and so all its memory.
    ViewOf(GlobalId),
}

/// The views of a binding go where the one among `places` goes.
pub fn place_buffers(module: &mut Module, places: &[(GlobalId, BufferPlace)]) -> Result<(), Diagnostic> {
    specialize_pointer_parameters(module, |space, _| !space.is_buffer())?;
    let with_views = |&(id, place): &(GlobalId, BufferPlace)| {
        let binding = match place.overlap {
            Overlap::ViewOf(home) => module.globals[home].binding,
            _ => module.globals[id].binding,
        };
        let bytes = place.length.map(|length| size_with(module, module.globals[id].ty, length));
        let others = module.views_with(id).filter(move |&view| view != id);
        others.chain([id]).map(move |view| (view, place, binding, bytes))
    };
    let placed: Vec<_> = places.iter().flat_map(with_views).collect();

    let mut members = SideTable::default();
    for (id, BufferPlace { offset, overlap, .. }, binding, bytes) in placed {
        let mut ty = module.globals[id].ty;
        if let Some(bytes) = bytes {
            ty = with_fixed_length(module, ty, bytes);
        }
        match module.types.as_struct(ty) {
            _ if offset == 0 => {}
            // Such a struct cannot be a member, and nothing loads it whole.
            Some(block) if module.types.contents(ty).runtime_array => {
                let mut block = block.clone();
                block.members.iter_mut().for_each(|member| member.offset += offset);
                block.size += offset;
                block.align = widest_scalar(module, ty);
                ty = module.types.intern_struct(block);
            }
            _ => {
                ty = block_of(module, "View", vec![Member { offset, ..Member::new("view", ty) }]);
                members[id] = Some((id, 0));
            }
        }
        let global = &mut module.globals[id];
        (global.ty, global.binding) = (ty, binding);
        if overlap != Overlap::None {
            global.qualifiers.aliased = true;
            global.qualifiers.view |= overlap != Overlap::Aliased;
            global.qualifiers.read_only |= global.space == Space::Storage(Access::Read);
            global.space = Space::Storage(Access::ReadWrite);
        }
    }
    redirect(module, &members);
    Ok(())
}

/// Joins uniform buffers, and any push constants, to one block of push constants, which takes the place of the first.
/// Gives the offset of each there. The others stay, unused.
pub fn pass_by_value(module: &mut Module, buffers: &[GlobalId]) -> Result<Vec<u32>, Diagnostic> {
    specialize_pointer_parameters(module, |space, _| !space.is_buffer())?;
    let (mut end, mut parts, mut members) = (0u32, Vec::new(), SideTable::default());
    for (&id, index) in buffers.iter().zip(0..) {
        let Global { ref name, ty, .. } = module.globals[id];
        let offset = end.next_multiple_of(16);
        end = offset + module.types.size(ty) as u32;
        parts.push(Member { offset, ..Member::new(name.clone(), ty) });
        members[id] = Some((buffers[0], index));
    }
    let offsets = parts.iter().map(|part| part.offset).collect();
    let ty = block_of(module, "Values", parts);
    let first = &mut module.globals[buffers[0]];
    *first =
        Global { role: Role::Parameters, span: first.span, ..Global::new("values", Space::PushConstant, ty) };
    redirect(module, &members);
    Ok(offsets)
}

/// The bytes in a `ty` whose run-time array has `length` elements.
fn size_with(module: &Module, ty: Type, length: u32) -> u64 {
    let (offset, array) = module.types.runtime_array(ty).expect("only such an array takes a length");
    let (_, stride) = module.types.element(array).expect("an array");
    u64::from(offset) + u64::from(length) * u64::from(stride)
}

/// `ty`, with as many elements in its run-time array as fit in `bytes`.
fn with_fixed_length(module: &mut Module, ty: Type, bytes: u64) -> Type {
    let Some((offset, array)) = module.types.runtime_array(ty) else { return ty };
    let (element, stride) = module.types.element(array).expect("an array");
    let length = (bytes.saturating_sub(offset.into()) / u64::from(stride)) as u32;
    let array = module.types.intern(TypeKind::Array { element, length: Length::Fixed(length), stride });
    let Some(mut block) = module.types.as_struct(ty).cloned() else { return array };
    block.members.last_mut().expect("it has the array").ty = array;
    block.size = offset.saturating_add(length.saturating_mul(stride));
    module.types.intern_struct(block)
}

fn block_of(module: &mut Module, name: &str, members: Vec<Member>) -> Type {
    let last = members.last().expect("a member");
    let size = last.offset.saturating_add(module.types.size(last.ty).try_into().unwrap_or(u32::MAX));
    let align = members.iter().map(|member| widest_scalar(module, member.ty)).fold(1, u32::max);
    module.types.intern_struct(Struct { name: name.into(), members, size, align, tag: None })
}

fn widest_scalar(module: &Module, ty: Type) -> u32 {
    module.types.contents(ty).scalars().map(Scalar::bytes).fold(1, u32::max)
}

/// Puts a member of a block in the place of each global that `members` maps.
fn redirect(module: &mut Module, members: &SideTable<GlobalId, Option<(GlobalId, u32)>>) {
    for func in module.functions.ids() {
        if let Some(entry) = &mut module.functions[func].entry {
            entry.static_uses.retain(|&id| members[id].is_none());
        }
        module.rewrite(func, |b, inst| {
            for position in 0..b.body[inst].args.len() {
                if let Some((block, member)) =
                    b.body[inst].args[position].as_global().and_then(|id| members[id])
                {
                    b.body[inst].args[position] = b.op(Op::Member(member), &[Value::Global(block)]);
                }
            }
            Rewrite::Keep
        });
    }
    update_pointers(module);
}
