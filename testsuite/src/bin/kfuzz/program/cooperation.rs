//! Barriers, atomics and subgroups, each in a pattern that has one right result.

use kiln_ir::Scalar;

use super::site::Site;
use super::types::Type;
use super::{Context, Generator, Kind};

/// Each element of `totals` takes one of these, so that the order of invocations does not matter.
const TOTALS: [&str; 6] = ["Add", "Min", "Max", "And", "Or", "Xor"];
const BARRIER: &str = "workgroupBarrier();\n";

impl Generator<'_> {
    pub(super) fn atomic(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let number = site.number(0..=5).min(site.number(0..=5));
        if !context.has_effects {
            return None;
        }
        if site.chance(65) {
            let value = self.expression(site.child(), context, &Type::U32, 1);
            let index =
                if number == 0 { site.pick(&["0", "6u + (hash & 1u)"]).into() } else { number.to_string() };
            let total = self.address(&format!("totals[{index}]"));
            return Some(format!("atomic{}({total}, {value});\n", TOTALS[number as usize]));
        }
        let value = self.expression(site.child(), context, &Type::I32, 1);
        let old = match site.pick(&["Add", "Sub", "Min", "Max", "Exchange"]) {
            "Sub" if self.is_glsl() => format!("atomicAdd(cells[me], -({value}))"),
            name => format!("atomic{name}({}, {value})", self.address("cells[me]")),
        };
        Some(self.declare(site, Type::I32, Kind::ReadOnly, Some(&old)))
    }

    pub(super) fn cooperation(&mut self, site: &mut Site, context: &Context) -> Option<String> {
        let uses_subgroup = self.plan.has_subgroups && context.has_effects && site.chance(50);
        if !(uses_subgroup || context.is_uniform) {
            return None;
        }
        let value = self.expression(site.child(), context, &Type::U32, 1);
        if uses_subgroup {
            return Some(self.subgroup(site, context, &value));
        }
        let size = self.plan.workgroup_size();
        let other = format!("u32({})", self.index(site, context, size, 1));
        let (before, read, after) = match site.number(0..=6) {
            0 => (format!("tile[lane] = {value};\n{BARRIER}"), format!("tile[{other}]"), BARRIER.into()),
            1 => {
                let mut stores: String = (0..4)
                    .map(|number| format!("tile[lane * 4u + {number}u] = hash + {number}u;\n"))
                    .collect();
                if self.plan.has_strays {
                    let index = self.fresh_name("stray");
                    stores += &self.fixed(&index, &Type::U32, &format!("{}u + (hash & 1u)", size * 4));
                    stores += &format!("tile[{index}] = 77u;\n");
                }
                let row = self.fresh_name("row");
                let loads: Vec<String> = (0..4)
                    .map(|number| format!("tile[{row} * 4u + {number}u] * {}u", 2 * number + 1))
                    .collect();
                (
                    format!("{}hash += {value};\n{stores}{BARRIER}", self.fixed(&row, &Type::U32, &other)),
                    loads.join(" + "),
                    BARRIER.into(),
                )
            }
            2 => (self.tree_sum(&value), "tile[0]".into(), BARRIER.into()),
            3 => {
                let tally = self.address("tally");
                let (store, load) = match self.is_glsl() {
                    true => ("tally = 5u".into(), "tally".into()),
                    false => (format!("atomicStore({tally}, 5u)"), format!("atomicLoad({tally})")),
                };
                let clear = format!("if (lane == 0u) {{\n{store};\n}}\n{BARRIER}");
                let combine =
                    format!("atomic{}({tally}, {value});\n{BARRIER}", site.pick(&["Add", "Max", "Xor"]));
                (clear + &combine, load, BARRIER.into())
            }
            4 => {
                let barrier = self.by_language(
                    format!("storageMemoryBarrier();\n{BARRIER}"),
                    "storageBarrier();\n".into(),
                    format!("memoryBarrierBuffer();\n{BARRIER}"),
                );
                let neighbour = self.slot_of(&format!("(me - lane + {other})"), "1u");
                (format!("{} = {value};\n{barrier}", self.slot("1u")), neighbour, barrier)
            }
            // Only the barriers tell that the place has changed.
            5 => {
                let shift = format!("tile[lane] = hash;\n{BARRIER}tile[lane + 1u] = {value};\n{BARRIER}");
                (shift, "tile[lane]".into(), BARRIER.into())
            }
            _ if self.is_glsl() => (
                format!("if (lane == 1u) {{\ntile[2] = {value};\n}}\n{BARRIER}"),
                "tile[2]".into(),
                BARRIER.into(),
            ),
            _ => (
                format!("if (lane == 1u) {{\ntile[2] = {value};\n}}\n"),
                format!("workgroupUniformLoad({})", self.address("tile[2]")),
                String::new(),
            ),
        };
        Some(before + &self.declare(site, Type::U32, Kind::ReadOnly, Some(&read)) + &after)
    }

    /// Leaves the workgroup's sum in `tile[0]`, with the barriers in a function of their own.
    fn tree_sum(&mut self, value: &str) -> String {
        let size = self.plan.workgroup_size();
        let name = self.define("tree_sum".into(), |generator, name| {
            let add =
                format!("if (lane < gap && lane + gap < {size}u) {{\ntile[lane] += tile[lane + gap];\n}}\n");
            let gap = generator.mutable("gap", &Type::U32, &format!("{}u", size.next_power_of_two() / 2));
            let body = format!(
                "tile[lane] = value;\n{BARRIER}{gap}while (gap > 0u) {{\n{add}{BARRIER}gap /= 2u;\n}}\n"
            );
            generator.function_text(
                name,
                &["lane", "value"].map(|name| generator.typed(name, &Type::U32)),
                None,
                &body,
            )
        });
        format!("{name}(lane, {value});\n")
    }

    fn subgroup(&mut self, site: &mut Site, context: &Context, value: &str) -> String {
        let (mine, form) = (self.fresh_name("mine"), site.number(0..=8));
        let text = self.fixed(&mine, &Type::U32, value);
        let own = match form {
            0 | 1 if context.is_uniform && self.plan.workgroup[1] == 1 => {
                format!("subgroupShuffleXor({mine}, 1u)")
            }
            2 => format!("subgroupInclusiveAdd({mine}) - subgroupExclusiveAdd({mine})"),
            _ => {
                // One invocation of those that are here hands on what they found together.
                let number = site.number(0..=5).min(site.number(0..=5));
                let (combined, combiner) = match (form, TOTALS[number as usize]) {
                    (3, "Add") => {
                        let ballot = format!("subgroupBallot(({mine} & 1u) == 0u)");
                        let counts = self.bit_function("countOneBits", Scalar::U32, 4, &ballot);
                        (self.integer_dot(Scalar::U32, 4, &counts, &self.literal(Scalar::U32, 4, 1)), "Add")
                    }
                    (_, "Or") if form > 5 => (format!("u32(subgroupAny({mine} > 99u))"), "Or"),
                    (_, combiner) => (format!("subgroup{combiner}({mine})"), combiner),
                };
                let leader = site.pick(&["subgroupMin(me)", "subgroupBroadcastFirst(me)"]);
                let total = self.address(&format!("totals[{number}]"));
                let hand_on = format!("if ({leader} == me) {{\natomic{combiner}({total}, {mine}_all);\n}}\n");
                let all = self.fixed(&format!("{mine}_all"), &Type::U32, &combined) + &hand_on;
                // The same ops again, for fewer invocations, give something else.
                let again =
                    site.chance(40).then(|| format!("if ({}) {{\n{all}}}\n", self.condition(site, context)));
                return text + &all + &again.unwrap_or_default();
            }
        };
        text + &self.declare(site, Type::U32, Kind::ReadOnly, Some(&own))
    }
}
