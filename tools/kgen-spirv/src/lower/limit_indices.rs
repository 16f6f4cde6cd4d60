//! `--robust-buffers`: keeps the offset of an element of a run-time array from wrapping around.
//!
//! A device tests the offset, which it works out in 32 bits. So without this, `words[1 << 30]` is `words[0]`.
//!
//! ```text
//! words[i]   becomes   words[min(i, 0x3ffffffe)]
//! ```

use kiln_ir::{Length, Module, Op, Rewrite, Space, Type, TypeKind};
use kiln_passes::analysis::AccessPath;
use kiln_passes::analysis::Ranges;

pub fn limit_indices(module: &mut Module) {
    for func in module.functions.ids() {
        let Some(body) = &module.functions[func].body else { continue };
        let ranges = Ranges::new(module, func, body);
        module.rewrite(func, |b, id| {
            let (Some(Op::Index), &[array, index]) = (b.body[id].op(), &b.body[id].args[..]) else {
                return Rewrite::Keep;
            };
            let Some((space, pointee)) = b.type_of(array).as_pointer() else { return Rewrite::Keep };
            let TypeKind::Array { length: Length::Runtime, stride, .. } = b.module.types.kind(pointee) else {
                return Rewrite::Keep;
            };
            if !space.is_buffer()
                || space == Space::Addressed
                || b.module.types.contents(pointee).buffer_array
                || ranges.is_in_bounds(id)
            {
                return Rewrite::Keep;
            }
            let (start, _) = AccessPath::new(b.module, &b.body, array).byte_offset(b.module);
            let last = ((u64::from(u32::MAX) - start) / u64::from(stride.max(1))).saturating_sub(1);
            if !ranges.of_operand(b.module, &b.body, id, 1).is_within(0, last.into()) {
                let operands = [b.bitcast(index, Type::U32), b.bits(Type::U32, last)];
                b.body[id].args[1] = b.op(Op::Min, &operands);
            }
            Rewrite::Keep
        });
    }
}
