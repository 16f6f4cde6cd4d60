//! [Tags each NaN](crate::nans) with its origin.

use kiln_ir::{Op, Scalar};

use super::Executor;
use crate::nans::{Cause, Origin, tagged};
use crate::program::{NanTag, Regs};
use crate::state::lanes;

impl Executor<'_, '_> {
    pub(super) fn tag_nan(&mut self, tag: &NanTag) {
        for lane in lanes(self.computing()) {
            let mut bits = self.subgroup.registers.get(tag.value, lane);
            if tag.scalar.decode(bits).is_nan() && self.device.nans.number(tag.scalar, bits).is_none() {
                let origin = match self.nan_operand(tag, lane) {
                    Some((scalar, operand)) => self.device.nans.number(scalar, operand),
                    None => self.add_origin(tag, lane),
                };
                bits = tagged(tag.scalar, origin);
            }
            self.subgroup.registers.set(tag.out, lane, bits);
        }
    }

    fn nan_operand(&self, tag: &NanTag, lane: usize) -> Option<(Scalar, u64)> {
        let is_shared = matches!(tag.cause, Cause::Op(Op::SubgroupCombine(..)));
        let sources = lanes(if is_shared { self.subgroup.active } else { 1 << lane });
        let scalars = tag.operands.iter().flat_map(|(scalar, regs)| regs.iter().map(|&reg| (*scalar, reg)));
        let mut values = scalars.flat_map(|(scalar, reg)| {
            sources.clone().map(move |source| (scalar, self.subgroup.registers.get(reg, source)))
        });
        values.find(|&(scalar, bits)| scalar.decode(bits).is_nan())
    }

    fn add_origin(&mut self, tag: &NanTag, lane: usize) -> Option<usize> {
        let show = |(scalar, regs): &(Scalar, Regs)| {
            let number = |bits| match scalar {
                Scalar::F64 => format!("{:?}", scalar.decode(bits)),
                _ if scalar.is_float() => format!("{:?}", scalar.decode(bits) as f32),
                _ => scalar.integer(bits).to_string(),
            };
            let numbers: Vec<_> =
                regs.iter().map(|&reg| number(self.subgroup.registers.get(reg, lane))).collect();
            if let [only] = &numbers[..] { only.clone() } else { format!("({})", numbers.join(", ")) }
        };
        let operands: Vec<String> = tag.operands.iter().map(show).collect();
        let invocation = self.device.invocation(self.kernel, self.subgroup.who(lane));
        self.device.nans.add(Origin {
            span: self.program.spans[self.subgroup.pc],
            cause: tag.cause.clone(),
            details: Some((invocation, operands.join(", "))),
        })
    }
}
