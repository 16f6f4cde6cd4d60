//! `OpSwitch`. The IR's cases do not fall through, so cases that do share one arm, in which each but the last
//! runs only if the selector entered at it or before it:
//!
//! ```text
//! case 1: a; case 2: b; break;      case 1, 2: if s == 1 { a }; b
//! ```

use kiln_ir::{Case, Exit, Op, Scalar, Value};
use rspirv::spirv::Op as Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::binary::Id;
use super::flow::{Step, unstructured};
use super::outline::Block;
use super::{Code, damaged};
use kiln_build::{End, Result};

/// One block that the switch branches to.
struct Clause {
    block: Id,
    values: Vec<u32>,
    is_default: bool,
}

impl<'w> Code<'_, 'w, '_> {
    pub(super) fn switch(&mut self, header: &'w Block<'w>, merge: Id) -> Result<Step> {
        let [selector, default] = header.terminator.words()?;
        let selector = self.value(selector)?;
        let (selector, targets) = self.as_words(selector, header.terminator.rest(2))?;
        let (clauses, positions) = clauses(&targets, default);
        if clauses.len() == 1 {
            return self.scope(header.id, default, merge);
        }
        // A phi is read only just after an edge has written it, so writing them all does no harm.
        clauses.iter().try_for_each(|clause| self.cross(header.id, clause.block))?;
        let label = self.flow.open_target(merge);
        let (mut cases, mut default, mut arms) = (Vec::new(), None, Vec::new());
        for chain in self.chains(&clauses, &positions)? {
            let region = self.arm(Some(label), |code| code.chain(selector, &chain))?;
            match chain.iter().any(|clause| clause.is_default) {
                true => default = Some(region),
                false => cases
                    .push(Case { values: chain.iter().flat_map(|it| &it.values).copied().collect(), region }),
            }
            arms.push(region);
        }
        self.flow.close_target();
        self.flow.jumps.land(&mut self.b, label, &arms);
        self.b.push_switch(selector, cases, default.expect("each clause is in a chain"));
        Ok(Step::after(End::after(&self.b.body, &arms), merge))
    }

    /// A selector of 32 bits, and pairs of a value and a block. One of another width becomes the number of its pair.
    fn as_words(&mut self, selector: Value, targets: &[u32]) -> Result<(Value, Vec<u32>)> {
        let ty = self.b.type_of(selector);
        let scalar = ty.as_scalar().filter(|scalar| scalar.is_integer());
        let scalar = scalar.ok_or_else(|| damaged("a switch needs an integer"))?;
        if scalar.bits() == 32 {
            return Ok((selector, targets.to_vec()));
        }
        let (mut number, mut pairs) = (self.b.u32(0), Vec::new());
        for (target, position) in targets.chunks_exact(scalar.bytes().div_ceil(4) as usize + 1).zip(1..) {
            let (block, literal) = target.split_last().expect("a block follows each value");
            let value =
                self.b.bits(ty, literal.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word)));
            let operands = [self.b.op(Op::Eq, &[selector, value]), self.b.u32(position), number];
            number = self.b.op(Op::Select, &operands);
            pairs.extend([position, *block]);
        }
        Ok((number, pairs))
    }

    /// Groups the clauses so that each falls through to the next of its group.
    fn chains<'c>(
        &self,
        clauses: &'c [Clause],
        positions: &FxHashMap<Id, usize>,
    ) -> Result<Vec<Vec<&'c Clause>>> {
        let mut seen = FxHashSet::default();
        let next = clauses.iter().map(|clause| self.falls_to(clause.block, positions, &mut seen));
        let next = next.collect::<Result<Vec<_>>>()?;
        let fallen_to: FxHashSet<usize> = next.iter().copied().flatten().collect();
        let (mut chains, mut is_placed) = (Vec::new(), vec![false; clauses.len()]);
        for first in (0..clauses.len()).filter(|position| !fallen_to.contains(position)) {
            let mut chain = Vec::new();
            for position in std::iter::successors(Some(first), |&position| next[position]) {
                if std::mem::replace(&mut is_placed[position], true) {
                    return Err(unstructured(clauses[position].block));
                }
                chain.push(&clauses[position]);
            }
            chains.push(chain);
        }
        match is_placed.iter().position(|is_placed| !is_placed) {
            Some(in_cycle) => Err(unstructured(clauses[in_cycle].block)),
            None => Ok(chains),
        }
    }

    /// The other clause that the one at `start` runs into.
    fn falls_to(
        &self,
        start: Id,
        positions: &FxHashMap<Id, usize>,
        seen: &mut FxHashSet<Id>,
    ) -> Result<Option<usize>> {
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            if self.flow.target(id).is_some() {
                continue;
            }
            if let Some(&position) = positions.get(&id).filter(|_| id != start) {
                return Ok(Some(position));
            }
            if seen.insert(id) {
                let terminator = self.flow.block(id)?.terminator;
                match terminator.op {
                    Opcode::Branch => pending.extend(terminator.operands),
                    Opcode::BranchConditional => pending.extend(terminator.rest(1).iter().take(2)),
                    Opcode::Switch => {
                        let is_long =
                            self.value_type(self.type_id(terminator.word(0)?)?)?.scalar().map(Scalar::bits)
                                == Some(64);
                        pending.extend(terminator.rest(1).iter().step_by(2 + usize::from(is_long)))
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    fn chain(&mut self, selector: Value, chain: &[&Clause]) -> Result<End> {
        let mut has_entered = None;
        for (position, pair) in chain.windows(2).enumerate() {
            let condition = if pair[0].is_default {
                let later = chain[position + 1..].iter().flat_map(|clause| &clause.values);
                let enters_later = self.equals_any(selector, later, None);
                self.b.op(Op::Not, &[enters_later])
            } else {
                self.equals_any(selector, &pair[0].values, has_entered)
            };
            has_entered = Some(condition);
            let label = self.flow.open_target(pair[1].block);
            let region = self.arm(Some(label), |code| code.walk(pair[0].block))?;
            self.flow.close_target();
            self.flow.jumps.land(&mut self.b, label, &[region]);
            let nothing = self.b.region(|_| Exit::DONE);
            self.b.push_if(condition, region, nothing);
        }
        self.walk(chain[chain.len() - 1].block)
    }

    /// Whether `selector` is one of `values`, or `already` is true.
    fn equals_any<'v>(
        &mut self,
        selector: Value,
        values: impl IntoIterator<Item = &'v u32>,
        mut already: Option<Value>,
    ) -> Value {
        for &value in values {
            let value = self.b.bits(self.b.type_of(selector), value.into());
            let is_equal = self.b.op(Op::Eq, &[selector, value]);
            already = Some(already.map_or(is_equal, |already| self.b.op(Op::Or, &[already, is_equal])));
        }
        already.unwrap_or_else(|| self.b.bool(false))
    }
}

/// The clauses, and the position of each by its block.
fn clauses(pairs: &[u32], default: Id) -> (Vec<Clause>, FxHashMap<Id, usize>) {
    let (mut clauses, mut positions) = (Vec::new(), FxHashMap::default());
    let ways = pairs.as_chunks().0.iter().map(|&[value, block]| (Some(value), block));
    for (value, block) in ways.chain([(None, default)]) {
        let position = *positions.entry(block).or_insert_with(|| {
            clauses.push(Clause { block, values: Vec::new(), is_default: block == default });
            clauses.len() - 1
        });
        clauses[position].values.extend(value);
    }
    (clauses, positions)
}
