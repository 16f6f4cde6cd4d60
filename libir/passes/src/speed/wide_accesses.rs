//! Builds the wide accesses that `vectorize_accesses` has planned.

use indexmap::IndexSet;
use kiln_ir::{Builder, Exit, FuncId, InstId, Member, Module, Op, RegionId, Struct, Type, Value, Values};
use smallvec::SmallVec;

use super::{LocalMap, replace_uses};
use crate::analysis::Product;

/// What a region does next.
pub(super) enum Task {
    Keep(InstId),
    Wide(WideAccess),
}

pub(super) struct WideAccess {
    /// The loads or the stores, by rising address.
    pub members: SmallVec<[InstId; 4]>,
    pub bytes: u32,
    pub is_store: bool,
    /// The terms of its address whose sum has to be tested for alignment.
    pub doubtful: Vec<Product>,
}

pub(super) fn rebuild(module: &mut Module, func: FuncId, plans: Vec<(RegionId, Vec<Task>)>) {
    module.edit(func, |b| {
        let mut replaced = LocalMap::default();
        for (region, tasks) in plans {
            b.refill(region, |b, _, exit| {
                for row in tasks.chunk_by(can_share_test) {
                    match row {
                        [Task::Keep(id)] => b.append(*id),
                        _ => {
                            let accesses = row.iter().filter_map(|task| match task {
                                Task::Wide(wide) => Some(wide),
                                Task::Keep(_) => None,
                            });
                            append_row(b, &accesses.collect::<Vec<_>>(), &mut replaced);
                        }
                    }
                }
                exit
            });
        }
        replace_uses(&mut b.body, kiln_ir::Body::ROOT, &replaced);
    });
}

/// A store may take its value from a load before it, which is ready only after that load's branch.
fn can_share_test(one: &Task, next: &Task) -> bool {
    let (Task::Wide(one), Task::Wide(next)) = (one, next) else { return false };
    !one.is_aligned() && !next.is_aligned() && (one.is_store || !next.is_store)
}

/// Appends one aligned access, or some that share a test.
fn append_row(b: &mut Builder, row: &[&WideAccess], replaced: &mut LocalMap) {
    b.stand_in_for(row[0].members[0]);
    let all_wide = |b: &mut Builder| -> Values { row.iter().filter_map(|wide| wide.append(b)).collect() };
    let loaded = if row[0].is_aligned() {
        all_wide(b)
    } else {
        let is_aligned = alignment_test(b, row);
        let one_by_one =
            |b: &mut Builder| Exit::Yield(row.iter().filter_map(|wide| wide.append_parts(b)).collect());
        b.if_else(is_aligned, |b| Exit::Yield(all_wide(b)), one_by_one)
    };
    for (wide, whole) in row.iter().filter(|wide| !wide.is_store).zip(loaded) {
        for (&member, part) in wide.members.iter().zip(0..) {
            let value = b.op(Op::Extract(part), &[whole]);
            replaced[b.body[member].results[0]] = Some(value);
        }
    }
}

fn alignment_test(b: &mut Builder, row: &[&WideAccess]) -> Value {
    let mut misalignment = b.u32(0);
    for (doubtful, bytes) in row.iter().map(|wide| (&wide.doubtful, wide.bytes)).collect::<IndexSet<_>>() {
        let mut address = b.u32(0);
        for (factors, number) in doubtful {
            let mut term = b.u32(*number);
            for &factor in factors {
                let factor = b.bitcast(factor, Type::U32);
                term = b.op(Op::Mul, &[factor, term]);
            }
            address = b.op(Op::Add, &[term, address]);
        }
        let low_bits = b.with_number(Op::And, address, (bytes - 1).into());
        misalignment = b.op(Op::Or, &[low_bits, misalignment]);
    }
    b.with_number(Op::Eq, misalignment, 0.0)
}

impl WideAccess {
    pub fn is_aligned(&self) -> bool {
        self.doubtful.is_empty()
    }

    fn operands(&self, b: &Builder, operand: usize) -> Values {
        self.members.iter().map(|&member| b.body[member].args[operand]).collect()
    }

    fn ty(&self, b: &mut Builder) -> Type {
        let (mut members, mut offset) = (Vec::new(), 0);
        for (position, pointer) in self.operands(b, 0).into_iter().enumerate() {
            let ty = b.pointee(pointer);
            members.push(Member { offset, ..Member::new(format!("part{position}"), ty) });
            offset += b.module.types.size(ty) as u32;
        }
        b.module.types.intern_struct(Struct {
            name: "Wide".into(),
            members,
            size: offset,
            align: offset,
            tag: None,
        })
    }

    /// Gives what is loaded.
    fn append(&self, b: &mut Builder) -> Option<Value> {
        b.stand_in_for(self.members[0]);
        let (ty, mut operands) = (self.ty(b), self.operands(b, 0));
        if !self.is_store {
            return Some(b.typed(Op::LoadWide, ty, &operands));
        }
        operands.push(b.construct(ty, &self.operands(b, 1)));
        b.effect(Op::StoreWide, &operands);
        None
    }

    /// The same, an access for each member.
    fn append_parts(&self, b: &mut Builder) -> Option<Value> {
        let mut parts = Values::new();
        for &member in &self.members {
            b.stand_in_for(member);
            let op = if self.is_store { Op::Store } else { Op::Load };
            parts.extend(b.emit(op, &b.body[member].args.clone(), None));
        }
        let ty = self.ty(b);
        (!self.is_store).then(|| b.construct(ty, &parts))
    }
}
