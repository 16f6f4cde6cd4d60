//! The choice of a statement; branches, exits, division and atomics.

use super::super::site::{Edit, Site};
use super::numbers::Number;
use super::{Context, Writer, observe, only_if};

/// The child of a statement's site from which on its blocks are.
const FIRST_BLOCK: u64 = 100;
/// Each of the first elements of `totals` takes one of these, so that the order of invocations does not matter.
pub(super) const COMBINERS: [&str; 6] = ["Add", "Min", "Max", "And", "Or", "Xor"];
/// The elements from 8 on are a histogram.
pub(super) const TOTALS: u32 = 16;

type Form<'a, 'b> = fn(&mut Writer<'a, 'b>, &mut Site, Context) -> String;

impl<'a, 'b> Writer<'a, 'b> {
    pub(super) fn statements(&mut self, site: &mut Site, context: Context, count: u32) -> String {
        (0..count).map(|_| self.statement(site.child(), context)).collect()
    }

    /// The inside of one of a statement's blocks.
    pub(super) fn block(&mut self, parent: &Site, number: u64, context: Context) -> String {
        let mut site = parent.child_at(FIRST_BLOCK + number);
        let count = site.pick(&[1, 1, 1, 2, 2, 3]);
        self.statements(&mut site, context.nested(), count)
    }

    fn statement(&mut self, mut site: Site, context: Context) -> String {
        if let (Some(&Edit::Promote(block)), 1..) = (self.generator.edits.get(&site.id), context.depth) {
            return self.block(&site, block, context);
        }
        if !self.generator.is_kept(&site) {
            return String::new();
        }
        let nests = u32::from(context.depth > 0);
        let repeats = nests * u32::from(context.trips >= 2);
        let is_outermost = self.counters.is_empty();
        let forms: [(u32, Form<'a, 'b>); 16] = [
            (18, |writer, site, _| observe(&writer.value(site))),
            (8, Self::product),
            (6, Self::tested_neighbour),
            (6, Self::run_of_loads),
            (7, Self::run_of_slots),
            (12 * u32::from(self.grid.slots > 1 && self.grid.slots_adjoin), Self::interrupted_run),
            (4, Self::aggregate),
            (1, Self::local_array),
            (6, Self::division),
            (4, Self::atomic),
            (8 * nests, Self::branch),
            (repeats * if is_outermost { 36 } else { 14 }, Self::counted_loop),
            (3 * repeats * u32::from(is_outermost), Self::grid_stride_loop),
            (u32::from(!context.is_uniform) * if is_outermost { 2 } else { 8 }, Self::early_exit),
            (50 * u32::from(context.is_uniform && self.grid.cooperates), Self::cooperation),
            (30 * u32::from(self.grid.has_subgroups), Self::subgroup),
        ];
        site.weighted(&forms)(self, &mut site, context)
    }

    fn branch(&mut self, site: &mut Site, context: Context) -> String {
        let (condition, context) = match context.is_uniform && site.chance(40) {
            true => (self.uniform_condition(site), context),
            false => (self.condition(site), context.divergent()),
        };
        let taken = self.block(site, 0, context);
        if site.chance(65) {
            return only_if(&condition, &taken);
        }
        format!("if ({condition}) {{\n{taken}}} else {{\n{}}}\n", self.block(site, 1, context))
    }

    fn early_exit(&mut self, site: &mut Site, context: Context) -> String {
        let condition = self.condition(site);
        let exit = match site.number(0..=6) {
            0..=2 if context.may_continue => "continue;\n".into(),
            0..=5 if context.may_break => "break;\n".into(),
            // Others may be going to wait for this invocation.
            _ if self.grid.cooperates || self.grid.has_subgroups => "hash += 1u;\n".into(),
            _ => self.keep_hash(site, context, "+=") + "return;\n",
        };
        only_if(&condition, &exit)
    }

    /// Several divisions by one number, so that its reciprocal pays.
    fn division(&mut self, site: &mut Site, _: Context) -> String {
        let constant = site.pick(&[1, 3, 7, 8, 10, 641, 1_000_003, i32::MAX as u32]);
        let divisor = match site.number(0..=9) {
            0..=2 => Number::constant(constant).text,
            3 => site.pick(&["config.width", "config.stride", "config.trips", "config.top"]).into(),
            4 => format!("({} - config.stride)", self.position(site).text),
            _ => format!("config.divisor{}", site.number(0..=1)),
        };
        let sign = site.pick(&[None, None, Some(""), Some("-")]);
        let mut text = String::new();
        for _ in 0..site.number(1..=4) {
            let (value, operator) = (self.value(site), site.pick(&["/", "%"]));
            let (declaration, dividend) = match site.number(0..=4) {
                // Next to a multiple, a quotient that is estimated too low or too high shows.
                0 => self.name("dividend", &format!("(hash + {value}) * {divisor} - (x & 1u)")),
                1 => self.name("dividend", &format!("config.top - {value}")),
                _ => self.name("dividend", &value),
            };
            text += &declaration;
            text += &observe(&match sign {
                Some(sign) => format!("u32(i32({dividend}) {operator} ({sign}i32({divisor})))"),
                None => format!("({dividend} {operator} {divisor})"),
            });
        }
        text
    }

    fn atomic(&mut self, site: &mut Site, _: Context) -> String {
        let (value, number) = (self.value(site), site.number(0..=5).min(site.number(0..=7)));
        match site.number(0..=5) {
            0 => self.add_to_total(&format!("8u + ({value} & 7u)"), "1u"),
            1 => self.add_to_total(&format!("8u + ({} & 7u)", self.group(0).text), &value),
            2 => self.add_to_total(&format!("8u + ({} & 7u)", self.offset(site).text), "1u"),
            _ => self.combine_into_total(number as usize, &value),
        }
    }

    pub(super) fn add_to_total(&self, index: &str, value: &str) -> String {
        format!("atomicAdd({}, {value});\n", self.generator.address(&format!("totals[{index}]")))
    }

    pub(super) fn combine_into_total(&self, number: usize, value: &str) -> String {
        let total = self.generator.address(&format!("totals[{number}]"));
        format!("atomic{}({total}, {value});\n", COMBINERS[number])
    }
}
