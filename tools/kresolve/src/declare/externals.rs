//! `external` and `workgroup_shared` blocks.

use std::mem::discriminant;

use indexmap::IndexMap;
use kiln_ir::codes::*;
use kiln_ir::{
    Access, Dimension, Global, GlobalId, Layout, Length, Qualifiers, Scalar, Space, Span, TextureClass, Type,
    TypeKind,
};
use kiln_syntax::{Attribute, Feature, Field, Ident, Site};
use rustc_hash::FxBuildHasher;

use super::bindings::{External, ExternalBlock};
use super::text;
use crate::names::{Role, already_declared};
use crate::resolver::{ModuleId, Res, Resolver};
use crate::term::{Buffers, Place, Term};
use crate::types::Ty;

/// A block with a name, whose variables are reached through it.
pub struct Block<'a> {
    pub name: &'a str,
    pub module: ModuleId,
    pub variables: IndexMap<&'a str, (Term, Span), FxBuildHasher>,
}

impl<'a> Resolver<'a> {
    pub(super) fn external_block(
        &mut self,
        attributes: &'a [Attribute],
        name: Option<&'a Ident>,
        variables: &'a [Field],
    ) -> Res<()> {
        let set = self.slot(attributes, "set").map(Option::unwrap_or_default);
        let is_automatic = self.flag(attributes, "auto_binding").map(Option::unwrap_or_default);
        let (set, is_automatic) =
            (self.recover(set).unwrap_or(0), self.recover(is_automatic).unwrap_or(true));
        let mut externals = Vec::new();
        self.variable_block(name, variables, Site::ExternalVariable, |this, field| {
            let (space, ty, stored) = this.resource_type(field)?;
            let (own_set, binding) =
                (this.slot(&field.attributes, "set")?, this.slot(&field.attributes, "binding")?);
            if space == Space::PushConstant && own_set.or(binding).is_some() {
                fail!(E0252, field.name.1, "a push constant has no `set` and no `binding`");
            }
            if let Some(attribute) = Attribute::find(&field.attributes, "view") {
                if own_set.or(binding).is_some() {
                    fail!(E0252, field.name.1, "a view has the `set` and the `binding` of what it shows");
                }
                let global = this.global(name, field, space, stored);
                this.b.module.globals[global].block_tag = text(attributes, "tag");
                return this
                    .add_view(global, attribute, &mut externals)
                    .map(|()| Place::new(global.into(), ty));
            }
            if space != Space::PushConstant && binding.is_none() && !is_automatic {
                let error = error!(E0251, field.name.1, "external `{}` has no binding", field.name.0);
                return Err(error.help("give it `[binding(N)]`, or give its block `[auto_binding]`").into());
            }
            let global = this.global(name, field, space, stored);
            this.b.module.globals[global].block_tag = text(attributes, "tag");
            let count = this.descriptor_count(global).unwrap_or(1);
            externals.push(External {
                global,
                set: own_set.unwrap_or(set),
                binding,
                count,
                views: Vec::new(),
            });
            Ok(Place::new(global.into(), ty))
        });
        self.externals.push(ExternalBlock { module: self.frame.module, externals });
        Ok(())
    }

    /// Makes `view` share the binding of the one of `externals` that `attribute` names.
    fn add_view(&mut self, view: GlobalId, attribute: &Attribute, externals: &mut [External]) -> Res<()> {
        let (name, span, module) = (attribute.word().unwrap_or_default(), attribute.2, &*self.b.module);
        let is_named = |it: &&mut External| module.globals[it.global].name.rsplit('.').next() == Some(name);
        let Some(original) = externals.iter_mut().find(is_named) else {
            fail!(
                E0255,
                span,
                "no earlier variable of this block that has a binding of its own is named `{name}`"
            );
        };
        let [own, other] = [view, original.global].map(|id| {
            let Global { space, ty, .. } = module.globals[id];
            let kind = module.types.kind(module.types.innermost_element(ty));
            let binding_kind = module.types.as_texture(module.types.innermost_element(ty)).map(|texture| {
                let access =
                    if let TextureClass::Storage(_, access, _) = texture.class { Some(access) } else { None };
                (discriminant(&kind), access, texture.dimension == Dimension::Buffer, texture.attachment)
            });
            (space, binding_kind, self.descriptor_count(id))
        });
        if own != other || own.0 == Space::PushConstant {
            let error = error!(E0255, span, "this cannot be a view of `{name}`");
            return Err(error
                .note("both are buffers, samplers or storage textures, with one access, and as many of them")
                .into());
        }
        let (space, texture, _) = own;
        let is_written = space.is_shared()
            || texture.is_some_and(|(_, access, ..)| access.is_some_and(|it| it != Access::Read));
        for id in [view, original.global] {
            self.b.module.globals[id].qualifiers =
                Qualifiers { view: true, aliased: is_written, ..Qualifiers::default() };
        }
        original.views.push(view);
        Ok(())
    }

    /// `None` if only the host knows.
    fn descriptor_count(&self, global: GlobalId) -> Option<u32> {
        let (types, Global { space, ty, .. }) = (&self.b.module.types, &self.b.module.globals[global]);
        match types.kind(*ty) {
            TypeKind::Array { .. } if *space == Space::Handle || types.contents(*ty).buffer_array => {
                types.part_count(*ty)
            }
            _ => Some(1),
        }
    }

    pub(super) fn workgroup_block(&mut self, name: Option<&'a Ident>, variables: &'a [Field]) -> Res<()> {
        self.variable_block(name, variables, Site::SharedVariable, |this, field| {
            let ty = this.ty(&field.ty)?;
            let contents = this.contents(ty);
            if contents.handles || contents.runtime_array || contents.coop_matrices {
                fail!(E0250, field.ty.span(), "workgroup memory cannot hold {}", this.show(ty));
            }
            let stored = this.ir(ty);
            let global = this.global(name, field, Space::Workgroup, stored);
            this.workgroup_variables.push((global, ty));
            Ok(Place::new(global.into(), ty))
        });
        Ok(())
    }

    /// Checks that the host can make sense of the bytes of `ty`, and records that it sees them.
    pub fn check_shareable(&mut self, ty: Ty, holder: &str, span: Span) -> Res<()> {
        let contents = self.contents(ty);
        if contents.handles || contents.coop_matrices || contents.has(Scalar::Bool) {
            let error = error!(E0250, span, "{holder} cannot hold {}", self.show(ty));
            return Err(match contents.has(Scalar::Bool) {
                true => error.note("a `bool` has no layout").help("hold a `u32`, and compare it with 0"),
                false => error.note("it has no layout"),
            }
            .into());
        }
        self.share(ty);
        Ok(())
    }

    fn variable_block(
        &mut self,
        name: Option<&'a Ident>,
        variables: &'a [Field],
        site: Site,
        mut declare: impl FnMut(&mut Self, &'a Field) -> Res<Place>,
    ) {
        let block = name.map(|name| {
            let id = self.blocks.push(Block {
                name: &name.0,
                module: self.frame.module,
                variables: IndexMap::default(),
            });
            self.declare_item(name, Ok(Term::Block(id)), Role::Private);
            id
        });
        for field in variables {
            let Ident(own, span) = &field.name;
            let place =
                self.is_enabled(&field.attributes, site).and_then(|_| declare(self, field)).map(Term::Place);
            let Some(block) = block else {
                self.declare_item(&field.name, place, Role::Variable);
                continue;
            };
            let term = self.recover(place).unwrap_or(Term::Faulty);
            if let Some((_, first)) = self.blocks[block].variables.insert(own, (term, *span)) {
                self.report(already_declared(own, *span, first));
            }
        }
    }

    fn global(&mut self, block: Option<&Ident>, field: &Field, space: Space, stored: Type) -> GlobalId {
        let Ident(own, span) = &field.name;
        let name = block.map_or_else(|| own.clone(), |block| format!("{}.{own}", block.0).into());
        let global = Global {
            tag: text(&field.attributes, "tag"),
            span: self.locate(*span),
            ..Global::new(name, space, stored)
        };
        let id = self.b.module.globals.push(global);
        self.kept_globals[id] = self.modules[self.frame.module].is_root;
        id
    }

    /// An external's space, its type, and that type as it is stored.
    fn resource_type(&mut self, field: &'a Field) -> Res<(Space, Ty, Type)> {
        let span = field.ty.span();
        let (space, ty) = match self.term(&field.ty)? {
            Term::Buffer(Buffers { space, ty, is_array }) => {
                let (block, length) = self.as_array(ty).filter(|_| is_array).unwrap_or((ty, None));
                self.check_shareable(block, "a buffer", span)?;
                if is_array {
                    let block = self.ir(block);
                    return Ok((
                        space,
                        ty,
                        self.b
                            .module
                            .types
                            .buffer_array(block, length.map_or(Length::Runtime, Length::Fixed)),
                    ));
                }
                (space, ty)
            }
            term => {
                let ty = self.as_type(term, span)?;
                (self.bare_resource_space(ty, span)?, ty)
            }
        };
        let plain = self.ir(ty);
        let stored =
            if space == Space::Uniform { self.b.module.types.stored(plain, Layout::Std140) } else { plain };
        self.check_size(stored, span)?;
        Ok((space, ty, stored))
    }

    /// The space of an external that is not wrapped in a buffer type. A primitive one is a uniform buffer.
    fn bare_resource_space(&mut self, ty: Ty, span: Span) -> Res<Space> {
        let (contents, inner) = (self.contents(ty), self.innermost(ty));
        let is_primitive = inner.as_ir().is_some_and(Type::is_builtin) && !contents.runtime_array;
        if self.is_handle(ty) || self.element(ty).is_some_and(|element| self.is_handle(element)) {
            return Ok(Space::Handle);
        }
        if is_primitive && self.frame.language.has(Feature::PrimitiveExternals) {
            return Ok(Space::Uniform);
        }
        let error = error!(E0250, span, "an external cannot be of type {}", self.show(ty));
        Err(match inner {
            Ty::Struct(_) if inner == ty => {
                error.help(format!("write `uniform[{0}]` or `storage[{0}]`", self.spell(ty)))
            }
            _ if is_primitive => error
                .help("put it in a buffer, or add the line `[feature(primitive_externals)]` before `module`"),
            _ => error.note(
                "an external is a buffer, a sampler, a texture, or an array of samplers or of textures",
            ),
        }
        .into())
    }
}
