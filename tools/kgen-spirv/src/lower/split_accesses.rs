//! Splits each load and store whose memory has another SPIR-V type than its value into those of its parts.
//!
//! A buffer's arrays and structs carry offsets, which a value's must not, and hold a bool as a `u32`.
//! Leaves: such memory is accessed by scalars, vectors and, on Vulkan, matrices; `ArrayLength` is not asked
//! of a fixed array.

use kiln_ir::{Builder, Diagnostic, Module, Op, Rewrite, Scalar, Type, TypeKind, Value, limits};

use crate::Env;
use crate::write::is_laid_out;

/// An array with more scalars than this is copied by a loop.
const MOST_UNROLLED: u64 = 64;

pub fn split_accesses(module: &mut Module, env: Env) -> Result<(), Diagnostic> {
    let mut splitter = Splitter { env, budget: limits::INSTS };
    let mut last_span = kiln_ir::Span::NONE;
    module.rewrite_ops(|b, op, args, ty| {
        if splitter.budget == 0 {
            return Rewrite::Keep;
        }
        last_span = b.span;
        match (op, args, ty) {
            (Op::Load, &[from], _) if splitter.splits(b, b.type_of(from)) => {
                Rewrite::Replace(splitter.load(b, from))
            }
            (Op::Store, &[to, value], _) if splitter.splits(b, b.type_of(to)) => {
                splitter.store(b, to, value);
                Rewrite::Remove
            }
            (Op::Var, &[initial], Some(pointer)) if splitter.splits(b, pointer) => {
                let variable = b.typed(Op::Var, pointer, &[]);
                splitter.store(b, variable, initial);
                Rewrite::Replace(variable)
            }
            (Op::ArrayLength, &[array], _) => b
                .module
                .types
                .part_count(b.pointee(array))
                .map_or(Rewrite::Keep, |count| Rewrite::Replace(b.u32(count))),
            _ => Rewrite::Keep,
        }
    });
    if splitter.budget == 0 {
        let message = format!("copying this value takes more than {} instructions", limits::INSTS);
        return Err(Diagnostic::error("E0704", message)
            .at(last_span)
            .help("copy only the parts that are needed"));
    }
    Ok(())
}

struct Splitter {
    env: Env,
    /// Structs that double at each level make a short program with very many parts.
    budget: usize,
}

impl Splitter {
    fn splits(&self, b: &Builder, pointer: Type) -> bool {
        let types = &b.module.types;
        let Some((space, pointee)) = pointer.as_pointer() else { return false };
        is_laid_out(types, self.env, space, pointee)
            && match types.kind(pointee) {
                TypeKind::Array { .. } | TypeKind::Struct(_) => true,
                TypeKind::Matrix(_) => self.env.is_opencl(),
                // OpenCL stores three lanes as four.
                TypeKind::Vector(_, lanes) => self.env.is_opencl() && lanes == 3,
                _ => false,
            }
    }

    /// How many parts the value behind `pointer` has, and whether a loop should visit them.
    fn parts(&mut self, b: &Builder, pointer: Value) -> (u32, bool) {
        let (types, ty) = (&b.module.types, b.pointee(pointer));
        let count = types.part_count(ty).unwrap_or(0);
        // On OpenCL the variable that the loop fills would be laid out too.
        let has_plain_variable = !(self.env.is_opencl() && types.contents(ty).has(Scalar::Bool));
        let loops = types.as_struct(ty).is_none() && types.leaves(ty) > MOST_UNROLLED && has_plain_variable;
        self.budget = self.budget.saturating_sub(if loops { 8 } else { 4 * count as usize });
        (count, loops)
    }

    fn load(&mut self, b: &mut Builder, from: Value) -> Value {
        if !self.splits(b, b.type_of(from)) {
            return b.load(from);
        }
        let ty = b.module.types.plain(b.pointee(from));
        match self.parts(b, from) {
            _ if self.budget == 0 => b.load(from),
            (count, true) => {
                let copy = b.var(ty, None);
                self.copy_elements(b, copy, from, count);
                b.load(copy)
            }
            (count, false) => {
                let load_part = |index| {
                    let part = b.part_pointer(from, index);
                    self.load(b, part)
                };
                let parts: Vec<Value> = (0..count).map(load_part).collect();
                b.construct(ty, &parts)
            }
        }
    }

    fn store(&mut self, b: &mut Builder, to: Value, value: Value) {
        if !self.splits(b, b.type_of(to)) {
            return b.store(to, value);
        }
        match self.parts(b, to) {
            _ if self.budget == 0 => {}
            (count, true) => {
                let copy = b.var(b.type_of(value), Some(value));
                self.copy_elements(b, to, copy, count);
            }
            (count, false) => {
                for index in 0..count {
                    let (to, part) = (b.part_pointer(to, index), b.extract(value, index));
                    self.store(b, to, part);
                }
            }
        }
    }

    fn copy_elements(&mut self, b: &mut Builder, to: Value, from: Value, count: u32) {
        let (start, end, step) = (b.u32(0), b.u32(count), b.u32(1));
        b.for_range(start, end, step, |b, index| {
            let (to, from) = (b.index(to, index), b.index(from, index));
            let element = self.load(b, from);
            self.store(b, to, element);
        });
    }
}
