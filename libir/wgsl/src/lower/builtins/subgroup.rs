//! The subgroup and quad functions.

use kiln_ir::{Class, Combiner, Op, Signature, Stage, Values};

use super::Call;
use crate::errors::Result;
use crate::extensions::Extension;
use crate::lower::{Code, Operand, Phase};
use crate::syntax::Lane;
use crate::types::Ty;

const LARGEST_SUBGROUP: i128 = 128;

impl Code<'_> {
    pub(super) fn subgroup(&mut self, op: Op, call: &mut Call) -> Result<Operand> {
        self.require_subgroups(call.name, call.span)?;
        // The standard's extension has its rules. wgpu's subgroups, which need no `enable`, reach further.
        if self.program.extensions.has(Extension::Subgroups) {
            self.restrict(call.name, call.span, &[Stage::Fragment, Stage::Compute]);
        }
        if op == Op::SubgroupBallot && call.args.is_empty() {
            strictly!(self.messages, call.span, "only wgpu has `subgroupBallot` without a condition");
            call.args.push(Operand {
                ty: Ty::BOOL,
                value: self.b.bool(true),
                phase: Phase::Const,
                span: call.span,
            });
        }
        let ty = match (op, op.signature()) {
            (_, Signature::Fixed(params, Some(result))) => {
                self.exactly(call, &[Ty::BOOL][..params.len()]).map(|()| Ty::of_lanes(result))?
            }
            (Op::SubgroupCombine(Combiner::And | Combiner::Or | Combiner::Xor, _), _) => {
                self.alike(call, 1, Class::Integer, false)?
            }
            (_, Signature::Exchange) => {
                let [value @ Operand { ty: Ty::Lanes(lane, _), .. }, source] = *call.args else {
                    return Err(self.cannot_take(call, "a number or a vector of them, and an integer"));
                };
                if lane == Lane::BOOL {
                    return Err(self.cannot_take(call, "numbers"));
                }
                call.args[0] = self.concretize(value)?;
                call.args[1] = self.source_lane(op, source, call.name)?;
                call.args[0].ty
            }
            _ => self.alike(call, 1, Class::Number, false)?,
        };
        Ok(self.run(op, &call.args.iter().map(|arg| arg.value).collect::<Values>(), ty, call.span))
    }

    /// The operand that says whose value to take, as a `u32`.
    fn source_lane(&mut self, op: Op, source: Operand, name: &str) -> Result<Operand> {
        let is_relative =
            matches!(op, Op::SubgroupShuffleUp | Op::SubgroupShuffleDown | Op::SubgroupShuffleXor);
        if is_relative && source.ty == Ty::I32 {
            strictly!(self.messages, source.span, "`{name}` takes a `u32` here");
        }
        let source = self.as_index(source, "a lane")?;
        if matches!(op, Op::SubgroupBroadcast | Op::QuadBroadcast) && source.phase != Phase::Const {
            // wgpu takes whatever it has folded.
            if source.value.as_local().is_some() || self.messages.is_strict {
                return Err(self
                    .not_fixed(source, "a broadcast's lane")
                    .help("use `subgroupShuffle`")
                    .into());
            }
        }
        let lanes = if op == Op::QuadBroadcast { 4 } else { LARGEST_SUBGROUP };
        if let Some(lane) = self.constant_integer(source).filter(|lane| !(0..lanes).contains(lane)) {
            fail!(INVALID, source.span, "`{name}` takes 0 to {} here, not {lane}", lanes - 1);
        }
        match source.value.as_const() {
            Some(_) => self.cast(Operand { phase: Phase::Const, ..source }, Lane::U32, source.span),
            None if source.ty == Ty::U32 => Ok(source),
            None => self.compute(Op::Bitcast, &[source], Ty::U32, source.span),
        }
    }
}
