//! Loops that test their condition last. The IR's `continuing` cannot leave its loop; WGSL's and SPIR-V's can.

use std::mem::take;

use kiln_ir::{Builder, Exit, RegionId, Type, Unroll, Value, Values};

use super::jumps::extend;

pub struct LoopParts {
    pub body: RegionId,
    pub continuing: RegionId,
    /// A bool, known at the end of `continuing`, that ends the loop.
    pub break_if: Option<Value>,
    /// Whether the body has a `Continue` other than its own exit.
    pub continues_early: bool,
    /// Whether `continuing` reads better as the end of the body, where it can stand there.
    pub prefers_one_region: bool,
    pub unroll: Unroll,
}

impl LoopParts {
    pub fn append(self, b: &mut Builder) {
        let LoopParts { body, continuing, break_if, .. } = self;
        let leave_if = |b: &mut Builder, condition| b.if_then(condition, |_| Exit::Break(Values::new()));
        if !self.continues_early && (break_if.is_some() || self.prefers_one_region) {
            let insts = take(&mut b.body[continuing].insts);
            if matches!(b.body[body].exit, Exit::Continue(_)) {
                b.body[body].insts.extend(insts);
                if let Some(condition) = break_if {
                    extend(b, body, |b| leave_if(b, condition));
                }
            }
        } else if let Some(condition) = break_if {
            let finished = b.var(Type::BOOL, None);
            b.name(finished, "finished");
            extend(b, continuing, |b| b.store(finished, condition));
            b.prepend(body, |b| {
                let condition = b.load(finished);
                leave_if(b, condition);
            });
        }
        b.push_loop(&[], body, continuing, &[], self.unroll);
    }
}
