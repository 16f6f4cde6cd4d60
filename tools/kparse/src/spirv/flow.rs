//! Rebuilds regions from blocks and their merge instructions.
//!
//! The walk follows branches, and converts each block once. A branch to the merge block or the continue target
//! of a construct that is open ends the region at hand. A phi becomes a variable, which each edge stores and
//! its block loads, so the phis of one block still change together.

use super::left_out;
use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, Exit, Op, RegionId, Type, Unroll, Value, Values, limits};
use rspirv::spirv::{LoopControl, Op as Opcode};
use rustc_hash::FxHashMap;

use super::binary::{Id, Inst};
use super::masks::Mask;
use super::memory::Item;
use super::outline::{Block, Function};
use super::{Code, damaged, function};
use kiln_build::{Checked, End, Jumps, Label, LoopParts, Result};

#[derive(Default)]
pub struct Flow<'w> {
    pub jumps: Jumps,
    /// Each block, and whether it has been converted.
    blocks: FxHashMap<Id, (&'w Block<'w>, bool)>,
    phis: FxHashMap<Id, Value>,
    /// For each edge, the phis' variables and what it gives them.
    edges: FxHashMap<(Id, Id), Vec<(Value, Id)>>,
    /// The blocks that end a region, innermost last. Those outside the innermost loop are not here.
    targets: Vec<Target>,
    depth: usize,
    /// Set while a continue construct is converted.
    latch: Option<Latch>,
}

struct Target {
    block: Id,
    end: End,
    branches: u32,
}

/// Where the last block of a continue construct may go.
#[derive(Clone, Copy)]
struct Latch {
    header: Id,
    merge: Id,
    depth: usize,
    break_if: Option<Value>,
}

/// What follows a block, or a whole construct.
pub enum Step {
    To(Id),
    End(End),
}

impl<'w> Flow<'w> {
    pub fn block(&self, id: Id) -> Result<&'w Block<'w>> {
        self.blocks
            .get(&id)
            .map(|&(block, _)| block)
            .ok_or_else(|| damaged(format!("%{id} is no block of this function")))
    }

    /// How far in the construct is that a branch to `block` leaves.
    pub fn target(&self, block: Id) -> Option<usize> {
        self.targets.iter().rposition(|target| target.block == block)
    }

    /// Makes branches to `block` jumps to a new label, until [`Flow::close_target`].
    pub fn open_target(&mut self, block: Id) -> Label {
        let label = self.jumps.label();
        self.targets.push(Target { block, end: End::Jump(label), branches: 0 });
        label
    }

    pub fn close_target(&mut self) {
        self.targets.pop();
    }
}

impl<'w> Code<'_, 'w, '_> {
    pub(super) fn convert_blocks(&mut self, function: &'w Function<'w>) -> Result<Exit> {
        for block in &function.blocks {
            self.flow.blocks.insert(block.id, (block, false));
            for phi in block.insts.iter().filter(|inst| inst.op == Opcode::Phi) {
                self.declare_phi(block.id, phi).map_err(|error| phi.blame(error))?;
            }
        }
        match self.walk(function.blocks[0].id)? {
            End::Exit(exit) => Ok(exit),
            End::Jump(_) => unreachable!("every jump lands in its construct"),
        }
    }

    fn declare_phi(&mut self, block: Id, phi: &Inst) -> Result<()> {
        let ty = self.value_type(phi.ty)?;
        let variable = self.b.var(ty, None);
        self.named(phi.id, variable);
        self.flow.phis.insert(phi.id, variable);
        for &[value, from] in phi.operands.as_chunks().0 {
            if self.reader.outline.definition(value)?.op != Opcode::Undef {
                self.flow.edges.entry((from, block)).or_default().push((variable, value));
            }
        }
        Ok(())
    }

    /// Converts blocks from `next` on, until the region at hand ends.
    pub(super) fn walk(&mut self, mut next: Id) -> Result<End> {
        loop {
            if let Some(position) = self.flow.target(next) {
                self.flow.targets[position].branches += 1;
                return Ok(self.flow.targets[position].end.clone());
            }
            if self.flow.latch.is_some_and(|latch| latch.header == next && latch.depth == self.flow.depth) {
                return Ok(End::NEXT);
            }
            let block = self.flow.block(next)?;
            if self.flow.blocks.insert(next, (block, true)).is_some_and(|(_, is_converted)| is_converted) {
                return Err(block.terminator.blame(unstructured(next)));
            }
            let step = match block.merge {
                Some(merge) if merge.op == Opcode::LoopMerge => self.repeat(block, merge)?,
                _ => self.block(block)?,
            };
            match step {
                Step::To(block) => next = block,
                Step::End(end) => return Ok(end),
            }
        }
    }

    /// A region of what `fill` converts, in the construct whose label is `own`.
    pub(super) fn arm(
        &mut self,
        own: Option<Label>,
        fill: impl FnOnce(&mut Self) -> Result<End>,
    ) -> Result<RegionId> {
        if self.flow.depth >= limits::NESTING {
            let message = format!("control flow is nested past the limit of {} levels", limits::NESTING);
            return Err(Diagnostic::error(E0901, message));
        }
        let (open, span) = (self.b.begin_region(&[]), self.b.span);
        self.flow.depth += 1;
        let end = fill(self)?;
        self.flow.depth -= 1;
        self.b.span = span;
        Ok(self.flow.jumps.close(&mut self.b, open, end, own))
    }

    /// Gives the phis of `to` their values.
    pub(super) fn cross(&mut self, from: Id, to: Id) -> Result<()> {
        for (variable, source) in self.flow.edges.remove(&(from, to)).unwrap_or_default() {
            let value = self.passed_value(source)?;
            self.b.run(Op::Store, &[variable, value], None)?;
        }
        Ok(())
    }

    fn edge_arm(&mut self, own: Option<Label>, from: Id, to: Id) -> Result<RegionId> {
        self.arm(own, |code| {
            code.cross(from, to)?;
            code.walk(to)
        })
    }

    fn block(&mut self, block: &'w Block<'w>) -> Result<Step> {
        for inst in block.insts {
            self.b.span = inst.span.or(self.b.span);
            match inst.op {
                Opcode::Line | Opcode::NoLine => {}
                Opcode::Phi => {
                    let value = self.b.load(self.flow.phis[&inst.id]);
                    self.items.insert(inst.id, Item::Value(value));
                }
                _ => self.instruction(inst).map_err(|error| inst.blame(error))?,
            }
            if self.b.body.insts.len() > limits::INSTS {
                return Err(function::too_long());
            }
        }
        self.b.span = block.terminator.span.or(self.b.span);
        self.terminator(block).map_err(|error| block.terminator.blame(error))
    }

    fn terminator(&mut self, block: &'w Block<'w>) -> Result<Step> {
        let inst = block.terminator;
        let merge = match block.merge.filter(|merge| merge.op == Opcode::SelectionMerge) {
            Some(selection) => {
                let [merge, control] = selection.words()?;
                Mask::SelectionControl.admit(control, 0)?;
                Some(merge)
            }
            None => None,
        };
        let exit = match inst.op {
            Opcode::Branch => return self.go(block.id, inst.word(0)?),
            Opcode::BranchConditional => {
                let [condition, then, otherwise] = inst.words()?;
                let condition = self.value(condition)?;
                if self.b.type_of(condition) != Type::BOOL {
                    return Err(damaged("a branch's condition must be a bool"));
                }
                return match merge {
                    Some(merge) if then == otherwise => self.scope(block.id, then, merge),
                    Some(merge) => self.select(block.id, condition, [then, otherwise], merge),
                    None => self.branch(block.id, condition, [then, otherwise]),
                };
            }
            Opcode::Switch => return self.switch(block, merge.ok_or_else(|| unstructured(block.id))?),
            Opcode::Return => Exit::Return(self.gather_outputs()?),
            Opcode::ReturnValue => Exit::Return(Some(self.passed_value(inst.word(0)?)?)),
            Opcode::Kill | Opcode::TerminateInvocation => Exit::Discard,
            Opcode::Unreachable => Exit::Unreachable,
            op => return Err(left_out::instruction(op)),
        };
        Ok(Step::End(End::Exit(exit)))
    }

    fn go(&mut self, from: Id, to: Id) -> Result<Step> {
        self.cross(from, to).map(|()| Step::To(to))
    }

    fn select(
        &mut self,
        header: Id,
        condition: Value,
        [then, otherwise]: [Id; 2],
        merge: Id,
    ) -> Result<Step> {
        let label = self.flow.open_target(merge);
        let arms =
            [self.edge_arm(Some(label), header, then)?, self.edge_arm(Some(label), header, otherwise)?];
        self.flow.close_target();
        self.flow.jumps.land(&mut self.b, label, &arms);
        self.b.push_if(condition, arms[0], arms[1]);
        Ok(Step::after(End::after(&self.b.body, &arms), merge))
    }

    /// A selection with one way in, which is only there to be left early. spirv-opt makes them of returns.
    pub(super) fn scope(&mut self, header: Id, first: Id, merge: Id) -> Result<Step> {
        let label = self.flow.open_target(merge);
        let region = self.edge_arm(Some(label), header, first)?;
        self.flow.close_target();
        self.flow.jumps.land(&mut self.b, label, &[region]);
        Ok(Step::after(self.flow.jumps.splice(&mut self.b, region), merge))
    }

    /// A conditional branch that is no header: one way, or both, leave a construct.
    fn branch(&mut self, from: Id, condition: Value, ways: [Id; 2]) -> Result<Step> {
        if ways[0] == ways[1] {
            return self.go(from, ways[0]);
        }
        if let Some(mut latch) = self.flow.latch.filter(|latch| latch.depth == self.flow.depth)
            && ways.contains(&latch.header)
            && ways.contains(&latch.merge)
        {
            latch.break_if =
                Some(if ways[0] == latch.merge { condition } else { self.b.op(Op::Not, &[condition]) });
            self.flow.latch = Some(latch);
            self.cross(from, latch.merge)?;
            return self.go(from, latch.header);
        }
        // The way that stays further in goes on in this region.
        let [first, second] = ways.map(|way| self.flow.target(way).unwrap_or(usize::MAX));
        if first == second {
            let arms = [self.edge_arm(None, from, ways[0])?, self.edge_arm(None, from, ways[1])?];
            self.b.push_if(condition, arms[0], arms[1]);
            return Ok(Step::End(End::NEVER));
        }
        let leaving = usize::from(second < first);
        let mut arms = [self.b.region(|_| Exit::DONE); 2];
        arms[leaving] = self.edge_arm(None, from, ways[leaving])?;
        self.b.push_if(condition, arms[0], arms[1]);
        self.go(from, ways[1 - leaving])
    }

    fn repeat(&mut self, header: &'w Block<'w>, inst: &Inst) -> Result<Step> {
        let [merge, continue_target, control] = inst.words().map_err(|error| inst.blame(error))?;
        let carried = LoopControl::UNROLL | LoopControl::DONT_UNROLL;
        Mask::LoopControl.admit(control, carried.bits()).map_err(|error| inst.blame(error))?;
        let target = |block, exit| Target { block, end: End::Exit(exit), branches: 0 };
        let exits = vec![
            target(merge, Exit::Break(Values::new())),
            target(continue_target, Exit::Continue(Values::new())),
        ];
        let outer = (std::mem::replace(&mut self.flow.targets, exits), self.flow.latch.take());
        self.b.span = inst.span.or(self.b.span);
        let body = self.arm(None, |code| match code.block(header)? {
            Step::To(next) => code.walk(next),
            Step::End(end) => Ok(end),
        })?;
        let exits = std::mem::take(&mut self.flow.targets);
        let (breaks, continues) = (exits[0].branches, exits[1].branches);
        self.flow.latch =
            Some(Latch { header: header.id, merge, depth: self.flow.depth + 1, break_if: None });
        let continuing =
            self.arm(None, |code| if continues > 0 { code.walk(continue_target) } else { Ok(End::NEXT) })?;
        let break_if = self.flow.latch.and_then(|latch| latch.break_if);
        (self.flow.targets, self.flow.latch) = outer;
        if self.b.body[continuing].exit != Exit::DONE {
            return Err(inst.blame(unstructured(continue_target)));
        }
        let control = LoopControl::from_bits_truncate(control);
        let advice = [(LoopControl::DONT_UNROLL, Unroll::Never), (LoopControl::UNROLL, Unroll::Hint)];
        LoopParts {
            body,
            continuing,
            break_if,
            continues_early: continues > u32::from(matches!(self.b.body[body].exit, Exit::Continue(_))),
            // An optimiser may have left most of the body in the continue construct.
            prefers_one_region: header.insts.iter().any(|inst| inst.op == Opcode::Phi),
            unroll: advice
                .into_iter()
                .find(|&(bit, _)| control.contains(bit))
                .map_or(Unroll::Auto, |(_, unroll)| unroll),
        }
        .append(&mut self.b);
        Ok(Step::after(if breaks > 0 || break_if.is_some() { End::NEXT } else { End::NEVER }, merge))
    }
}

impl Step {
    /// What follows a construct that ends in this way.
    pub fn after(end: End, merge: Id) -> Step {
        if end == End::NEXT { Step::To(merge) } else { Step::End(end) }
    }
}

pub fn unstructured(block: Id) -> Diagnostic {
    Diagnostic::error(E0422, format!("the control flow at block %{block} is not structured"))
        .note("Vulkan needs each branch to stay in its construct, or to leave by a merge block or a continue target")
}
