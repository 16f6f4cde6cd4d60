//! Makes fewer atomics of those that add gradients to a place that many invocations share.
//!
//! | The lanes' addresses | The atomics |
//! |---|---|
//! | follow the lanes' positions | stay |
//! | are equal, as is known or as a vote finds | are summed across the subgroup: see [`row`] |
//! | are also those of every other workgroup | are then summed in workgroup memory: see [`cache`] |
//!
//! Additions commute, so they wait to be summed together, and until the lanes have met again after a branch.

mod cache;
mod row;

use kiln_ir::{
    AtomicOp, Body, Builder, Exit, FuncId, GlobalId, InstId, InstKind, Module, Op, RegionId, Scope,
    SideTable, Value,
};
use kiln_passes::analysis::{AccessPath, Polynomial, Selector, Uniformity};

use self::cache::Caches;
use self::row::{Addition, Part, Row};
use crate::analysis::{Code, Indices};
use crate::tangent;

/// How many additions wait at the most, in one row and in all.
const MOST_IN_A_ROW: usize = 16;
const MOST_WAITING: usize = 32;

pub(crate) fn combine_atomics(module: &mut Module, is_gradient: &dyn Fn(GlobalId) -> bool) {
    // An addition to what is also read must be made by its own lane, or one that has it too, and in time.
    let mut is_read = SideTable::<GlobalId, bool>::default();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            let operand =
                inst.op().filter(|&op| !is_addition(op)).and_then(|op| op.row().reads.or(op.row().writes));
            if let Some(id) = operand.and_then(|operand| body.root(inst.args[operand]).as_global()) {
                module.views_with(id).chain([id]).for_each(|view| is_read[view] = true);
            }
        });
    }
    module.functions.ids().for_each(|func| combine_in(module, func, is_gradient, &is_read));
}

fn combine_in(
    module: &mut Module,
    func: FuncId,
    is_gradient: &dyn Fn(GlobalId) -> bool,
    is_read: &SideTable<GlobalId, bool>,
) {
    let function = &module.functions[func];
    let Some(body) = function.body.as_ref().filter(|body| body.may_have_op(is_addition)) else { return };
    let has_one_lane =
        function.entry.as_ref().is_some_and(|entry| entry.fixed_workgroup_size() == Some([1; 3]));
    let code = Code::new(module, body.clone());
    let mut combiner = Combiner {
        uniformity: Uniformity::new(module, body),
        indices: Indices::new(module, func, &code),
        caches: Caches::new(module, func),
        code: &code,
        is_gradient,
        is_read,
        has_one_lane,
    };
    module.edit(func, |b| {
        combiner.region(b, Body::ROOT, false);
        b.refill(Body::ROOT, |b, insts, exit| {
            insts.into_iter().for_each(|inst| b.append(inst));
            combiner.caches.flush(b);
            exit
        });
    });
}

fn is_addition(op: Op) -> bool {
    matches!(op, Op::Atomic(AtomicOp::Add, _))
}

struct Combiner<'a> {
    code: &'a Code,
    uniformity: Uniformity,
    indices: Indices,
    caches: Caches,
    is_gradient: &'a dyn Fn(GlobalId) -> bool,
    is_read: &'a SideTable<GlobalId, bool>,
    has_one_lane: bool,
}

impl Combiner<'_> {
    /// Gives the rows that still wait at its end, if they `may_leave`.
    fn region(&mut self, b: &mut Builder, region: RegionId, may_leave: bool) -> Vec<Row> {
        let (source, mut waiting) = (&self.code.body, Vec::new());
        b.refill(region, |b, insts, exit| {
            for id in insts {
                let inst = &source[id];
                if inst.op().is_some_and(is_addition) && self.gradient_at(id).is_some() {
                    if tangent::is_zero(b.module, inst.args[1]) {
                        continue;
                    }
                    match self.row_of(b.module, id) {
                        Some(row) => self.wait(b, &mut waiting, row),
                        None => b.append(id),
                    }
                    continue;
                }
                let mut passed = self.code.order[self.code.extent(id)].iter();
                if !waiting.is_empty() && !passed.all(|&inner| self.may_pass(&waiting, inner)) {
                    self.build(b, std::mem::take(&mut waiting));
                }
                let yields = |&arm: &RegionId| matches!(source[arm].exit, Exit::Yield(_));
                let is_branch = matches!(inst.kind, InstKind::If { .. } | InstKind::Switch { .. });
                let rejoins = is_branch
                    && inst.regions().iter().all(yields)
                    && !self.uniformity.is_uniform(inst.args[0], Scope::Subgroup);
                let leaving: Vec<Vec<Row>> =
                    inst.regions().into_iter().map(|inner| self.region(b, inner, rejoins)).collect();
                b.append(id);
                for (arm, rows) in inst.regions().into_iter().zip(leaving) {
                    for mut row in rows {
                        self.bring_out(b, id, arm, &mut row);
                        self.wait(b, &mut waiting, row);
                    }
                }
            }
            if !may_leave {
                self.build(b, std::mem::take(&mut waiting));
            }
            exit
        });
        waiting
    }

    fn gradient_at(&self, access: InstId) -> Option<GlobalId> {
        let body = &self.code.body;
        body.root(*body[access].args.first()?).as_global().filter(|&id| (self.is_gradient)(id))
    }

    /// Whether the rows that wait may go on waiting until after `inst`, which the same lanes then reach.
    fn may_pass(&self, waiting: &[Row], inst: InstId) -> bool {
        let body = &self.code.body;
        match body[inst].kind {
            InstKind::Op(Op::Barrier(_) | Op::Call(_)) | InstKind::Loop { .. } => false,
            InstKind::Op(op) => {
                let is_access = op.row().reads.or(op.row().writes).is_some() && !is_addition(op);
                !(is_access && self.gradient_at(inst).is_some() && waiting.iter().any(|row| row.is_read))
            }
            _ => body[inst].regions().iter().all(|&arm| matches!(body[arm].exit, Exit::Yield(_))),
        }
    }

    /// `None` if no two lanes are likely to share its place.
    fn row_of(&self, module: &Module, atomic: InstId) -> Option<Row> {
        let inst = &self.code.body[atomic];
        let mut row = Row { is_known_shared: true, is_everyones: true, span: inst.span, ..Row::default() };
        let mut parts = Vec::new();
        for step in AccessPath::new(module, &self.code.body, inst.args[0]).steps {
            parts.push(match step.selector {
                Selector::Member(member) => Part::Member(member),
                Selector::Index(index) if let Some(bits) = module.as_bits(index) => {
                    if module.types.part_count(step.whole).is_some_and(|count| bits >= count.into()) {
                        return None;
                    }
                    Part::Element { base: None, offset: bits as u32 }
                }
                Selector::Index(index) => {
                    let polynomial = self.indices.of(module, index);
                    if self.indices.follows_lane(&polynomial) {
                        return None;
                    }
                    row.is_known_shared &= self.uniformity.is_uniform(index, Scope::Subgroup);
                    row.is_everyones &= self.uniformity.is_uniform(index, Scope::Device);
                    row.bases.push(index);
                    row.forms.push(polynomial);
                    Part::Element { base: Some(row.bases.len() - 1), offset: 0 }
                }
            });
        }
        let root = self.gradient_at(atomic)?;
        row.is_read = self.is_read[root];
        row.additions.push(Addition { root, parts, value: inst.args[1] });
        (!self.has_one_lane).then_some(row)
    }

    fn wait(&mut self, b: &mut Builder, waiting: &mut Vec<Row>, row: Row) {
        let terms = |row: &Row| {
            row.forms.iter().map(|form| Polynomial { constant: 0, ..form.clone() }).collect::<Vec<_>>()
        };
        let has_room = |other: &&mut Row| {
            let are_alike = terms(other) == terms(&row)
                && other.is_read == row.is_read
                && other.scalar(b) == row.scalar(b);
            are_alike
                && !(other.has_stray_bases && row.has_stray_bases)
                && other.additions.len() + row.additions.len() <= MOST_IN_A_ROW
        };
        match waiting.iter_mut().find(has_room) {
            Some(other) => other.join(b, row),
            None => waiting.push(row),
        }
        while waiting.iter().map(|row| row.additions.len()).sum::<usize>() > MOST_WAITING {
            waiting.remove(0).build(b, &mut self.caches);
        }
    }

    /// Makes what `row` needs from `arm` results of its branch. The other arms add zero.
    fn bring_out(&self, b: &mut Builder, branch: InstId, arm: RegionId, row: &mut Row) {
        let pass = |b: &mut Builder, value: Value| {
            let ty = b.type_of(value);
            let (zero, result) = (b.zero(ty), b.new_local(ty, Some(branch)));
            b.body[branch].results.push(result);
            for region in b.body[branch].regions() {
                if let Exit::Yield(values) = &mut b.body[region].exit {
                    values.push(if region == arm { value } else { zero });
                }
            }
            Value::Local(result)
        };
        let adds = row.adds.unwrap_or_else(|| b.bool(true));
        row.adds = Some(pass(b, adds));
        for addition in &mut row.additions {
            addition.value = pass(b, addition.value);
        }
        if row.has_stray_bases || row.bases.iter().any(|&base| self.code.is_defined_in(base, branch)) {
            row.bases.iter_mut().for_each(|base| *base = pass(b, *base));
            row.has_stray_bases = true;
        }
    }

    fn build(&mut self, b: &mut Builder, rows: Vec<Row>) {
        rows.into_iter().for_each(|row| row.build(b, &mut self.caches));
    }
}
