//! The subgroup intrinsics that are more than one op on values.

use kiln_build::rotated_lane;
use kiln_ir::codes::*;
use kiln_ir::{Class, Combiner, Op, Value, Values};
use kiln_syntax::Expr;

use super::Call;
use crate::resolver::{Res, Resolver};
use crate::term::{Arg, Term, Typed};
use crate::types::Ty;

/// The most invocations in a subgroup of any device.
const LARGEST_CLUSTER: u32 = 128;

impl<'a> Resolver<'a> {
    pub(super) fn combine_cluster(&mut self, combiner: Combiner, call: Call<'a, '_>) -> Res<Term> {
        let [value, size] = call.exactly()?;
        let (value, size) = (self.arg(value)?, self.cluster_size(size)?);
        self.note_stages(Op::SubgroupCombineCluster(combiner), call);
        self.apply(Op::SubgroupCombineCluster(combiner), &[value, Arg::new(size, call.span)], call)
    }

    pub(super) fn rotate(&mut self, is_clustered: bool, call: Call<'a, '_>) -> Res<Term> {
        let count = 2 + usize::from(is_clustered);
        if call.args.len() != count {
            return Err(call.miscounted(count).into());
        }
        let (value, distance) = (self.value(&call.args[0], None)?, self.arg(&call.args[1])?);
        let distance = self.count_operand(&distance)?;
        let cluster = call.args.get(2).map(|size| self.cluster_size(size)).transpose()?;
        self.at(call.span);
        let lane = rotated_lane(&mut self.b, distance.value, cluster.map(|size| size.value));
        self.exchange_data(Op::SubgroupShuffle, value, lane, call)
    }

    /// A shuffle or a broadcast, which takes any data.
    pub(super) fn exchange(&mut self, op: Op, call: Call<'a, '_>) -> Res<Term> {
        let [value, lane] = call.exactly()?;
        let (value, lane) = (self.value(value, None)?, self.arg(lane)?);
        let lane = self.count_operand(&lane)?;
        self.exchange_data(op, value, lane.value, call)
    }

    fn exchange_data(&mut self, op: Op, data: Typed, lane: Value, call: Call) -> Res<Term> {
        let contents = self.contents(data.ty);
        if contents.handles || contents.coop_matrices {
            fail!(E0351, call.span, "`{}` cannot take {}", call.name, self.show(data.ty));
        }
        self.note_stages(op, call);
        self.at(call.span);
        Ok(Typed::at_run_time(self.exchange_parts(op, data.value, lane), data.ty).into())
    }

    fn exchange_parts(&mut self, op: Op, whole: Value, lane: Value) -> Value {
        let ty = self.b.type_of(whole);
        match ty.as_lanes() {
            Some((scalar, _)) if Class::Number.admits(scalar) => self.b.op(op, &[whole, lane]),
            Some((scalar, _)) => {
                let recast = if Class::Bool.admits(scalar) { Op::Convert } else { Op::Bitcast };
                let bits = self.b.typed(recast, ty.with_scalar(scalar.unsigned()), &[whole]);
                let moved = self.b.op(op, &[bits, lane]);
                self.b.typed(recast, ty, &[moved])
            }
            None => {
                let parts: Values =
                    self.b.parts(whole).into_iter().map(|part| self.exchange_parts(op, part, lane)).collect();
                self.b.construct(ty, &parts)
            }
        }
    }

    fn cluster_size(&mut self, expr: &'a Expr) -> Res<Typed> {
        let size = self.constant_in(expr, 1..=LARGEST_CLUSTER, "the size of a cluster")?;
        if !size.is_power_of_two() {
            fail!(E0301, expr.span(), "the size of a cluster is a power of two, not {size}");
        }
        Ok(Typed::constant(self.b.u32(size), Ty::U32))
    }
}
