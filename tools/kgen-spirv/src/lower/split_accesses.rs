//! Splits each load and store whose memory has another SPIR-V type than its value into those of its parts.
//!
//! A buffer's arrays and structs carry offsets, which a value's must not, and hold a bool as a `u32`.
//! Leaves: such memory is accessed by scalars, vectors and, on Vulkan, matrices; `ArrayLength` is not asked
//! of a fixed array.

use kiln_ir::codes::*;
use kiln_ir::{
    Builder, Diagnostic, Module, Op, Rewrite, Scalar, Space, Span, Type, TypeKind, Types, Value, limits,
};
use rustc_hash::FxHashMap;

use crate::Env;
use crate::write::is_laid_out;

/// An array with more scalars than this is copied by a loop.
const MOST_UNROLLED: u64 = 64;
/// A pointer, an access, and taking or placing the part.
const INSTS_PER_PART: usize = 3;

pub fn split_accesses(module: &mut Module, env: Env) -> Result<(), Diagnostic> {
    let mut splitter = Splitter { env, costs: FxHashMap::default() };
    let (mut spent, mut too_much) = (0usize, None::<Span>);
    module.rewrite_ops(|b, op, args, ty| {
        let pointer = match (op, args, ty) {
            (Op::Load | Op::Store, &[pointer, ..], _) => b.type_of(pointer),
            (Op::Var, [_], Some(pointer)) => pointer,
            (Op::ArrayLength, &[array], _) => {
                let count = b.module.types.part_count(b.pointee(array));
                return count.map_or(Rewrite::Keep, |count| Rewrite::Replace(b.u32(count)));
            }
            _ => return Rewrite::Keep,
        };
        let types = &b.module.types;
        let Some((_, pointee)) = pointer.as_pointer().filter(|_| splitter.splits(types, pointer)) else {
            return Rewrite::Keep;
        };
        spent = spent.saturating_add(splitter.cost(types, pointee));
        if spent > limits::INSTS {
            too_much.get_or_insert(b.span);
            return Rewrite::Keep;
        }
        match (op, args) {
            (Op::Store, &[to, value]) => {
                splitter.store(b, to, value);
                Rewrite::Remove
            }
            (Op::Var, _) => {
                let variable = b.typed(Op::Var, pointer, &[]);
                splitter.store(b, variable, args[0]);
                Rewrite::Replace(variable)
            }
            _ => Rewrite::Replace(splitter.load(b, args[0])),
        }
    });
    too_much.map_or(Ok(()), |span| {
        let message = format!("copying this value takes the program past {} instructions", limits::INSTS);
        Err(Diagnostic::error(E0704, message).at(span).help("copy only the parts that are needed"))
    })
}

struct Splitter {
    env: Env,
    costs: FxHashMap<Type, usize>,
}

impl Splitter {
    fn splits(&self, types: &Types, pointer: Type) -> bool {
        let Some((space, pointee)) = pointer.as_pointer() else { return false };
        is_laid_out(types, self.env, space, pointee)
            && match types.kind(pointee) {
                TypeKind::Array { .. } | TypeKind::Struct(_) => true,
                // Only a struct can give a matrix its stride.
                TypeKind::Matrix(_) => self.env.is_opencl() || space == Space::Addressed,
                // OpenCL stores three lanes as four.
                TypeKind::Vector(_, lanes) => self.env.is_opencl() && lanes == 3,
                _ => false,
            }
    }

    /// How many parts `ty` has, and whether a loop should visit them.
    fn parts(&self, types: &Types, ty: Type) -> (u32, bool) {
        // On OpenCL the variable that the loop fills would be laid out too.
        let has_plain_variable = !(self.env.is_opencl() && types.contents(ty).has(Scalar::Bool));
        let loops = types.as_struct(ty).is_none() && types.leaves(ty) > MOST_UNROLLED && has_plain_variable;
        (types.part_count(ty).unwrap_or(0), loops)
    }

    /// About how many instructions a copy takes: structs that double at each level have very many parts.
    fn cost(&mut self, types: &Types, ty: Type) -> usize {
        if let Some(&known) = self.costs.get(&ty) {
            return known;
        }
        let (count, loops) = self.parts(types, ty);
        let cost = match types.kind(ty) {
            TypeKind::Struct(id) => types[id]
                .members
                .iter()
                .map(|member| self.cost(types, member.ty))
                .fold(0, usize::saturating_add),
            TypeKind::Array { element, .. } => {
                self.cost(types, element).saturating_mul(if loops { 1 } else { count as usize })
            }
            _ => 0,
        };
        *self.costs.entry(ty).or_insert(cost.saturating_add(INSTS_PER_PART))
    }

    fn load(&self, b: &mut Builder, from: Value) -> Value {
        if !self.splits(&b.module.types, b.type_of(from)) {
            return b.load(from);
        }
        let ty = b.module.types.plain(b.pointee(from));
        let (count, loops) = self.parts(&b.module.types, ty);
        if loops {
            let copy = b.var(ty, None);
            self.copy_elements(b, copy, from, count);
            return b.load(copy);
        }
        let load_part = |index| {
            let part = b.part_pointer(from, index);
            self.load(b, part)
        };
        let parts: Vec<Value> = (0..count).map(load_part).collect();
        b.construct(ty, &parts)
    }

    fn store(&self, b: &mut Builder, to: Value, value: Value) {
        if !self.splits(&b.module.types, b.type_of(to)) {
            return b.store(to, value);
        }
        let (count, loops) = self.parts(&b.module.types, b.type_of(value));
        if loops {
            let copy = b.var(b.type_of(value), Some(value));
            return self.copy_elements(b, to, copy, count);
        }
        for index in 0..count {
            let (to, part) = (b.part_pointer(to, index), b.extract(value, index));
            self.store(b, to, part);
        }
    }

    fn copy_elements(&self, b: &mut Builder, to: Value, from: Value, count: u32) {
        let (start, end, step) = (b.u32(0), b.u32(count), b.u32(1));
        b.for_range(start, end, step, |b, index| {
            let (to, from) = (b.index(to, index), b.index(from, index));
            let element = self.load(b, from);
            self.store(b, to, element);
        });
    }
}
