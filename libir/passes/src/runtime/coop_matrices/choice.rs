//! Decides which groups of matrices the hardware takes, and says so for each product.

use kiln_ir::codes::*;
use kiln_ir::{Body, CoopMatrix, Diagnostic, FuncId, Inst, InstId, Module, Op, SideTable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::{Group, Groups, Node, find_matrix};
use super::{MatrixHardware, MatrixOp, MatrixOps, MatrixTarget, fragments, scratch};
use crate::speed::Speed;
use crate::speed::Topic;

/// The workgroup memory that one op may take, which is all that some Vulkan devices have.
const MOST_SCRATCH_BYTES: u64 = 16 << 10;

pub struct Choice {
    /// Why no group is on the hardware.
    general: Option<&'static str>,
    /// Why a group is not.
    reasons: FxHashMap<Group, String>,
}

impl Choice {
    pub fn new(
        module: &Module,
        target: MatrixTarget,
        groups: &Groups,
        ops: &MatrixOps,
        speed: &mut Speed,
    ) -> Result<Choice, Diagnostic> {
        let mut in_order = Vec::new();
        for (func, body) in module.bodies() {
            body.walk(Body::ROOT, &mut |id, inst| {
                let found = ops.get(&(func, id)).zip(groups.of(Node::Inst(func, id)));
                in_order.extend(found.map(|(op, group)| Site { func, id, body, inst, op, group }));
            });
        }
        let mut choice = Choice { general: target.hardware.err(), reasons: FxHashMap::default() };
        let mut own_reasons = FxHashMap::<(FuncId, InstId), String>::default();
        if let Ok(hardware) = target.hardware {
            let judge = Judge::new(module, hardware);
            // A host that chooses the shapes knows that its device has them.
            let has_open_shape = |&(_, ty): &(Group, _)| find_matrix(module, ty, &is_open).is_some();
            let open: FxHashSet<Group> = groups.types().filter(has_open_shape).map(|it| it.0).collect();
            for site in &in_order {
                if open.contains(&site.group) {
                    judge.check_open(site)?;
                } else if let Some(reason) = judge.obstacle(site) {
                    choice
                        .reasons
                        .entry(site.group)
                        .or_insert_with(|| judge.as_seen_by_others(site, &reason));
                    own_reasons.insert((site.func, site.id), reason);
                }
            }
            for (group, ty) in groups.types().filter(|(group, _)| !open.contains(group)) {
                if let Some(matrix) = find_matrix(module, ty, &|matrix| !hardware.has_matrix(matrix)) {
                    let reason = || {
                        format!("its matrices meet a {}, which the hardware cannot hold", judge.show(matrix))
                    };
                    choice.reasons.entry(group).or_insert_with(reason);
                }
            }
        }
        for site in in_order.iter().filter(|site| site.op.op == Op::CoopMultiplyAdd) {
            let own = own_reasons.get(&(site.func, site.id));
            match own.map(String::as_str).or(choice.reason(site.group)) {
                Some(reason) => speed.remarks().not_done(Topic::Matrices, site.inst.span, || reason.into()),
                None => speed.remarks().done(Topic::Matrices, site.inst.span, || {
                    "this product uses the tensor cores, one subgroup at a time".into()
                }),
            }
        }
        Ok(choice)
    }

    pub fn reason(&self, group: Group) -> Option<&str> {
        self.general.or(self.reasons.get(&group).map(String::as_str))
    }

    /// What is in no group is dead, and changes with the rest if all matrices do.
    pub fn is_plain(&self, group: Option<Group>) -> bool {
        self.general.is_some() || group.is_some_and(|group| self.reasons.contains_key(&group))
    }
}

fn is_open(matrix: CoopMatrix) -> bool {
    matrix.overrides != [None; 2]
}

/// An op on matrices, in its place.
struct Site<'a> {
    func: FuncId,
    id: InstId,
    body: &'a Body,
    inst: &'a Inst,
    op: &'a MatrixOp,
    group: Group,
}

struct Judge<'a> {
    module: &'a Module,
    hardware: &'a dyn MatrixHardware,
    /// For each function, a kernel that reaches it and has a partial subgroup.
    partial_kernel: SideTable<FuncId, Option<FuncId>>,
    needs: scratch::Needs,
}

impl<'a> Judge<'a> {
    fn new(module: &'a Module, hardware: &'a dyn MatrixHardware) -> Judge<'a> {
        let mut partial_kernel = SideTable::default();
        for (kernel, ..) in module.entry_points().filter(|(.., entry)| !hardware.fills_subgroups(entry)) {
            for func in module.callees_first([kernel]) {
                partial_kernel[func] = Some(kernel);
            }
        }
        Judge { module, hardware, partial_kernel, needs: scratch::Needs::new(module, hardware) }
    }

    /// Why the hardware cannot run this op, short of the types of its matrices.
    fn obstacle(&self, site: &Site) -> Option<String> {
        let (op, lanes) = (site.op, self.hardware.lanes());
        if op.op == Op::CoopMultiplyAdd {
            let operands = [0, 1, 2].map(|position| op.operand(position));
            if !self.hardware.has_product(operands) {
                let [a, b, sum] = operands.map(|matrix| self.show(matrix));
                return Some(format!("the hardware does not multiply {a} and {b} into {sum}"));
            }
        }
        if let Some(kernel) =
            self.partial_kernel[site.func].filter(|_| op.op.effects().convergent || op.is_extended())
        {
            let name = &self.module.functions[kernel].name;
            return Some(format!("the workgroup of `{name}` does not fill subgroups of {lanes}"));
        }
        if let Some(reason) = self.hardware.obstacle(self.module, site.body, site.inst) {
            return Some(reason.into());
        }
        match self.scratch_bytes(site) {
            None => Some("its workgroup memory depends on a workgroup whose size is not known".into()),
            Some(bytes) if bytes > MOST_SCRATCH_BYTES => {
                Some(format!("it would need {bytes} bytes of workgroup memory"))
            }
            Some(_) => None,
        }
    }

    /// The `reason` of one op, for the other products of its group.
    fn as_seen_by_others(&self, site: &Site, reason: &str) -> String {
        match self.module.sources.position(site.inst.span) {
            Some(position) => format!("its matrices meet those of line {}, where {reason}", position.line),
            None => format!("its matrices meet others, for which {reason}"),
        }
    }

    fn scratch_bytes(&self, site: &Site) -> Option<u64> {
        if self.hardware.has_fragments() && fragments::can_spell(site.op) {
            return Some(0);
        }
        self.needs.bytes(self.module, site.func, site.op)
    }

    /// Matrices of an open shape have no other place than the hardware, so there an op needs no scratch or is refused.
    fn check_open(&self, site: &Site) -> Result<(), Diagnostic> {
        let is_fixed = !site.op.matrices().chain([site.op.matrix]).any(is_open);
        match self.scratch_bytes(site) {
            Some(bytes) if bytes == 0 || is_fixed => Ok(()),
            _ => {
                let message =
                    "this op on subgroup matrices needs their shapes and the size of the workgroup now";
                Err(Diagnostic::error(E0613, message)
                    .at(site.inst.span)
                    .help("give their overrides with `-D NAME=VALUE` to `kiln` or `kresolve`"))
            }
        }
    }

    fn show(&self, matrix: CoopMatrix) -> String {
        let types = &self.module.types;
        let ty = types.interned().find(|&ty| types.as_coop_matrix(ty) == Some(matrix));
        format!("`{}`", types.display(ty.expect("the type of a value")))
    }
}
