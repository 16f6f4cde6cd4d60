//! `const`, `override` and `var` at module scope, and `const_assert`.

use kiln_ir::{Access, Binding, Global, Override, OverrideKind, Qualifiers, Space, Value};

use super::attributes::Site;
use super::placement::Parts;
use super::{Code, Entity, Operand, Phase, Reference};
use crate::errors::Result;
use crate::syntax::{Attribute, ExprId, Item, Keyword, Lane, Variable};
use crate::types::{Ty, space_name};

impl<'a> Code<'a> {
    pub(super) fn global(&mut self, variable: &Variable, item: &'a Item) -> Result<Entity> {
        let site = match variable.keyword {
            Keyword::Var => Site::Variable,
            Keyword::Override => Site::Override,
            Keyword::Let | Keyword::Const => Site::Other,
        };
        self.check_attributes(&item.attributes, site)?;
        match variable.keyword {
            Keyword::Const => self.constant(variable),
            Keyword::Override => self.overridable(variable, item),
            Keyword::Var => self.global_variable(variable, item),
            Keyword::Let => {
                Err(error!(INVALID, item.span, "`let` is only for functions").help("write `const`").into())
            }
        }
    }

    /// A `const` of any scope.
    pub(super) fn constant(&mut self, variable: &Variable) -> Result<Entity> {
        let declared = variable.ty.map(|ty| self.ty(ty)).transpose()?;
        let value =
            self.fixed(variable.value.expect("the parser asks for one"), Phase::Const, "a `const`")?;
        let Some(ty) = declared else { return Ok(Entity::Value(value)) };
        self.refuse_parts(ty, Parts::NONE, "a `const`", variable.name.span)?;
        self.convert(value, ty).map(Entity::Value)
    }

    pub(super) fn const_assert(&mut self, condition: ExprId) -> Result<()> {
        let holds = self.fixed(condition, Phase::Const, "`const_assert`")?;
        if self.convert(holds, Ty::BOOL)?.value == self.b.bool(false) {
            fail!(NO_VALUE, holds.span, "this assertion is false");
        }
        Ok(())
    }

    /// The type of a `var` or an `override`, and its value if it has one. `suffix` ends the names of derived overrides.
    fn initialized(&mut self, variable: &Variable, what: &str, suffix: &str) -> Result<(Ty, Option<Value>)> {
        let declared = variable.ty.map(|ty| self.ty(ty)).transpose()?;
        let value = variable.value.map(|value| self.fixed(value, Phase::Override, what)).transpose()?;
        let (ty, value) = self.declared_type(variable, declared, value)?;
        let name = format!("{}_{suffix}", self.tree[variable.name.symbol]).into();
        Ok((ty, value.map(|value| self.derived.derive(&mut self.b, value, &name))))
    }

    /// The type that a declaration states, or else that of its value; and the value as that type.
    pub(super) fn declared_type(
        &mut self,
        variable: &Variable,
        declared: Option<Ty>,
        value: Option<Operand>,
    ) -> Result<(Ty, Option<Value>)> {
        let value = match (declared, value) {
            (Some(ty), None) => return Ok((ty, None)),
            (Some(ty), Some(value)) => self.convert(value, ty)?,
            (None, Some(value)) => self.concretize(value)?,
            (None, None) => {
                fail!(
                    INVALID,
                    variable.name.span,
                    "`{}` needs a type or a value",
                    self.tree[variable.name.symbol]
                )
            }
        };
        Ok((value.ty, Some(value.value)))
    }

    fn overridable(&mut self, variable: &Variable, item: &'a Item) -> Result<Entity> {
        let span = item.span;
        let (ty, default) = self.initialized(variable, "an override's default", "default")?;
        if !matches!(ty, Ty::Lanes(Lane::Of(_), 1)) {
            fail!(INVALID, span, "an override is a scalar, not {}", self.show(ty));
        }
        let id = self.numeric_attribute(&item.attributes, "id")?;
        if let Some(id) = id {
            if id > u16::MAX.into() {
                fail!(INVALID, span, "an override's id is at most {}", u16::MAX);
            }
            if let Some(first) = self.tables.override_ids.insert(id, span) {
                let error = error!(INVALID, span, "two overrides have the id {id}");
                return Err(error.note_at(first, "this is the first").into());
            }
        }
        let kind = OverrideKind::Settable { id, default };
        let declared = Override { name: self.ir_name(), ty: self.ir(ty), kind, span };
        let value = self.b.module.add_override(declared);
        Ok(Entity::Value(Operand { ty, value, phase: Phase::Override, span }))
    }

    fn global_variable(&mut self, variable: &Variable, item: &'a Item) -> Result<Entity> {
        let span = item.span;
        let (ty, init) = self.initialized(variable, "an initial value at module scope", "initial")?;
        let space = self.global_space(variable, ty)?;
        let ir = self.ir(ty);
        let init = match (init, space) {
            (None, Space::Workgroup) => Some(self.b.zero(ir)),
            (None, _) | (_, Space::Private) => init,
            _ => fail!(INVALID, span, "only a private variable can have an initial value"),
        };
        let (ir_space, qualifiers) = self.qualify(space, &item.attributes);
        let binding = self.binding(space, variable, &item.attributes)?;
        let global = Global { binding, init, qualifiers, span, ..Global::new(self.ir_name(), ir_space, ir) };
        let pointer = self.b.module.globals.push(global).into();
        Ok(Entity::Variable(Reference { pointer, ty, space, is_lane: false }))
    }

    fn global_space(&mut self, variable: &Variable, ty: Ty) -> Result<Space> {
        let (name, span) = (&self.tree[variable.name.symbol], variable.name.span);
        let element = self.tables.types.element(ty).map_or(ty, |(element, _)| element);
        let space = match *variable.template {
            [] if element.is_handle() => return Ok(Space::Handle),
            [] => {
                return Err(error!(INVALID, span, "`{name}` needs an address space")
                    .help("write `var<private>`, `var<workgroup>`, `var<uniform>` or `var<storage>`")
                    .into());
            }
            [space] => self.space(space, None)?,
            [space, access] => self.space(space, Some(access))?,
            _ => fail!(INVALID, span, "`var` takes an address space and an access mode"),
        };
        if space == Space::Function {
            fail!(INVALID, span, "`var<function>` is only for functions");
        }
        self.check_stored(ty, space, variable.ty.map_or(span, |ty| self.tree[ty].span))?;
        Ok(space)
    }

    fn binding(
        &mut self,
        space: Space,
        variable: &Variable,
        attributes: &'a [Attribute],
    ) -> Result<Option<Binding>> {
        let (name, span) = (&self.tree[variable.name.symbol], variable.name.span);
        let is_resource = matches!(space, Space::Uniform | Space::Storage(_) | Space::Handle);
        match (self.numeric_attribute(attributes, "group")?, self.numeric_attribute(attributes, "binding")?) {
            (Some(set), Some(binding)) if is_resource => Ok(Some(Binding { set, binding })),
            _ if is_resource => fail!(INVALID, span, "`{name}` needs a `@group` and a `@binding`"),
            (None, None) => Ok(None),
            _ => fail!(
                INVALID,
                span,
                "`{name}` is `{}`, so it has no `@group` or `@binding`",
                space_name(space)
            ),
        }
    }

    /// wgpu's `@coherent` and `@volatile`. A volatile buffer can change although the source only reads it.
    fn qualify(&self, space: Space, attributes: &'a [Attribute]) -> (Space, Qualifiers) {
        let coherent = self.attribute(attributes, "coherent").is_some();
        let volatile = self.attribute(attributes, "volatile").is_some() && matches!(space, Space::Storage(_));
        let read_only = volatile && space == Space::Storage(Access::Read);
        let space = if read_only { Space::Storage(Access::ReadWrite) } else { space };
        (space, Qualifiers { coherent, volatile, read_only, ..Qualifiers::default() })
    }
}
