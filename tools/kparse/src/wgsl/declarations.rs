//! Constants, overrides, globals and plain functions.

use kiln_ir::{
    Access, Binding, Builder, Convention, Extent, Function, Global, Module, Name, Override, OverrideKind,
    Qualifiers, Scalar, Space, Span, Value,
};
use naga::{Expression, Handle, MemoryDecorations};
use rustc_hash::FxHashMap;

use super::{Code, Reader, UNSUPPORTED, invalid, types};
use crate::build::{Overrides, Result, extent, scratch_builder};
use crate::tokens::Tokens;

impl Reader<'_> {
    /// Converts all that may hold an expression outside a function.
    pub(super) fn declarations(&mut self, module: &mut Module) -> Result<()> {
        let naga = self.naga;
        let code = Code::new(self, scratch_builder(module), None);
        let mut declarations =
            Declarations { code, derived: Overrides::default(), numbered: FxHashMap::default() };
        for (handle, constant) in naga.constants.iter() {
            let span = naga.constants.get_span(handle);
            declarations.code.move_to(span);
            // The tail of a long array is only a list of elements.
            let value = match declarations.code.reader.spelling.is_added(span) {
                true => Ok(declarations.code.b.u32(0)),
                false => declarations.evaluate(constant.init, &name_of(&constant.name)),
            };
            match value {
                Err(error) if error.code != UNSUPPORTED => return Err(error),
                value => declarations.code.reader.constants.push(value),
            }
        }
        for (handle, declared) in naga.overrides.iter() {
            declarations.code.move_to(naga.overrides.get_span(handle));
            let value =
                match declared.init.filter(|_| declarations.code.reader.spelling.is_constant(declared)) {
                    Some(init) => declarations.evaluate(init, &name_of(&declared.name))?,
                    None => declarations.overridable(declared)?,
                };
            declarations.code.reader.overrides.push(value);
        }
        for (handle, variable) in naga.global_variables.iter() {
            declarations.code.move_to(naga.global_variables.get_span(handle));
            let global = declarations.global(variable)?;
            declarations.code.reader.globals.push(declarations.code.b.module.globals.push(global));
        }
        for entry in &naga.entry_points {
            let size = declarations.workgroup_size(entry)?;
            declarations.code.reader.workgroup_sizes.push(size);
        }
        Ok(())
    }

    /// naga lists callees before their callers.
    pub(super) fn functions(&mut self, module: &mut Module) -> Result<()> {
        let naga = self.naga;
        for (handle, declared) in naga.functions.iter() {
            if self.spelling.is_added(naga.functions.get_span(handle)) {
                self.functions.push(None);
                continue;
            }
            let span = self.header_span(module, handle);
            let mut function = Function { span, ..Function::new(name_of(&declared.name), &[], None) };
            for argument in &declared.arguments {
                function.params.push(self.ty(module, argument.ty, span)?);
            }
            function.result =
                declared.result.as_ref().map(|result| self.ty(module, result.ty, span)).transpose()?;
            if naga.entry_points.is_empty() {
                (function.link_name, function.convention) = (Some(function.name.clone()), Convention::Open);
            }
            let func = module.functions.push(function);
            let mut code = Code::new(self, Builder::new(module, func), Some(declared));
            code.arguments = (0..declared.arguments.len()).map(|index| code.b.param(index)).collect();
            code.body()?;
            self.functions.push(Some(func));
        }
        Ok(())
    }

    /// The name in the header of a function.
    pub(super) fn header_span(&self, module: &Module, function: Handle<naga::Function>) -> Span {
        let whole = self.spelling.span(self.naga.functions.get_span(function));
        let Some((source, range)) = module.sources.find(whole) else { return whole };
        let mut tokens = Tokens::nesting_comments(&source.text[range]);
        let Some((offset, name)) = tokens.find(|&(_, token)| token == "fn").and_then(|_| tokens.next())
        else {
            return whole;
        };
        let start = whole.start + offset as u32;
        Span { start, end: start + name.len() as u32, ..whole }
    }
}

struct Declarations<'r, 'n, 'm> {
    code: Code<'r, 'n, 'm>,
    derived: Overrides,
    /// The override that has each `@id`.
    numbered: FxHashMap<u16, Span>,
}

impl Declarations<'_, '_, '_> {
    fn evaluate(&mut self, expression: Handle<Expression>, name: &Name) -> Result<Value> {
        let value = self.code.value(expression)?;
        Ok(self.derived.derive(&mut self.code.b, value, name))
    }

    fn overridable(&mut self, declared: &naga::Override) -> Result<Value> {
        let span = self.code.b.span;
        let derived_name =
            declared.name.as_ref().map_or("length".into(), |name| format!("{name}_default").into());
        let default = declared.init.map(|init| self.evaluate(init, &derived_name)).transpose()?;
        // naga makes a nameless override of each expression that is an array's length.
        if let (None, Some(length)) = (&declared.name, default) {
            return Ok(length);
        }
        if let Some(id) = declared.id
            && let Some(first) = self.numbered.insert(id, span)
        {
            return Err(
                invalid(format!("two overrides have the id {id}"), span).note_at(first, "this is the first")
            );
        }
        let ty = self.code.ty(declared.ty)?;
        let kind = OverrideKind::Settable { id: declared.id.map(u32::from), default };
        let id =
            self.code.b.module.overrides.push(Override { name: name_of(&declared.name), ty, kind, span });
        Ok(Value::Override(id))
    }

    fn global(&mut self, variable: &naga::GlobalVariable) -> Result<Global> {
        let (name, span) = (name_of(&variable.name), self.code.b.span);
        let (space, qualifiers) = qualify(types::space(variable.space, span)?, variable.memory_decorations);
        let ty = self.code.reader.stored_type(self.code.b.module, variable.ty, span)?;
        if space.is_buffer() && self.code.b.module.types.contents(ty).has(Scalar::Bool) {
            return Err(
                invalid(format!("`{name}` holds a `bool`, which no buffer can"), span).help("use a `u32`")
            );
        }
        let init = match (variable.init, space) {
            (Some(init), Space::Private) => Some(self.evaluate(init, &format!("{name}_initial").into())?),
            (Some(_), _) => return Err(invalid("only a private variable can have an initial value", span)),
            (None, Space::Workgroup) => Some(self.code.b.zero(ty)),
            (None, _) => None,
        };
        Ok(Global {
            binding: variable.binding.map(|place| Binding { set: place.group, binding: place.binding }),
            init,
            qualifiers,
            span,
            ..Global::new(name, space, ty)
        })
    }

    fn workgroup_size(&mut self, entry: &naga::EntryPoint) -> Result<[Extent; 3]> {
        if entry.stage != naga::ShaderStage::Compute {
            return Ok([Extent::Fixed(1); 3]);
        }
        let mut size = entry.workgroup_size.map(Extent::Fixed);
        for (size, expression) in size.iter_mut().zip(entry.workgroup_size_overrides.unwrap_or_default()) {
            let Some(expression) = expression else { continue };
            let value = self.evaluate(expression, &format!("{}_workgroup_size", entry.name).into())?;
            *size = extent(self.code.b.module, value)
                .ok_or_else(|| invalid("a workgroup's size must be a positive integer", self.code.b.span))?;
        }
        Ok(size)
    }
}

/// naga's `@coherent` and `@volatile`. A volatile buffer can change although the source only reads it.
fn qualify(space: Space, decorations: MemoryDecorations) -> (Space, Qualifiers) {
    let coherent = decorations.contains(MemoryDecorations::COHERENT);
    let volatile = decorations.contains(MemoryDecorations::VOLATILE) && matches!(space, Space::Storage(_));
    let read_only = volatile && space == Space::Storage(Access::Read);
    let space = if read_only { Space::Storage(Access::ReadWrite) } else { space };
    (space, Qualifiers { coherent, volatile, read_only, ..Qualifiers::default() })
}

pub(super) fn name_of(name: &Option<String>) -> Name {
    name.as_deref().unwrap_or("").into()
}
