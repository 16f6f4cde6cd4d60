//! Pure ops on a module's constants.

use smallvec::SmallVec;

use super::{Bits, Words, evaluate};
use crate::{ConstId, ConstantKind, Module, Op, Type, limits};

/// An `Insert` into a constant with more parts than this stays an op, or a run of them would take quadratic
/// time and memory.
const INSERT_PARTS: u32 = 1024;

impl Module {
    /// The constant that a well-typed `op` gives on `args`.
    ///
    /// `None` if the op is not pure, if it indexes out of range, or if no constant of a sensible size can hold
    /// the result.
    pub fn fold(&mut self, op: Op, args: &[ConstId], result: Type) -> Option<ConstId> {
        match (op, args) {
            (crate::gradient_op!(), &[value, ..]) => Some(value),
            (Op::Construct, parts) => (self.types.leaves(result) <= limits::CONSTANT_ELEMENTS)
                .then(|| self.const_parts(result, parts)),
            (Op::Splat, &[lane]) if result.is_vector() => {
                Some(self.const_bits(result, self.as_bits(lane.into())?))
            }
            (Op::Splat, &[lane]) => self.is_zero(lane.into()).then(|| self.const_zero(result)),
            (Op::Extract(index), &[whole]) => self.const_part(whole, index),
            (Op::ExtractDynamic, &[whole, index]) => {
                self.const_part(whole, self.as_bits(index.into())? as u32)
            }
            (Op::Insert(index), &[whole, part]) => {
                let count = self.types.part_count(result).filter(|&count| count <= INSERT_PARTS)?;
                let parts =
                    (0..count).map(|at| if at == index { Some(part) } else { self.const_part(whole, at) });
                let parts: Vec<ConstId> = parts.collect::<Option<_>>()?;
                self.fold(Op::Construct, &parts, result)
            }
            (Op::Swizzle(swizzle), &[whole]) => {
                let lanes = swizzle.lanes().iter().map(|&lane| self.const_part(whole, lane.into()));
                let lanes: Words<ConstId> = lanes.collect::<Option<_>>()?;
                Some(self.const_parts(result, &lanes))
            }
            (Op::Select, &[condition, a, b]) if self.constants[condition].ty == Type::BOOL => {
                Some(if self.is_zero(condition.into()) { b } else { a })
            }
            // Most of what is folded, and far cheaper without the lists below.
            (_, &[x, y])
                if let (Some(left), Some(right)) = (self.as_bits(x.into()), self.as_bits(y.into())) =>
            {
                let operands = [(self.constants[x].ty, &[left][..]), (self.constants[y].ty, &[right])];
                let words = evaluate(&mut Bits, op, &operands, result)?;
                Some(self.const_from_words(result, &words))
            }
            _ => {
                let words: SmallVec<[Words; 4]> =
                    args.iter().map(|&arg| self.const_words(arg)).collect::<Option<_>>()?;
                let operands: SmallVec<[(Type, &[u64]); 4]> = args
                    .iter()
                    .zip(&words)
                    .map(|(&arg, words)| (self.constants[arg].ty, &words[..]))
                    .collect();
                let words = evaluate(&mut Bits, op, &operands, result)?;
                Some(self.const_from_words(result, &words))
            }
        }
    }

    /// The bits of each scalar of a constant scalar, vector or matrix.
    pub fn const_words(&self, id: ConstId) -> Option<Words> {
        let constant = &self.constants[id];
        match &constant.kind {
            ConstantKind::Scalar(bits) => Some(smallvec::smallvec![*bits]),
            ConstantKind::Parts(parts) if constant.ty.is_builtin() => {
                Some(parts.iter().filter_map(|&part| self.const_words(part)).flatten().collect())
            }
            _ => None,
        }
    }

    /// The scalar, vector or matrix whose scalars have these bits.
    pub fn const_from_words(&mut self, ty: Type, words: &[u64]) -> ConstId {
        let Some((part, _)) = self.types.element(ty) else { return self.const_bits(ty, words[0]) };
        let parts: Words<ConstId> =
            words.chunks(part.lanes().into()).map(|words| self.const_from_words(part, words)).collect();
        self.const_parts(ty, &parts)
    }
}
