//! Structs, and their layout.

use kiln_ir::Layout;
use rustc_hash::FxHashMap;

use super::Code;
use super::attributes::Site;
use super::placement::Parts;
use crate::errors::{Fault, Result};
use crate::program::{check_name, declared_twice};
use crate::syntax::{Field, Ident};
use crate::types::{Member, Ty};

/// The room that a member asks for, in bytes.
struct Footprint {
    align: u32,
    size: u64,
}

impl<'a> Code<'a> {
    pub(super) fn structure(&mut self, name: Ident, fields: &'a [Field]) -> Result<Ty> {
        if fields.is_empty() {
            fail!(INVALID, name.span, "a struct needs a member");
        }
        let (mut members, mut stored, mut seen) = (Vec::new(), Vec::new(), FxHashMap::default());
        let (mut end, mut align) = (0u64, 1);
        for (position, field) in fields.iter().enumerate() {
            if let Some(first) = seen.insert(field.name.symbol, field.name.span) {
                self.messages.add(declared_twice(&self.tree[field.name.symbol], field.name.span, first));
            }
            let outcome = self.member(field, position + 1 == fields.len());
            let Some((member, footprint)) = self.messages.recover(outcome) else { continue };
            let offset = end.next_multiple_of(footprint.align.into());
            (end, align) = (offset + footprint.size, align.max(footprint.align));
            let ir = kiln_ir::Member::new(member.name.clone(), self.ir(member.ty));
            stored.push(kiln_ir::Member { offset: saturate(offset), ..ir });
            members.push(member);
        }
        if members.len() < fields.len() {
            return Err(Fault::ECHO);
        }
        self.check_locations(members.iter().map(|member| (&member.io, member.ty)), name.span)?;

        // In the IR a run-time array counts as empty, and nothing pads it.
        let is_open = self.b.module.types.contents(stored[stored.len() - 1].ty).runtime_array;
        let size = saturate(if is_open { end } else { end.next_multiple_of(align.into()) });
        let definition = kiln_ir::Struct { name: self.ir_name(), members: stored, size, align, tag: None };
        let ir = self.b.module.types.intern_struct(definition);
        let ty = self.tables.types.add_struct(self.ir_name(), members, ir, None);
        self.check_limits(ty, name.span).map(|()| ty)
    }

    fn member(&mut self, field: &'a Field, is_last: bool) -> Result<(Member, Footprint)> {
        let (name, span) = (self.tree[field.name.symbol].clone(), field.name.span);
        check_name(&name, span)?;
        self.check_attributes(&field.attributes, Site::Member)?;
        let ty = self.ty(field.ty)?;
        let runtime_array = matches!(ty, Ty::Array(_));
        if runtime_array && !is_last {
            let allowed = Parts { atomics: true, ..Parts::NONE };
            self.refuse_parts(
                ty,
                allowed,
                "a member that is not its struct's last",
                self.tree[field.ty].span,
            )?;
        }
        let allowed = Parts { atomics: true, runtime_array, ..Parts::NONE };
        self.refuse_parts(ty, allowed, "a member", self.tree[field.ty].span)?;
        let footprint = self.footprint(field, ty)?;
        Ok((Member { name, ty, io: self.io(&field.attributes, ty, span)? }, footprint))
    }

    fn footprint(&mut self, field: &'a Field, ty: Ty) -> Result<Footprint> {
        let (ir, attributes) = (self.ir(ty), &field.attributes);
        let (natural_align, natural_size) =
            (self.b.module.types.align(ir, Layout::Std430), self.b.module.types.size(ir));
        let align = self.numeric_attribute(attributes, "align")?.unwrap_or(natural_align);
        let size = self.numeric_attribute(attributes, "size")?.map(u64::from);
        let place =
            |name| self.attribute(attributes, name).map_or(field.name.span, |attribute| attribute.span);
        if !align.is_power_of_two() {
            fail!(INVALID, place("align"), "an alignment is a power of two, which {align} is not");
        }
        if align < natural_align {
            fail!(
                INVALID,
                place("align"),
                "{} needs an alignment of at least {natural_align}",
                self.show(ty)
            );
        }
        match size {
            Some(_) if self.b.module.types.contents(ir).runtime_array => {
                fail!(INVALID, place("size"), "an array without a length has no `@size`")
            }
            Some(size) if size < natural_size => {
                fail!(INVALID, place("size"), "{} needs a size of at least {natural_size}", self.show(ty))
            }
            _ => Ok(Footprint { align, size: size.unwrap_or(natural_size) }),
        }
    }
}

/// What does not fit is past the limit on a type's size.
fn saturate(bytes: u64) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}
