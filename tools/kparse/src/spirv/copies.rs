//! Values that hold an array whose length is an override.
//!
//! The IR has no such value, so a pointer to memory that nothing writes stands for it, and loops copy it. This is
//! how glslang passes an array to a function:
//!
//! ```text
//! %value = OpLoad %array %from        for (i = 0; i < N; i++)
//! OpStore %to %value                      to[i] = from[i];
//! ```
//!
//! `specialization.rs` has frozen the lengths of the values that are used in any other way.

use kiln_ir::{Builder, Exit, Length, Module, Op, Scalar, Space, Type, TypeKind, Value, Values, limits};
use rspirv::spirv::Op as Opcode;

use super::binary::{Id, Inst};
use super::memory::Item;
use super::{Code, damaged};
use kiln_build::{Checked, Result};

impl Code<'_, '_, '_> {
    /// Converts `inst` and gives true, if it makes or uses such a value.
    pub(super) fn copy_sized(&mut self, inst: &Inst) -> Result<bool> {
        if self.reader.usage.specialization.groups.is_empty() {
            return Ok(false);
        }
        let value = match (inst.op, inst.operands) {
            (Opcode::Load, &[pointer]) if self.sized_type(inst.ty).is_some() => {
                let source = self.value(pointer)?;
                if self.reader.usage.specialization.forwarded.contains(&inst.id) {
                    source
                } else {
                    self.snapshot(Some(source), inst.ty)?
                }
            }
            (Opcode::Store, &[pointer, value]) if self.is_sized_value(value) => {
                let (target, source) = (self.value(pointer)?, self.value(value)?);
                // The only constant of such a type is zero.
                copy(&mut self.b, target, source.as_const().is_none().then_some(source))?;
                return Ok(true);
            }
            (Opcode::Variable, &[_, initial]) if self.is_sized_value(initial) => {
                self.snapshot(None, self.type_id(initial)?)?
            }
            (Opcode::CopyLogical, &[value]) if self.is_sized_value(value) => self.sized_value(value)?,
            (Opcode::CompositeExtract, &[whole, ref path @ ..]) if self.is_sized_value(whole) => {
                return self.extract_sized(inst, whole, path).map(|()| true);
            }
            _ => return Ok(false),
        };
        self.bind(inst.id, Item::Value(value));
        Ok(true)
    }

    /// The constant for `OpConstantNull` or `OpUndef` of such a type.
    pub(super) fn sized_null(&mut self, inst: &Inst) -> Option<Value> {
        let ty =
            self.sized_type(inst.ty).filter(|_| matches!(inst.op, Opcode::ConstantNull | Opcode::Undef))?;
        Some(self.b.zero(self.b.module.types.plain(ty)))
    }

    /// The stored type, if an override gives a length in it.
    fn sized_type(&self, ty: Id) -> Option<Type> {
        if !self.reader.usage.specialization.is_sized(ty) {
            return None;
        }
        self.reader.stored_type(ty).ok().filter(|&ty| self.b.module.types.contents(ty).override_array)
    }

    fn is_sized_value(&self, id: Id) -> bool {
        self.type_id(id).is_ok_and(|ty| self.sized_type(ty).is_some())
    }

    /// The pointer that stands for a value.
    fn sized_value(&mut self, id: Id) -> Result<Value> {
        match self.value(id)? {
            Value::Const(_) => self.snapshot(None, self.type_id(id)?),
            pointer => Ok(pointer),
        }
    }

    /// A new variable of the SPIR-V type `ty`, with what `source` points at now, or with zeros.
    fn snapshot(&mut self, source: Option<Value>, ty: Id) -> Result<Value> {
        let ty = self.reader.stored_type(ty)?;
        let variable = self.b.make(Op::Var, ty.pointer(Space::Function), &[])?;
        if source.is_some() {
            copy(&mut self.b, variable, source)?;
        }
        Ok(variable)
    }

    fn extract_sized(&mut self, inst: &Inst, whole: Id, path: &[u32]) -> Result<()> {
        let (mut pointer, mut ty) = (self.sized_value(whole)?, self.type_id(whole)?);
        for (depth, &index) in path.iter().enumerate() {
            let field = self.reader.field(ty, index)?;
            if self.sized_type(field.ty).is_none() {
                return self.extract_rest(inst, pointer, ty, &path[depth..]);
            }
            pointer = self.sized_part(pointer, ty, field.index)?;
            ty = field.ty;
        }
        self.bind(inst.id, Item::Value(pointer));
        Ok(())
    }

    /// Loads the part of `whole` that `path` starts with, which is an ordinary value, and follows the rest.
    fn extract_rest(&mut self, inst: &Inst, whole: Value, ty: Id, path: &[u32]) -> Result<()> {
        let field = self.reader.field(ty, path[0])?;
        let pointer = self.sized_part(whole, ty, field.index)?;
        let pointer = if field.is_transposed { Item::Transposed(pointer) } else { Item::Value(pointer) };
        let (mut value, mut ty) = (self.load(pointer, field.ty)?, field.ty);
        for &index in &path[1..] {
            value = self.member(value, ty, index)?;
            ty = self.reader.field(ty, index)?.ty;
        }
        self.define(inst, value)
    }

    fn sized_part(&mut self, whole: Value, ty: Id, index: u32) -> Result<Value> {
        if self.reader.fields.contains_key(&ty) {
            return self.b.apply(Op::Member(index), &[whole]);
        }
        let index = self.b.u32(index);
        self.b.apply(Op::Index, &[whole, index])
    }
}

/// A private variable starts at zero without an initial value, and the IR has no value of such a type.
pub fn drop_null_initializers(module: &mut Module) {
    for global in module.globals.values_mut().filter(|global| global.space == Space::Private) {
        global.init.take_if(|_| module.types.contents(global.ty).override_array);
    }
}

/// Copies what `source` points at, or without one stores zeros.
fn copy(b: &mut Builder, target: Value, source: Option<Value>) -> Result<()> {
    let Some((_, ty)) = b.type_of(target).as_pointer() else { return Err(damaged("this is no pointer")) };
    if b.body.insts.len() > limits::INSTS {
        return Err(super::function::too_long());
    }
    if !b.module.types.contents(ty).override_array {
        let value = match source {
            Some(source) => b.apply(Op::Load, &[source])?,
            None => b.zero(b.module.types.plain(ty)),
        };
        return b.run(Op::Store, &[target, value], None).map(drop);
    }
    let copy_part = |b: &mut Builder, op, index: Option<Value>| {
        let mut part = |whole| b.apply(op, &[whole].into_iter().chain(index).collect::<Values>());
        let (target, source) = (part(target)?, source.map(part).transpose()?);
        copy(b, target, source)
    };
    let count = match b.module.types.kind(ty) {
        TypeKind::Array { length: Length::Fixed(count), .. } => b.u32(count),
        TypeKind::Array { length: Length::Override(id), .. } => b.cast(Value::Override(id), Scalar::U32)?,
        TypeKind::Struct(id) => {
            let members = b.module.types[id].members.len() as u32;
            return (0..members).try_for_each(|index| copy_part(b, Op::Member(index), None));
        }
        _ => return Err(damaged("a run-time array cannot be copied")),
    };
    count_to(b, count, |b, index| copy_part(b, Op::Index, Some(index)))
}

/// A loop whose counter is a variable, since `repair_scopes` takes no loop with parameters.
fn count_to(
    b: &mut Builder,
    count: Value,
    body: impl FnOnce(&mut Builder, Value) -> Result<()>,
) -> Result<()> {
    let (zero, one) = (b.u32(0), b.u32(1));
    let counter = b.var(Type::U32, Some(zero));
    let mut outcome = Ok(());
    b.repeat(&[], &[], |b, _| {
        let index = b.load(counter);
        let is_done = b.op(Op::Ge, &[index, count]);
        b.if_then(is_done, |_| Exit::Break(Values::new()));
        outcome = body(b, index);
        let next = b.op(Op::Add, &[index, one]);
        b.store(counter, next);
        Exit::Continue(Values::new())
    });
    outcome
}
