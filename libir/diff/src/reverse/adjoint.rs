//! A gradient while it is being summed. Parts that nothing has added to cost no code.

use std::collections::BTreeMap;

use kiln_ir::{Builder, Op, Type, Value};
use smallvec::SmallVec;

use crate::accumulate::{Sharing, add_to};
use crate::tangent;

/// The sum of `wholes`, and of each of `parts` in its place.
#[derive(Clone, Default)]
pub(super) struct Adjoint {
    /// At most one, but for an array or a struct.
    wholes: SmallVec<[Value; 1]>,
    parts: BTreeMap<u32, Adjoint>,
}

impl From<Value> for Adjoint {
    fn from(whole: Value) -> Adjoint {
        Adjoint { wholes: [whole].into(), parts: BTreeMap::new() }
    }
}

impl Adjoint {
    /// Zero but for one part.
    pub fn of_part(index: u32, part: Adjoint) -> Adjoint {
        Adjoint {
            wholes: SmallVec::new(),
            parts: [(index, part)].into_iter().filter(|(_, it)| !it.is_zero()).collect(),
        }
    }

    pub fn is_zero(&self) -> bool {
        self.wholes.is_empty() && self.parts.is_empty()
    }

    pub fn add(&mut self, b: &mut Builder, other: Adjoint) {
        if self.is_zero() {
            *self = other;
            return;
        }
        for whole in other.wholes {
            match &mut self.wholes[..] {
                [sum] if b.type_of(whole).is_builtin() => *sum = b.op(Op::Add, &[*sum, whole]),
                _ => self.wholes.push(whole),
            }
        }
        for (index, part) in other.parts {
            self.parts.entry(index).or_default().add(b, part);
        }
    }

    pub fn part(&self, b: &mut Builder, index: u32) -> Adjoint {
        let mut part = self.parts.get(&index).cloned().unwrap_or_default();
        for &whole in &self.wholes {
            let piece = b.extract(whole, index);
            if !tangent::is_zero(b.module, piece) {
                part.add(b, piece.into());
            }
        }
        part
    }

    pub fn clear_part(&mut self, b: &mut Builder, index: u32) {
        self.parts.remove(&index);
        for whole in &mut self.wholes {
            let (part, _) = b.module.types.part(b.type_of(*whole), index).expect("a part in range");
            let zero = tangent::zero(b, b.module.types.plain(part));
            *whole = b.op(Op::Insert(index), &[*whole, zero]);
        }
    }

    /// `count` is a `u32`.
    pub fn times(&self, b: &mut Builder, count: Value) -> Adjoint {
        let mut scale = |whole: Value| {
            let copy = b.var(b.type_of(whole), Some(whole));
            tangent::for_each_leaf(b, [copy], &mut |b, [place]| {
                let leaf = b.load(place);
                let factor = b.convert(count, b.type_of(leaf).scalar().expect("a leaf").ty());
                let factor = b.splat(factor, b.type_of(leaf));
                let product = b.op(Op::Mul, &[leaf, factor]);
                b.store(place, product);
            });
            b.load(copy)
        };
        let wholes = self.wholes.iter().map(|&whole| scale(whole)).collect();
        Adjoint {
            wholes,
            parts: self.parts.iter().map(|(&index, part)| (index, part.times(b, count))).collect(),
        }
    }

    /// As one value of the tangent type `ty`.
    pub fn value(&self, b: &mut Builder, ty: Type) -> Value {
        match self.wholes[..] {
            [whole] if self.parts.is_empty() => whole,
            [] if self.parts.is_empty() => tangent::zero(b, ty),
            _ if ty.is_builtin() => {
                let count = b.module.types.part_count(ty).expect("only what has parts is given them");
                let (part_type, _) = b.module.types.part(ty, 0).expect("a first part");
                let parts: Vec<Value> =
                    (0..count).map(|index| self.part(b, index).value(b, part_type)).collect();
                b.construct(ty, &parts)
            }
            _ => {
                let zero = tangent::zero(b, ty);
                let sum = b.var(ty, Some(zero));
                self.add_each_to(b, sum, Sharing::Private);
                b.load(sum)
            }
        }
    }

    pub fn add_to(&self, b: &mut Builder, pointer: Value, sharing: Sharing) {
        let ty = b.module.types.plain(b.pointee(pointer));
        let is_dense = ty.is_vector() && self.parts.len() == usize::from(ty.lanes());
        // Each place gets one atomic, and a vector one access.
        if is_dense || !self.wholes.is_empty() && (ty.is_builtin() || sharing == Sharing::Shared) {
            let ty = tangent::type_of(&mut b.module.types, ty);
            let whole = self.value(b, ty);
            return add_to(b, pointer, whole, sharing);
        }
        self.add_each_to(b, pointer, sharing);
    }

    fn add_each_to(&self, b: &mut Builder, pointer: Value, sharing: Sharing) {
        for &whole in &self.wholes {
            add_to(b, pointer, whole, sharing);
        }
        for (&index, part) in &self.parts {
            let place = b.part_pointer(pointer, index);
            part.add_to(b, place, sharing);
        }
    }
}
