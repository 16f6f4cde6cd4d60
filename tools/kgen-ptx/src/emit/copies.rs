//! Asynchronous copies from storage to workgroup memory.

use kiln_ir::Value;
use kiln_passes::analysis::{Alignment, WIDEST_ACCESS};

use super::memory::StateSpace;
use super::{Emitter, Operands};
use crate::code::{Guard, Operand, emit};

impl Emitter<'_, '_> {
    /// `cp.async` moves 4, 8 or 16 aligned bytes; anything else is copied at once.
    pub(super) fn start_copy(&mut self, to: Value, from: Value, count: u32, guard: Option<Operand>) {
        let (ends, arrays) =
            ([to, from].map(|end| self.address(end)), [to, from].map(|end| self.array_around(end)));
        let at_once =
            |this: &mut Self| this.copy_elements(count, (ends[0], arrays[0]), Some((ends[1], arrays[1])));
        let alignments = [to, from].map(|end| self.addresses().place(end).total_alignment());
        let bytes = count.saturating_mul(self.element_stride(to));
        let width = 1 << alignments[0].plus(alignments[1]).plus(Alignment::of(bytes)).speculated.min(4);
        let is_same_layout = self.module.types.element(arrays[0]) == self.module.types.element(arrays[1]);
        let spaces = ends.map(|end| end.space);
        let spaces_fit =
            matches!(spaces, [StateSpace::Shared, StateSpace::Global | StateSpace::ReadOnly { .. }]);
        if width < 4 || !is_same_layout || !spaces_fit || ends[0].is_volatile {
            return self.when(guard, at_once);
        }
        let in_background = |this: &mut Self| {
            let cache = if width == WIDEST_ACCESS { "cg" } else { "ca" };
            this.for_each_step(bytes / width, ends.map(|end| (end, width)), |this, [to, from]| {
                emit!(this, "{}cp.async.{cache}.shared.global {to}, {from}, {width}", Guard(guard));
            });
        };
        let unproven = ends
            .into_iter()
            .zip(alignments)
            .filter(|(_, alignment)| u32::from(alignment.proven) < width.ilog2());
        let tests: Operands = unproven.map(|(end, _)| self.alignment_test(end, width)).collect();
        let Some(is_aligned) = self.all(tests) else { return in_background(self) };
        self.either(is_aligned, |this, is_aligned| {
            if is_aligned {
                in_background(this)
            } else {
                this.when(guard, at_once)
            }
            Operands::new()
        });
    }
}
