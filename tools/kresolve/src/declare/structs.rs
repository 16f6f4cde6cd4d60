//! Structs and enums.

use indexmap::IndexMap;
use kiln_ir::codes::*;
use kiln_ir::{Layout, Scalar, Span};
use kiln_syntax::{Attribute, Expr, Field, Ident, Site};

use super::{text, word};
use crate::literal::holds;
use crate::names::already_declared;
use crate::resolver::{Res, Resolver};
use crate::term::Term;
use crate::types::{EnumDef, FieldDef, StructDef, Ty};

const LAYOUTS: [(&str, Layout); 3] =
    [("std140", Layout::Std140), ("std430", Layout::Std430), ("scalar", Layout::Scalar)];

impl<'a> Resolver<'a> {
    pub(super) fn structure(
        &mut self,
        attributes: &'a [Attribute],
        name: &'a Ident,
        fields: &'a [Field],
    ) -> Res<Term> {
        let layout = LAYOUTS.into_iter().find(|(known, _)| word(attributes, "layout") == Some(known));
        let mut definition =
            StructDef::new(name.0.clone(), self.locate(name.1), layout.map(|(_, layout)| layout));
        definition.tag = text(attributes, "tag");
        definition.fields.reserve(fields.len());
        for field in fields {
            let added = self.add_field(&mut definition, field);
            definition.is_incomplete |= self.recover(added).is_none();
        }
        let ty = self.add_struct(definition);
        let ir = self.ir(ty);
        self.check_size(ir, name.1)?;
        Ok(Term::Type(ty))
    }

    pub(super) fn enumeration(
        &mut self,
        name: &'a Ident,
        ty: Option<&'a Expr>,
        variants: &'a [(Ident, Option<Expr>)],
    ) -> Res<Term> {
        let base = ty.map_or(Ok(Ty::I32), |ty| self.ty(ty))?;
        let Some(scalar) = base.as_scalar().filter(|scalar| scalar.is_integer()) else {
            fail!(E0244, ty.map_or(name.1, Expr::span), "an enum holds an integer, not {}", self.show(base));
        };
        let mut definition = EnumDef { name: &name.0, scalar, variants: IndexMap::default() };
        let mut next = 0;
        for (Ident(variant, span), value) in variants {
            let number = match value {
                Some(value) => self.constant_integer(value)?.0,
                None => next,
            };
            if !holds(scalar, number) {
                fail!(E0301, *span, "`{variant}` is {number}, which does not fit in `{}`", scalar.name());
            }
            let id = self.b.module.const_bits(scalar.ty(), number as u64);
            if let (first, Some(_)) = definition.variants.insert_full(variant, id) {
                return Err(already_declared(variant, *span, variants[first].0.1).into());
            }
            next = number + 1;
        }
        Ok(Term::Type(Ty::Enum(self.enums.push(definition))))
    }

    fn add_field(&mut self, definition: &mut StructDef, field: &'a Field) -> Res<()> {
        let Field { attributes, name: Ident(name, span), .. } = field;
        if !self.is_enabled(attributes, Site::Field)? {
            return Ok(());
        }
        if let Some(first) = definition.fields.get(name) {
            return Err(already_declared(name, *span, first.span).into());
        }
        if let Some((open, last)) = definition.fields.last()
            && self.contents(last.ty).runtime_array
        {
            let error = error!(E0241, last.span, "`{open}` is a `dyn_array`, so it must be the last field");
            return Err(error.note_at(*span, "this field follows it").into());
        }
        let ty = self.ty(&field.ty)?;
        self.check_field_type(ty, definition.layout, field.ty.span())?;
        let interface = self.interface(field, ty)?;
        let tag = text(attributes, "tag");
        definition
            .fields
            .insert(name.clone(), FieldDef { ty, span: self.locate(*span), tag, interface, left_out: None });
        Ok(())
    }

    fn check_field_type(&mut self, ty: Ty, layout: Option<Layout>, span: Span) -> Res<()> {
        let contents = self.contents(ty);
        if contents.handles {
            fail!(E0240, span, "a struct cannot hold {}", self.show(ty));
        }
        if contents.runtime_array && matches!(ty, Ty::Struct(_)) {
            fail!(E0241, span, "{} ends in a `dyn_array`, so it can only be a whole buffer", self.show(ty));
        }
        let Some((name, _)) = LAYOUTS.into_iter().find(|(_, known)| Some(*known) == layout) else {
            return Ok(());
        };
        if self.innermost_scalar(ty) == Some(Scalar::Bool) || contents.coop_matrices {
            let error = error!(E0242, span, "{} has no `{name}` layout", self.show(ty));
            return Err(if contents.coop_matrices {
                error
            } else {
                error.help("hold a `u32`, and compare it with 0")
            }
            .into());
        }
        match ty {
            Ty::Struct(inner) if self.structs[inner].layout != layout => {
                let error = error!(
                    E0243,
                    span,
                    "{} lacks the `{name}` layout of the struct that holds it",
                    self.show(ty)
                );
                Err(error.note_at(self.structs[inner].span, format!("this needs `[layout({name})]`")).into())
            }
            _ => Ok(()),
        }
    }
}
