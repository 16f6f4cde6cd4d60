//! The instructions and built-ins that read a ballot, as arithmetic on its four words.

use super::left_out;
use kiln_ir::{Builtin, Op, Scalar, Type, Value, Values};
use rspirv::spirv::{BuiltIn, GroupOperation, Op as Opcode};

use super::binary::Inst;
use super::{Code, damaged, unsupported};
use kiln_build::{Checked, Result};

const BALLOT: Type = Type::vector(Scalar::U32, 4);

impl Code<'_, '_, '_> {
    /// `inst` has lost its scope operand.
    pub(super) fn ballot(&mut self, inst: &Inst) -> Result<Value> {
        match inst.op {
            Opcode::GroupNonUniformInverseBallot => {
                let lane = self.b.builtin(Builtin::SubgroupInvocationIndex);
                self.ballot_bit(inst, lane)
            }
            Opcode::GroupNonUniformBallotBitExtract => {
                let lane = self.count(inst.word(1)?)?;
                self.ballot_bit(inst, lane)
            }
            Opcode::GroupNonUniformBallotBitCount => {
                let counted = match inst.known(0, GroupOperation::from_u32)? {
                    GroupOperation::Reduce => self.whole_subgroup(),
                    GroupOperation::InclusiveScan => self.lanes_before_mine(1),
                    GroupOperation::ExclusiveScan => self.lanes_before_mine(0),
                    other => return Err(unsupported(format!("a `{other:?}` of a ballot's bits"))),
                };
                let bits = self.masked_ballot(inst.word(1)?, counted)?;
                let (counts, ones) = (self.b.op(Op::CountOnes, &[bits]), self.b.bits(BALLOT, 1));
                Ok(self.b.op(Op::Dot, &[counts, ones]))
            }
            Opcode::GroupNonUniformBallotFindLSB => {
                self.find_in_ballot(inst, Op::FirstTrailingBit, [3, 2, 1, 0])
            }
            Opcode::GroupNonUniformBallotFindMSB => {
                self.find_in_ballot(inst, Op::FirstLeadingBit, [0, 1, 2, 3])
            }
            op => Err(left_out::instruction(op)),
        }
    }

    /// The value of a built-in, if it is one of the masks.
    pub(super) fn subgroup_mask(&mut self, builtin: BuiltIn) -> Option<Value> {
        let (all, without) = match builtin {
            BuiltIn::SubgroupLtMask => return Some(self.lanes_before_mine(0)),
            BuiltIn::SubgroupLeMask => return Some(self.lanes_before_mine(1)),
            BuiltIn::SubgroupEqMask => (self.lanes_before_mine(1), self.lanes_before_mine(0)),
            BuiltIn::SubgroupGeMask => (self.whole_subgroup(), self.lanes_before_mine(0)),
            BuiltIn::SubgroupGtMask => (self.whole_subgroup(), self.lanes_before_mine(1)),
            _ => return None,
        };
        Some(self.b.op(Op::Xor, &[all, without]))
    }

    fn ballot_bit(&mut self, inst: &Inst, lane: Value) -> Result<Value> {
        let ([ballot], [zero, one, five]) = (self.values(inst)?, [0, 1, 5].map(|number| self.b.u32(number)));
        let position = self.b.apply(Op::Shr, &[lane, five])?;
        let word = self.b.apply(Op::ExtractDynamic, &[ballot, position])?;
        let shifted = self.b.apply(Op::Shr, &[word, lane])?;
        let bit = self.b.apply(Op::And, &[shifted, one])?;
        self.b.apply(Op::Ne, &[bit, zero])
    }

    /// Of the words in `order` that have a bit set, the last decides.
    fn find_in_ballot(&mut self, inst: &Inst, search: Op, order: [u32; 4]) -> Result<Value> {
        let subgroup = self.whole_subgroup();
        let bits = self.masked_ballot(inst.word(0)?, subgroup)?;
        let (zero, mut found) = (self.b.u32(0), self.b.u32(u32::MAX));
        for index in order {
            let (word, base) = (self.b.extract(bits, index), self.b.u32(index * 32));
            let (position, has_bit) = (self.b.op(search, &[word]), self.b.op(Op::Ne, &[word, zero]));
            let lane = self.b.op(Op::Add, &[base, position]);
            found = self.b.op(Op::Select, &[has_bit, lane, found]);
        }
        Ok(found)
    }

    fn masked_ballot(&mut self, id: u32, mask: Value) -> Result<Value> {
        match self.value(id)? {
            ballot if self.b.type_of(ballot) == BALLOT => Ok(self.b.op(Op::And, &[ballot, mask])),
            _ => Err(damaged("a ballot must be four unsigned words")),
        }
    }

    fn whole_subgroup(&mut self) -> Value {
        let size = self.b.builtin(Builtin::SubgroupSize);
        self.first_lanes(size)
    }

    /// The lanes below this invocation's, and `more` after those.
    fn lanes_before_mine(&mut self, more: u32) -> Value {
        let count = [self.b.builtin(Builtin::SubgroupInvocationIndex), self.b.u32(more)];
        let count = self.b.op(Op::Add, &count);
        self.first_lanes(count)
    }

    fn first_lanes(&mut self, count: Value) -> Value {
        let (zero, ones) = (self.b.u32(0), self.b.u32(u32::MAX));
        let word = |index: u32| {
            let base = self.b.u32(index * 32);
            let reach = self.b.op(Op::Max, &[count, base]);
            let bits = self.b.op(Op::Sub, &[reach, base]);
            self.b.op(Op::ExtractBits, &[ones, zero, bits])
        };
        let words: Values = (0..4).map(word).collect();
        self.b.construct(BALLOT, &words)
    }
}
