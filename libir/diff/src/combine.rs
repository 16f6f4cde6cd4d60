//! Sums across the subgroup the gradients that its lanes would add atomically to one place.
//!
//! | The lanes' addresses | The atomic |
//! |---|---|
//! | are known to be equal | one lane adds the sum, unless all are zero |
//! | follow the lanes' positions | stays |
//! | depend on data | a vote finds out whether they are equal |

use kiln_ir::{
    AtomicOp, Builder, Combiner, Effects, Exit, FuncId, GlobalId, InstId, Module, Op, Scan, Scope, Type,
    Value,
};
use kiln_passes::analysis::{AccessPath, Polynomial, Uniformity};
use kiln_passes::runtime::words::when;

use crate::analysis::{Code, Indices, Symbol};
use crate::tangent;

/// Atomics wait for each other, to share a vote, until there are this many.
const MOST_IN_A_ROW: usize = 16;

/// Atomics whose addresses are equal in the same lanes.
#[derive(Default)]
struct Row {
    atomics: Vec<InstId>,
    /// The indices that may differ between the lanes, and those without their constants.
    indices: Vec<Value>,
    key: Vec<Polynomial>,
}

pub(crate) fn combine_atomics(module: &mut Module, func: FuncId, is_gradient: &dyn Fn(GlobalId) -> bool) {
    let is_atomic = |op| matches!(op, Op::Atomic(AtomicOp::Add, _));
    let Some(body) = module.functions[func].body.as_ref().filter(|body| body.may_have_op(is_atomic)) else {
        return;
    };
    let uniformity = Uniformity::new(module, body);
    let code = Code::new(body.clone());
    let indices = Indices::new(module, func, &code);
    let has_one_lane =
        module.functions[func].entry.as_ref().is_some_and(|it| it.fixed_workgroup_size() == Some([1; 3]));
    let mut regions = Vec::new();
    code.body.walk_regions(kiln_ir::Body::ROOT, &mut |region, _| regions.push(region));
    module.edit(func, |b| {
        for region in regions {
            b.refill(region, |b, insts, exit| {
                let mut row = Row::default();
                for id in insts {
                    let inst = &code.body[id];
                    let is_ours = inst.op().is_some_and(is_atomic)
                        && code.body.root(inst.args[0]).as_global().is_some_and(is_gradient);
                    if !is_ours {
                        let effects = inst.op().map(|op| {
                            kiln_ir::FunctionEffects::default().of_op(b.module, &code.body, op, &inst.args)
                        });
                        if effects != Some(Effects::PURE) || inst.callee().is_some() {
                            std::mem::take(&mut row).build(b);
                        }
                        b.append(id);
                        continue;
                    }
                    if tangent::is_zero(b.module, inst.args[1]) {
                        continue;
                    }
                    let path = AccessPath::new(b.module, &code.body, inst.args[0]);
                    let varying = path
                        .indices()
                        .map(|(_, index)| index)
                        .filter(|&it| !uniformity.is_uniform(it, Scope::Subgroup));
                    let varying: Vec<Value> = varying.collect();
                    let key: Vec<Polynomial> = varying
                        .iter()
                        .map(|&it| Polynomial { constant: 0, ..indices.of(b.module, it) })
                        .collect();
                    if has_one_lane
                        || key
                            .iter()
                            .flat_map(Polynomial::atoms)
                            .any(|atom| indices.symbol(atom) == Symbol::LocalId(0))
                    {
                        b.append(id);
                        continue;
                    }
                    if row.key != key || row.atomics.len() == MOST_IN_A_ROW {
                        std::mem::take(&mut row).build(b);
                    }
                    (row.indices, row.key) = (varying, key);
                    row.atomics.push(id);
                }
                row.build(b);
                exit
            });
        }
    });
}

impl Row {
    fn build(self, b: &mut Builder) {
        let Some(&last) = self.atomics.last() else { return };
        b.stand_in_for(last);
        let mut is_shared = None;
        for &index in &self.indices {
            let first = b.op(Op::SubgroupBroadcastFirst, &[index]);
            let is_same = b.op(Op::Eq, &[index, first]);
            is_shared = Some(is_shared.map_or(is_same, |so_far| b.op(Op::And, &[so_far, is_same])));
        }
        let Some(is_shared) = is_shared else { return self.build_shared(b) };
        let is_shared = b.op(Op::SubgroupAll, &[is_shared]);
        let apart = b.region(|b| {
            self.atomics.iter().for_each(|&atomic| b.append(atomic));
            Exit::DONE
        });
        let together = b.region(|b| {
            self.build_shared(b);
            Exit::DONE
        });
        b.push_if(is_shared, together, apart);
    }

    fn build_shared(&self, b: &mut Builder) {
        let values: Vec<Value> = self.atomics.iter().map(|&atomic| b.body[atomic].args[1]).collect();
        let counts = values.iter().map(|&value| b.with_number(Op::Ne, value, 0.0)).collect::<Vec<_>>();
        let counts =
            counts.into_iter().reduce(|any, counts| b.op(Op::Or, &[any, counts])).expect("an atomic");
        let any_counts = b.op(Op::SubgroupAny, &[counts]);
        when(b, any_counts, |b| {
            let mut totals = Vec::new();
            let types: Vec<Type> = values.iter().map(|&value| b.type_of(value)).collect();
            let mut start = 0;
            for alike in types.chunk_by(|x, y| x == y).flat_map(|run| run.chunks(4)) {
                let ty = Type::vector(alike[0].scalar().expect("a float"), alike.len() as u8);
                let vector = b.construct(ty, &values[start..start + alike.len()]);
                let total = b.op(Op::SubgroupCombine(Combiner::Add, Scan::All), &[vector]);
                totals.extend(b.parts(total));
                start += alike.len();
            }
            let is_first = b.op(Op::SubgroupElect, &[]);
            when(b, is_first, |b| {
                for (&atomic, total) in self.atomics.iter().zip(totals) {
                    let (op, place) = (b.body[atomic].op().expect("an atomic"), b.body[atomic].args[0]);
                    b.effect(op, &[place, total]);
                }
            });
        });
    }
}
