//! Declares a uniform buffer that obeys std430 but not std140 as plain words, and reads it by byte offset.
//!
//! WGSL allows such a buffer, as with a `mat2x2f` member, and Vulkan only with a device feature. The same serves
//! one that [packs into a matrix](packs_into_a_matrix).

use kiln_ir::{
    Builder, Global, GlobalId, Layout, Length, Member, Module, Op, Rewrite, Scalar, SideTable, Space, Symbol,
    Type, Value,
};
use kiln_passes::analysis::{AccessPath, Selector};
use kiln_passes::lower::load_from_rows;

use super::layout::{obeys, packs_into_a_matrix};

const ROW: Type = Type::vector(Scalar::U32, 4);

pub fn flatten_uniforms(module: &mut Module) {
    let mut words = SideTable::<GlobalId, Option<GlobalId>>::default();
    let declared = module.globals.len();
    for id in module.globals.ids() {
        let (Global { space, ty, .. }, types) = (&module.globals[id], &module.types);
        // No fixed number of words holds an array whose length the host may raise.
        if types.contents(*ty).override_array {
            continue;
        }
        let (whole, block) = (*ty, types.one_buffer(*ty));
        let needs_feature = !obeys(types, block, Layout::Std140) && obeys(types, block, Layout::Std430);
        if *space == Space::Uniform && (needs_feature || packs_into_a_matrix(types, block)) {
            let rows = types.size(block).div_ceil(16).max(1) as u32;
            let mut ty = module.types.array(ROW, Length::Fixed(rows));
            if whole != block {
                let length = module.types.part_count(whole).map_or(Length::Runtime, Length::Fixed);
                let block = module.types.lay_out_struct(
                    "Buffer".into(),
                    vec![Member::new("value", ty)],
                    Layout::Std140,
                    None,
                );
                ty = module.types.buffer_array(block, length);
            }
            words[id] = Some(module.globals.push(Global { ty, ..module.globals[id].clone() }));
        }
    }
    if module.globals.len() == declared {
        return;
    }
    module.rewrite_ops(|b, op, args, _| {
        let (Op::Load | Op::Member(_) | Op::Index, &[pointer, ..]) = (op, args) else { return Rewrite::Keep };
        let Value::Global(root) = b.body.root(pointer) else { return Rewrite::Keep };
        match words[root] {
            Some(words) if op == Op::Load => Rewrite::Replace(load(b, words, pointer)),
            Some(_) => Rewrite::Remove,
            None => Rewrite::Keep,
        }
    });
    module.retain(|symbol| !matches!(symbol, Symbol::Global(id) if words[id].is_some()));
}

fn load(b: &mut Builder, words: GlobalId, pointer: Value) -> Value {
    let (mut path, mut words) = (AccessPath::new(b.module, &b.body, pointer), Value::from(words));
    if b.module.buffer_array_of(&b.body, pointer).is_some()
        && let Selector::Index(index) = path.steps.remove(0).selector
    {
        let buffer = b.index(words, index);
        words = b.op(Op::Member(0), &[buffer]);
    }
    let (bytes, scaled) = path.byte_offset(b.module);
    let mut offset = b.bits(Type::U32, bytes);
    for (index, stride) in scaled {
        let index = b.bitcast(index, Type::U32);
        let bytes = b.with_number(Op::Mul, index, stride.into());
        offset = b.op(Op::Add, &[offset, bytes]);
    }
    read(b, words, offset, b.pointee(pointer))
}

fn read(b: &mut Builder, words: Value, offset: Value, ty: Type) -> Value {
    if let (Some((part, stride)), Some(count)) = (b.module.types.element(ty), b.module.types.part_count(ty)) {
        let read_part = |index| {
            let offset = match b.module.as_bits(offset) {
                Some(start) => b.bits(Type::U32, start + u64::from(index * stride)),
                None => b.with_number(Op::Add, offset, f64::from(index * stride)),
            };
            read(b, words, offset, part)
        };
        let parts: Vec<Value> = (0..count).map(read_part).collect();
        return b.construct(b.module.types.plain(ty), &parts);
    }
    load_from_rows(b, words, offset, ty)
}
