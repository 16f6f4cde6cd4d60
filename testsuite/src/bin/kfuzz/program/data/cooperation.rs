//! Statements that the whole workgroup runs together. Each ends with all memory as its owners have it.

use kiln_ir::Scalar;

use super::values::{self, INTEGERS};
use super::{OWNED, Writer};
use crate::program::site::Site;

const BARRIER: &str = "storageMemoryBarrier();\nworkgroupBarrier();\n";
const COMBINERS: [&str; 7] = ["Add", "Mul", "Min", "Max", "And", "Or", "Xor"];

impl Writer<'_, '_> {
    pub(super) fn cooperate(&mut self, site: &mut Site) -> String {
        match site.number(0..=9) {
            0..=2 if self.plan.has_subgroups => self.subgroup_op(site),
            3 | 4 if self.plan.has_half_word_atomics => self.half_word_atomic(site),
            5..=7 if self.plan.has_matrices => self.matrix_product(site),
            0 | 3 | 5 => self.share_words(site),
            1 | 6 | 8 => self.share_tile(site),
            2 | 7 => self.float_ends(site),
            _ => {
                let function = site.pick(&["Sum", "Maximum", "InclusiveSum", "InclusiveScan[min]"]);
                let value = self.value(site, (Scalar::U32, 1), 1);
                values::observe(&format!("Workgroup.{function}(ref scratch, me, {value})"), (Scalar::U32, 1))
            }
        }
    }

    /// Neighbours store to one word through one view, and then read anything through another.
    fn share_words(&mut self, site: &mut Site) -> String {
        let [written, read] = [0; 2].map(|_| site.number(0..=2) as usize);
        let (count, name, ty) =
            (self.plan.invocations, self.generator.fresh_name("v"), self.plan.views[written]);
        let (value, round) = (self.canonical(site, ty), site.number(0..=OWNED / values::size(ty) - 1));
        let seen =
            format!("cells{read}[{}]", self.index(site, count * OWNED / values::size(self.plan.views[read])));
        let observed = values::observe(&seen, self.plan.views[read]);
        format!(
            "let {name} = {value};\n{BARRIER}cells{written}[me + {}] = {name};\n{BARRIER}{observed}{BARRIER}",
            round * count
        )
    }

    fn share_tile(&mut self, site: &mut Site) -> String {
        let view = site.number(0..=2);
        let ty = self.plan.views[view as usize];
        let (value, other) = (self.value(site, ty, 2), self.index(site, self.plan.invocations));
        let observed = values::observe(&format!("tile{view}[{other}]"), ty);
        format!("tile{view}[me] = {value};\nworkgroupBarrier();\n{observed}workgroupBarrier();\n")
    }

    fn float_ends(&mut self, site: &mut Site) -> String {
        let (name, value) = (self.generator.fresh_name("v"), self.value(site, (Scalar::I16, 1), 1));
        format!(
            "let {name} = f32({value}) + 0.5;\nif (me < 2) ends[me] = 0.25;\nworkgroupBarrier();\natomicMin(ends[0], {name});\n\
             atomicMax(ends[1], {name});\nworkgroupBarrier();\nhash += bitcast[u32](ends[me % 2]);\nworkgroupBarrier();\n"
        )
    }

    /// Each half has one op, so the order does not show.
    fn half_word_atomic(&mut self, site: &mut Site) -> String {
        let (half, (field, scalar)) =
            (site.number(0..=3), site.pick(&[("unsigned", Scalar::U16), ("signed", Scalar::I16)]));
        let op = ["Add", "Min", "Max", "Xor"][half as usize];
        format!("atomic{op}(totals.{field}[{half}], {});\n", self.value(site, (scalar, 1), 1))
    }

    /// Every subgroup has four invocations or more.
    fn subgroup_op(&mut self, site: &mut Site) -> String {
        let (ty, size) = ((site.pick(&INTEGERS), site.pick(&[1, 1, 2])), site.pick(&[1, 2, 4]));
        let (name, value) = (self.generator.fresh_name("v"), self.value(site, ty, 1));
        let result = match site.number(0..=3) {
            0 | 1 if self.plan.invocations == 4 => {
                format!("subgroup{}{}({name})", site.pick(&["Inclusive", "Exclusive"]), site.pick(&COMBINERS))
            }
            2 => format!("subgroupClusteredRotate({name}, {}, {size})", site.number(0..=5)),
            _ => format!("subgroupClustered{}({name}, {size})", site.pick(&COMBINERS)),
        };
        format!("let {name} = {value};\n{}", values::observe(&result, ty))
    }

    /// Bytes are loaded from the words of `src`, and each element of their product is changed.
    fn matrix_product(&mut self, site: &mut Site) -> String {
        let (byte, change) = (site.pick(&["i8", "u8"]), site.pick(&["abs(x)", "x * 3 + 1", "max(x, 5000)"]));
        let [a, b] = ["a", "b"].map(|role| {
            let (first, order) = (site.number(0..=8) * 4, site.pick(&["row_major", "column_major"]));
            format!(
                "coopLoad[coop_mat[{byte}, 16, 16, {role}]](src[{first}], {}, {order})",
                site.pick(&[4, 8])
            )
        });
        let observed = values::observe(&format!("product[{}]", self.index(site, 256)), (Scalar::I32, 1));
        format!(
            "if (subgroup == 0) {{\nlet sum = coopMultiplyAdd({a}, {b}, coop_mat[i32, 16, 16, acc](7));\n\
             for i in 0u -> sum.Size() {{\nlet x = sum[i];\nsum[i] = {change};\n}}\n\
             coopStore(sum, product[0], 16, row_major);\n}}\nworkgroupBarrier();\n{observed}workgroupBarrier();\n"
        )
    }
}
