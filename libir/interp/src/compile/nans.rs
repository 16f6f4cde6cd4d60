//! Adds the instructions that [tag each NaN](crate::nans) with its origin.

use std::rc::Rc;

use kiln_ir::{Op, Scalar, Signature, Space, Type};

use super::Compiler;
use super::values::scalars;
use crate::nans::Cause;
use crate::program::{Instr, NanTag, Reg, Regs};

impl Compiler<'_> {
    /// The tagged `result` of an op, whose operands have these `types` and are in `args`.
    pub(super) fn track_op(
        &mut self,
        op: Op,
        types: &[Type],
        args: &[Rc<[Reg]>],
        ty: Type,
        result: Rc<[Reg]>,
    ) -> Rc<[Reg]> {
        let space = types.first().and_then(|first| first.as_pointer()).map(|(space, _)| space);
        let cause = match op {
            _ if ty.is_pointer() => return result,
            Op::Texture(_) => Cause::Texture,
            _ if space.is_some_and(Space::is_buffer) && op.row().reads.is_some() => Cause::Buffer,
            Op::Bitcast | Op::SubgroupCombine(..) | Op::SubgroupCombineCluster(_) | Op::Builtin(_) => {
                Cause::Op(op)
            }
            _ if op.is_arithmetic() => Cause::Op(op),
            // The rest only move bits, and so tags.
            _ => return result,
        };
        let is_lanewise = matches!(op.signature(), Signature::Lanes(..) | Signature::Scaled(..));
        let has_operands = matches!(cause, Cause::Op(_));
        self.track(ty, &result, cause, |lane| {
            let operand = |(ty, regs): (&Type, &Rc<[Reg]>)| {
                let regs = if is_lanewise { &regs[lane % regs.len()..][..1] } else { &regs[..] };
                Some((ty.scalar().filter(|_| has_operands)?, regs.into()))
            };
            types.iter().zip(args).filter_map(operand).collect()
        })
    }

    /// A constant's registers serve all its uses, so a NaN gets its tag in others.
    pub(super) fn track_constant(&mut self, ty: Type, regs: Rc<[Reg]>) -> Rc<[Reg]> {
        let is_nan = |(place, &reg): (Option<(u32, Scalar)>, &Reg)| {
            place.zip(self.as_constant(reg)).is_some_and(|((_, scalar), bits)| scalar.decode(bits).is_nan())
        };
        if !scalars(&self.module.types, ty).into_iter().zip(&regs[..]).any(is_nan) {
            return regs;
        }
        self.track(ty, &regs, Cause::Constant, |_| Vec::new())
    }

    /// `operands` gives those of each scalar of the value.
    fn track(
        &mut self,
        ty: Type,
        regs: &[Reg],
        cause: Cause,
        operands: impl Fn(usize) -> Vec<(Scalar, Regs)>,
    ) -> Rc<[Reg]> {
        let mut tagged = regs.to_vec();
        for (at, place) in scalars(&self.module.types, ty).into_iter().enumerate() {
            if let Some((_, scalar)) = place.filter(|(_, scalar)| scalar.is_float()) {
                tagged[at] = self.temporary();
                self.tag_nan(tagged[at], regs[at], scalar, cause.clone(), operands(at));
            }
        }
        tagged.into()
    }

    pub(super) fn tag_nan(
        &mut self,
        out: Reg,
        value: Reg,
        scalar: Scalar,
        cause: Cause,
        operands: Vec<(Scalar, Regs)>,
    ) {
        self.emit(Instr::TagNan(Box::new(NanTag { out, value, scalar, cause, operands })));
    }
}
