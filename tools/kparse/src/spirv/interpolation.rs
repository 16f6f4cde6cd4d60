//! Interpolation and invariance, which may stand on a varying or on any member within it.

use kiln_ir::{Interpolation, Sampling};
use rspirv::spirv::{Decoration, Op as Opcode, StorageClass};
use rustc_hash::FxHashSet;

use super::binary::{Id, Inst};
use super::outline::{Outline, Target};
use super::{Reader, unsupported};
use kiln_build::Result;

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
