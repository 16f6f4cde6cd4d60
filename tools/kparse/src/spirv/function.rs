//! Functions and calls.
//!
//! SPIR-V's types say less than the IR's: not whether a texture holds depth, nor whether a buffer is written.
//! So a function is converted once for each list of argument types that it is called with, and not at all if
//! nothing reaches it.

use std::collections::VecDeque;

use kiln_ir::codes::*;
use kiln_ir::{
    Builder, Convention, Diagnostic, Effects, FuncId, Function, GlobalId, Inline, Module, Name, Op, Space,
    Type, TypeKind, Values, limits,
};
use rspirv::spirv::{Decoration, FunctionControl, LinkageType, StorageClass};
use rustc_hash::FxHashMap;

use super::binary::{self, Id, Inst};
use super::masks::Mask;
use super::memory::Item;
use super::resources::is_storage_texture;
use super::{Code, Export, Reader, damaged, outline, unsupported};
use kiln_build::{Checked, Result, repair_scopes};

#[derive(Default)]
pub struct Instances {
    known: FxHashMap<(Id, Vec<Type>, Option<GlobalId>), FuncId>,
    /// Those that have no body yet.
    pending: VecDeque<(Id, FuncId, Option<GlobalId>)>,
    insts: usize,
}

impl<'w> Reader<'w> {
    pub(super) fn functions(&mut self, module: &mut Module) -> Result<()> {
        let outline = self.outline;
        for inst in outline.entry_points.iter().filter(|_| self.context.exports.is_none()) {
            self.entry_point(module, inst).map_err(|error| inst.blame(error))?;
        }
        for function in outline.functions.iter().filter(|function| !function.blocks.is_empty()) {
            if let Some(symbol) = self.symbol(function) {
                let func =
                    self.declared_instance(module, function).map_err(|error| function.header.blame(error))?;
                module.functions[func].link_name = Some(symbol);
                module.functions[func].convention = Convention::Open;
            }
        }
        while let Some((id, func, decoded)) = self.instances.pending.pop_front() {
            let declared = outline.function(id)?;
            let mut code = Code { decoded, ..Code::new(self, Builder::new(module, func)) };
            code.bind_parameters(declared).map_err(|error| declared.header.blame(error))?;
            code.body(declared)?;
        }
        module.functions.ids().for_each(|func| repair_scopes(module, func));
        Ok(())
    }

    /// The name under which a function is imported or exported.
    fn symbol(&self, function: &outline::Function) -> Option<Name> {
        if let Some(export) = self.export(function) {
            return Some(export.symbol.clone());
        }
        let (name, kind) =
            binary::string(self.outline.decoration(function.header.id, Decoration::LinkageAttributes)?);
        ((kind == [LinkageType::Import as u32]) == function.blocks.is_empty()).then(|| name.into())
    }

    fn export(&self, function: &outline::Function) -> Option<&'w Export> {
        self.context.exports?.get(self.outline.name(function.header.id)?)
    }

    /// What a parameter of the type `ty` points at, if it is a pointer in the IR too.
    fn passed_pointee(&self, ty: Id) -> Option<Id> {
        let is_data = self.outline.is_address(ty) || self.usage.selection.holds(self.outline, ty);
        self.outline.pointee(ty).ok().filter(|_| !is_data)
    }

    /// Whether a parameter that is a pointer becomes a value.
    fn is_by_value(&self, function: &outline::Function, index: usize) -> bool {
        match self.export(function) {
            Some(export) => export.is_copied.get(index) == Some(&true),
            None => {
                self.usage.unwritten.contains(&function.params[index].id)
                    && !self.outline.has(function.header.id, Decoration::LinkageAttributes)
            }
        }
    }

    /// The instance whose parameters are as they are declared.
    fn declared_instance(&mut self, module: &mut Module, function: &outline::Function) -> Result<FuncId> {
        let mut params = Vec::new();
        for (index, param) in function.params.iter().enumerate() {
            let declared = self.outline.definition(param.ty)?;
            let pointee = self.passed_pointee(param.ty);
            let mut ty = self.stored_type(pointee.unwrap_or(param.ty))?;
            if module.types.contents(ty).handles {
                ty = self.as_used(&mut module.types, ty, param.id)?;
            }
            let passed = match pointee {
                Some(pointee) if !self.is_by_value(function, index) && !is_handle(module, ty) => {
                    ty.pointer(self.space(declared.known(0, StorageClass::from_u32)?, param.id, pointee)?)
                }
                _ => module.types.plain(ty),
            };
            // Qualifiers go on the variable, which is in the caller's module.
            let is_shared = passed
                .as_pointer()
                .is_some_and(|(space, _)| space.is_shared() || matches!(space, Space::Storage(_)))
                || is_storage_texture(&module.types, ty);
            if is_shared && self.qualifiers.get(&param.id).is_some_and(|asked| asked.is_coherent()) {
                return Err(unsupported("a coherent or volatile parameter of an exported function"));
            }
            params.push(passed);
        }
        self.instance(module, function, params, None)
    }

    /// With `decoded`, its addresses are offsets into that buffer.
    pub(super) fn instance(
        &mut self,
        module: &mut Module,
        declared: &outline::Function,
        params: Vec<Type>,
        decoded: Option<GlobalId>,
    ) -> Result<FuncId> {
        let (header, key) = (declared.header, (declared.header.id, params, decoded));
        if let Some(&known) = self.instances.known.get(&key) {
            return Ok(known);
        }
        let control = FunctionControl::from_bits_retain(header.word(0)?);
        Mask::FunctionControl
            .admit(control.bits(), (FunctionControl::INLINE | FunctionControl::DONT_INLINE).bits())?;
        // glslang adds the parameters' types to the name.
        let name = self.outline.name(header.id).and_then(|name| name.split('(').next());
        let name = name.map_or_else(|| format!("function_{}", header.id).into(), Name::from);
        let result = match self.result_type(&module.types, header.ty)? {
            Some(Type::ADDRESS) if decoded.is_some() => Some(Type::U32),
            result => result,
        };
        let mut function = Function { span: self.span_of(header), ..Function::new(name, &key.1, result) };
        if control.contains(FunctionControl::DONT_INLINE) {
            function.inline = Inline::Never;
        } else if control.contains(FunctionControl::INLINE) && !declared.blocks.is_empty() {
            function.inline = Inline::Always;
        }
        if declared.blocks.is_empty() && decoded.is_some() {
            return Err(unsupported("an imported function that takes the address of a block to decode"));
        } else if declared.blocks.is_empty() {
            let missing = || damaged(format!("`{}` has no body, and is not imported", function.name));
            function.link_name = Some(self.symbol(declared).ok_or_else(missing)?);
            function.convention = Convention::Open;
            let promises = [(FunctionControl::CONST, Effects::PURE), (FunctionControl::PURE, Effects::READ)];
            function.effects =
                promises.into_iter().find(|&(bit, _)| control.contains(bit)).map(|(_, effects)| effects);
        }
        let func = module.functions.push(function);
        self.instances.known.insert(key, func);
        self.instances.pending.extend((!declared.blocks.is_empty()).then_some((header.id, func, decoded)));
        Ok(func)
    }
}

impl<'w> Code<'_, 'w, '_> {
    pub(super) fn call(&mut self, inst: &Inst) -> Result<()> {
        let callee = self.reader.outline.function(inst.word(0)?)?;
        if callee.params.len() != inst.rest(1).len() {
            return Err(damaged("a call has the wrong number of arguments"));
        }
        let mut arguments = Values::new();
        for (index, &id) in inst.rest(1).iter().enumerate() {
            let declared = self.type_id(id)?;
            let pointee = self.reader.passed_pointee(declared);
            let is_held = pointee.is_none() && self.reader.outline.pointer_class(declared).is_some();
            let item = if is_held { Item::Value(self.passed_value(id)?) } else { self.item(id)? };
            arguments.push(match (item, pointee) {
                (item, Some(pointee)) if self.reader.is_by_value(callee, index) => {
                    self.load(item, pointee)?
                }
                (Item::Value(pointer), Some(_)) if self.points_at_handle(pointer) => {
                    self.b.apply(Op::Load, &[pointer])?
                }
                (Item::Value(value), _) => value,
                (Item::ReadOnly(value), _) if !self.b.module.types.is_data(self.b.type_of(value)) => value,
                (Item::ReadOnly(value), _) => {
                    self.b.make(Op::Var, self.b.type_of(value).pointer(Space::Function), &[value])?
                }
                (Item::Paired { .. }, _) => {
                    return Err(unsupported("passing a texture that is paired with a sampler"));
                }
                _ => {
                    return Err(unsupported(
                        "passing a pointer to a row-major matrix, or to a block of varyings",
                    ));
                }
            });
        }
        let params = arguments.iter().map(|&argument| self.b.type_of(argument)).collect();
        let buffer = self.buffer_for(callee);
        let func = self.reader.instance(self.b.module, callee, params, buffer)?;
        self.b.run(Op::Call(func), &arguments, None)?.map_or(Ok(()), |result| self.define(inst, result))
    }

    /// Textures and samplers are passed as they are, though glslang passes pointers to them.
    fn points_at_handle(&self, pointer: kiln_ir::Value) -> bool {
        self.b.type_of(pointer).as_pointer().is_some_and(|(_, pointee)| is_handle(self.b.module, pointee))
    }

    fn bind_parameters(&mut self, declared: &outline::Function) -> Result<()> {
        for (index, param) in declared.params.iter().enumerate() {
            let mut value = self.named(param.id, self.b.param(index));
            // A map passes its row and its column without a sign.
            if self.b.type_of(value) == Type::U32
                && self.reader.stored_type(param.ty).is_ok_and(|ty| ty == Type::I32)
            {
                value = self.b.bitcast(value, Type::I32);
            }
            let ty = self.b.type_of(value);
            let item = if ty.is_pointer() || self.reader.passed_pointee(param.ty).is_none() {
                Item::Value(value)
            } else if is_handle(self.b.module, ty) || self.reader.usage.unwritten.contains(&param.id) {
                Item::ReadOnly(value)
            } else {
                let copy = self.b.make(Op::Var, ty.pointer(Space::Function), &[value])?;
                Item::Value(self.named(param.id, copy))
            };
            self.items.insert(param.id, item);
        }
        Ok(())
    }

    /// Converts the function's blocks, and gives it its body.
    pub(super) fn body(mut self, declared: &'w outline::Function<'w>) -> Result<()> {
        self.reader.instances.insts +=
            declared.blocks.iter().map(|block| block.insts.len() + 1).sum::<usize>();
        if self.reader.instances.insts > limits::INSTS {
            return Err(too_long());
        }
        let exit = self.convert_blocks(declared).map_err(|error| match error.span.is_none() {
            true => error.note(format!("in function `{}`", self.b.module.functions[self.b.func].name)),
            false => error,
        })?;
        self.b.finish(exit);
        Ok(())
    }
}

pub fn too_long() -> Diagnostic {
    Diagnostic::error(E0904, format!("the module is past the limit of {} instructions", limits::INSTS))
}

/// Whether this is one texture or sampler.
fn is_handle(module: &Module, ty: Type) -> bool {
    matches!(
        module.types.kind(ty),
        TypeKind::Texture(_) | TypeKind::Sampler { .. } | TypeKind::CombinedSampler(_)
    )
}
