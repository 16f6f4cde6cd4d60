//! Which values are the same in all the invocations that compute them together.

use kiln_ir::{Body, Builtin, Effects, FunctionEffects, Inst, Module, Op, Scan, Scope, Value};

use super::dependence::{Dependence, Rule, Sources};

/// A value may differ between the lanes of a subgroup, the subgroups of a workgroup, or the workgroups of a launch.
const LANES: Sources = 1;
const SUBGROUPS: Sources = 2;
const WORKGROUPS: Sources = 4;
const ALL: Sources = LANES | SUBGROUPS | WORKGROUPS;

/// Follows constants, memory that nothing writes, pure ops and control flow. Parameters may hold anything.
pub struct Uniformity(Dependence);

impl Uniformity {
    pub fn new(module: &Module, body: &Body) -> Uniformity {
        Uniformity(Dependence::new(body, |_| ALL, |_, inst| rule(module, body, inst)))
    }

    /// `Scope::Device` is a whole launch, or a whole draw.
    pub fn is_uniform(&self, value: Value, within: Scope) -> bool {
        let sources = match within {
            Scope::Subgroup => LANES,
            Scope::Workgroup => LANES | SUBGROUPS,
            Scope::Device => ALL,
        };
        self.0.of(value) & sources == 0
    }
}

fn rule(module: &Module, body: &Body, inst: &Inst) -> Rule {
    let Some(op) = inst.op() else { return Rule::operands_and(0) };
    Rule::operands_and(match op {
        Op::Builtin(Builtin::WorkgroupCount) => 0,
        Op::Builtin(Builtin::WorkgroupId | Builtin::SubgroupSize | Builtin::SubgroupCount) => WORKGROUPS,
        Op::Builtin(Builtin::SubgroupIndex) => SUBGROUPS | WORKGROUPS,
        Op::Builtin(Builtin::DeviceIndex | Builtin::OrderedLanes | Builtin::OptionalSubgroups) => 0,
        Op::Call(_) | Op::CoopExtract | Op::CoopLength => ALL,
        _ if op.reads_stage() => ALL,
        Op::SubgroupAll
        | Op::SubgroupAny
        | Op::SubgroupBallot
        | Op::SubgroupBroadcastFirst
        | Op::SubgroupCombine(_, Scan::All) => return Rule { own: SUBGROUPS | WORKGROUPS, inherited: 0 },
        Op::Load | Op::LoadWide if module.qualifiers_of(body, inst.args[0]).is_coherent() => ALL,
        _ if FunctionEffects::default().of_op(module, body, op, &inst.args) == Effects::PURE => 0,
        _ => ALL,
    })
}
