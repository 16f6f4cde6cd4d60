//! Interpolation and invariance, which may stand on a varying or on any member within it; and interpolating anew.

use kiln_ir::{Interpolant, Interpolation, Op, PixelPoint, Sampling, Scalar, Type, Value};
use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};
use rustc_hash::FxHashSet;

use super::binary::{Id, Inst};
use super::memory::Item;
use super::outline::{Outline, Target};
use super::selected::trace;
use super::varyings::Kind;
use super::{Code, Reader, unsupported};
use kiln_build::{Checked, Result};

/// No device has as many.
pub const MOST_LOCATIONS: u32 = 256;

/// The decorations of a varying that its members inherit.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Inherited {
    pub interpolation: Interpolation,
    pub sampling: Sampling,
    pub is_invariant: bool,
}

impl Reader<'_> {
    /// What decorations say of the numbers in `target`, which is the variable `inst` or a member of it. Members
    /// further in, as in an array of blocks, share one [`kiln_ir::Location`], so an input's must be interpolated
    /// alike. Vulkan ignores an output's interpolation.
    pub(super) fn inherited(&self, inst: &Inst, target: Target) -> Result<Inherited> {
        let outline = self.outline;
        let ty = match target {
            Target(block, Some(index)) => self.field(block, index)?.ty,
            Target(_, None) => outline.pointee(inst.ty)?,
        };
        let outer = Inherited::default().with(outline, inst.id.into()).with(outline, target);
        let (mut pending, mut seen) = (vec![(ty, outer)], FxHashSet::<(Id, Inherited)>::default());
        let is_input = inst.word(0)? == StorageClass::Input as u32;
        let mut all: Option<Inherited> = None;
        while let Some((ty, inherited)) = pending.pop() {
            let declared = outline.definition(ty)?;
            match declared.op {
                Opcode::TypeArray => pending.push((declared.word(0)?, inherited)),
                Opcode::TypeStruct if !seen.insert((ty, inherited)) => {}
                Opcode::TypeStruct => {
                    for (member, &inner) in self.members(ty).zip(declared.operands) {
                        let placing = [Decoration::Location, Decoration::Component, Decoration::BuiltIn];
                        if let Some(placed) = placing.into_iter().find(|&it| outline.has(member, it)) {
                            return Err(unsupported(format!("`{placed:?}` on a nested member of a varying")));
                        }
                        pending.push((inner, inherited.with(outline, member)));
                    }
                }
                _ => {
                    let all = all.get_or_insert(inherited);
                    if is_input
                        && (all.interpolation, all.sampling) != (inherited.interpolation, inherited.sampling)
                    {
                        let error = unsupported("a varying whose nested members differ in interpolation");
                        return Err(error.help("give those members varyings of their own"));
                    }
                    all.is_invariant |= inherited.is_invariant;
                }
            }
        }
        Ok(all.unwrap_or(outer))
    }
}

impl Code<'_, '_, '_> {
    /// Interpolates the whole variable, and takes the part that is asked for. The rest is dead code.
    pub(super) fn interpolate(&mut self, call: &Inst, point: PixelPoint) -> Result<Value> {
        let pointer = call.word(0)?;
        let (root, chain) = trace(self.reader.outline, pointer)?;
        let variable = self.reader.varyings.get(&root.id).filter(|variable| variable.is_input).cloned();
        let variable = variable.ok_or_else(|| unsupported("interpolating anew what is no input variable"))?;
        let operand = match point {
            PixelPoint::Centroid => None,
            PixelPoint::Sample => {
                Some(self.value(call.word(1)?).and_then(|index| self.b.cast(index, Scalar::U32))?)
            }
            PixelPoint::Offset => {
                Some(self.value(call.word(1)?).and_then(|offset| self.b.cast(offset, Scalar::F32))?)
            }
        };
        let as_given = self.item(root.id)?;
        let mut parts = Vec::new();
        for (index, varying) in variable.parts.iter().enumerate() {
            parts.push(match (varying.as_ref().map(|it| (it.kind, it.ty)), &as_given) {
                (Ok((Kind::Located(at, lane), ty)), _) if at.interpolation != Interpolation::Flat => {
                    let first = Interpolant { location: at.location.try_into().unwrap_or(u16::MAX), lane };
                    Item::ReadOnly(self.interpolate_all(ty, first, point, operand)?)
                }
                (_, Item::Block(members)) => members[index].clone(),
                _ => as_given.clone(),
            });
        }
        let whole = if variable.is_block { Item::Block(parts.into()) } else { parts.remove(0) };
        let part = self.part_pointer(whole, self.reader.outline.pointee(root.ty)?, &chain)?;
        self.load(part, call.ty)
    }

    fn interpolate_all(
        &mut self,
        ty: Type,
        mut next: Interpolant,
        point: PixelPoint,
        operand: Option<Value>,
    ) -> Result<Value> {
        if ty.as_scalar().is_some() {
            let is_float = matches!(ty, Type::F16 | Type::F32);
            return if is_float {
                self.b.make(Op::Interpolate(next, point), ty, operand.as_slice())
            } else {
                Ok(self.b.zero(ty))
            };
        }
        if self.b.module.types.location_count(ty) > MOST_LOCATIONS {
            return Err(unsupported(format!(
                "interpolating anew an input of more than {MOST_LOCATIONS} locations"
            )));
        }
        let mut parts = Vec::new();
        while let Some((stored, _)) = self.b.module.types.part(ty, parts.len() as u32) {
            let part = self.b.module.types.plain(stored);
            parts.push(self.interpolate_all(part, next, point, operand)?);
            if ty.is_vector() {
                next.lane += 1;
            } else {
                next.location = next.location.saturating_add(self.b.module.types.location_count(part) as u16);
            }
        }
        self.b.compose(ty, &parts)
    }
}

impl Inherited {
    fn with(mut self, outline: &Outline, target: Target) -> Inherited {
        let has = |decoration| outline.has(target, decoration);
        if has(Decoration::Flat) {
            self.interpolation = Interpolation::Flat;
        } else if has(Decoration::NoPerspective) && self.interpolation != Interpolation::Flat {
            self.interpolation = Interpolation::Linear;
        }
        if has(Decoration::Sample) {
            self.sampling = Sampling::Sample;
        } else if has(Decoration::Centroid) && self.sampling != Sampling::Sample {
            self.sampling = Sampling::Centroid;
        }
        self.is_invariant |= has(Decoration::Invariant);
        self
    }
}
