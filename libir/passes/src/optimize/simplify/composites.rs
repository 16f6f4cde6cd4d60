//! Sees through the ops that build and take apart vectors, matrices, arrays and structs.

use kiln_ir::{Builder, Op, Space, Swizzle, Type, TypeKind, Value, Values};
use smallvec::SmallVec;

use super::Simplifier;
use crate::analysis::constant_part;

/// The most parts that an `Insert` copies to become a `Construct`, and the most `Insert`s looked through.
const PARTS: u32 = 16;

impl Simplifier<'_> {
    pub(super) fn composites(&mut self, b: &mut Builder, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::Extract(index), &[whole]) => self.extract(b, ty, whole, index),
            (Op::ExtractDynamic, &[whole, index]) => match constant_part(b.module, &b.body, whole, index) {
                Some(index) => Some(self.emit(b, Op::Extract(index), ty, &[whole])),
                None => self.load_part(b, ty, whole, Op::Index, Some(index)),
            },
            (Op::Insert(index), &[whole, part]) => self.insert(b, ty, whole, index, part),
            (Op::Swizzle(swizzle), &[whole]) => self.swizzle(b, ty, whole, swizzle.lanes()),
            (Op::Construct, parts) => self.construct(b, ty, parts),
            (Op::ArrayLength, &[array]) => {
                b.module.types.part_count(b.pointee(array)).map(|count| b.u32(count))
            }
            _ => None,
        }
    }

    fn extract(&mut self, b: &mut Builder, ty: Type, whole: Value, index: u32) -> Option<Value> {
        let mut source = whole;
        for _ in 0..PARTS {
            match b.body.def_op(source) {
                Some((Op::Insert(at), &[_, part])) if at == index => return Some(part),
                Some((Op::Insert(_), &[earlier, _])) => source = earlier,
                _ => break,
            }
        }
        match b.body.def_op(source) {
            Some((Op::Construct, parts)) => Some(parts[index as usize]),
            Some((Op::Splat, &[lane])) => Some(lane),
            Some((Op::Swizzle(swizzle), &[vector])) => {
                Some(self.emit(b, Op::Extract(swizzle.lanes()[index as usize].into()), ty, &[vector]))
            }
            Some((Op::Insert(_), _)) => None,
            _ if source != whole => Some(self.emit(b, Op::Extract(index), ty, &[source])),
            Some((Op::Load, _)) if b.module.types.as_struct(b.type_of(whole)).is_some() => {
                self.load_part(b, ty, whole, Op::Member(index), None)
            }
            Some((Op::Load, _)) if !b.type_of(whole).is_builtin() => {
                let index = b.u32(index);
                self.load_part(b, ty, whole, Op::Index, Some(index))
            }
            _ => None,
        }
    }

    /// Loads one part in place of a whole array or struct, from memory that never changes.
    fn load_part(
        &mut self,
        b: &mut Builder,
        ty: Type,
        whole: Value,
        step: Op,
        index: Option<Value>,
    ) -> Option<Value> {
        let (Op::Load, &[pointer]) = b.body.def_op(whole)? else { return None };
        let (space, stored) = b.type_of(pointer).as_pointer()?;
        if space.is_writable() || space == Space::Handle {
            return None;
        }
        let part = match (step, b.module.types.kind(stored)) {
            (Op::Member(member), _) => b.module.types.part(stored, member)?.0,
            (_, TypeKind::Array { element, .. }) => element,
            _ => return None,
        };
        let args: Values = [pointer].into_iter().chain(index).collect();
        let pointer = self.emit(b, step, part.pointer(space), &args);
        Some(self.emit(b, Op::Load, ty, &[pointer]))
    }

    fn insert(&mut self, b: &mut Builder, ty: Type, whole: Value, index: u32, part: Value) -> Option<Value> {
        if matches!(b.body.def_op(part), Some((Op::Extract(at), &[from])) if (at, from) == (index, whole)) {
            return Some(whole);
        }
        let count = b.module.types.part_count(ty).filter(|&count| count <= PARTS)?;
        let is_at_hand = whole.as_const().is_some()
            || matches!(b.body.def_op(whole), Some((Op::Construct | Op::Splat, _)));
        if !(is_at_hand || ty.is_vector()) {
            return None;
        }
        let mut parts = Values::new();
        for at in 0..count {
            let part_type = b.module.types.plain(b.module.types.part(ty, at)?.0);
            parts.push(if at == index { part } else { self.emit(b, Op::Extract(at), part_type, &[whole]) });
        }
        Some(self.emit(b, Op::Construct, ty, &parts))
    }

    fn swizzle(&mut self, b: &mut Builder, ty: Type, whole: Value, lanes: &[u8]) -> Option<Value> {
        if b.type_of(whole) == ty && lanes.iter().copied().eq(0..ty.lanes()) {
            return Some(whole);
        }
        let picked = lanes.iter().map(|&lane| usize::from(lane));
        Some(match b.body.def_op(whole)? {
            (Op::Splat, &[lane]) => self.emit(b, Op::Splat, ty, &[lane]),
            (Op::Construct, parts) => {
                let parts: SmallVec<[Value; 4]> = picked.map(|lane| parts[lane]).collect();
                self.emit(b, Op::Construct, ty, &parts)
            }
            (Op::Swizzle(inner), &[vector]) => {
                let lanes: SmallVec<[u8; 4]> = picked.map(|lane| inner.lanes()[lane]).collect();
                self.emit(b, Op::Swizzle(Swizzle::new(&lanes)), ty, &[vector])
            }
            _ => return None,
        })
    }

    fn construct(&mut self, b: &mut Builder, ty: Type, parts: &[Value]) -> Option<Value> {
        let &first = parts.first()?;
        if ty.is_vector() && parts.iter().all(|&part| part == first) {
            return Some(self.emit(b, Op::Splat, ty, &[first]));
        }
        let (Op::Extract(_), &[whole]) = b.body.def_op(first)? else { return None };
        let position = |&part: &Value| match b.body.def_op(part)? {
            (Op::Extract(index), &[from]) if from == whole => Some(index),
            _ => None,
        };
        let positions: SmallVec<[u32; 4]> = parts.iter().map(position).collect::<Option<_>>()?;
        if ty.is_vector() && b.type_of(whole).is_vector() {
            let lanes: SmallVec<[u8; 4]> = positions.iter().map(|&lane| lane as u8).collect();
            return Some(self.emit(b, Op::Swizzle(Swizzle::new(&lanes)), ty, &[whole]));
        }
        (b.type_of(whole) == ty && positions.into_iter().eq(0..parts.len() as u32)).then_some(whole)
    }
}
