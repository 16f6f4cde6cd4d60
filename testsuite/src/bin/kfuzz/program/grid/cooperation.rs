//! Tiles, scans, reductions, histograms and subgroup ops. Each pattern ends with a barrier, so that it may repeat.

use super::super::site::Site;
use super::super::types::Type;
use super::numbers::Number;
use super::statements::COMBINERS;
use super::{Context, Writer, observe, only_if};

const BARRIER: &str = "workgroupBarrier();\n";

impl Writer<'_, '_> {
    pub(super) fn cooperation(&mut self, site: &mut Site, context: Context) -> String {
        let repeats = context.trips >= 2;
        match site.number(0..=13) {
            0..=2 if repeats => self.loop_around(site, context, Self::exchange),
            3 | 4 if repeats => self.histogram(site, context),
            5 if context.trips >= 4 => self.scan(site),
            6 | 7 if context.trips >= 4 => self.tree_sum(site),
            8 => self.tally(site),
            9 | 10 => self.overwritten_tile(site),
            _ => self.exchange(site, context),
        }
    }

    /// Declares an array in workgroup memory, unless `name` is one already.
    fn shared_array(&mut self, name: String, element: &str, length: u32) -> String {
        self.shared.insert(name.clone(), self.generator.shared(&name, element, Some(length.to_string())));
        name
    }

    /// An array with `each` words for every invocation, which other statements may use too.
    fn tile(&mut self, site: &mut Site, each: u32) -> String {
        let name = format!("tile{each}_{}", site.number(0..=1));
        self.shared_array(name, "u32", self.grid.workgroup_size() * each)
    }

    /// Fills a tile, and reads what others have put there.
    fn exchange(&mut self, site: &mut Site, context: Context) -> String {
        let ([width, height, _], size) = (self.grid.workgroup, self.grid.workgroup_size());
        let each = site.pick(&[1, 1, 1, 2, 4]);
        let tile = self.tile(site, each);
        let own = site.pick(&["lane".into(), format!("((own.z * {height}u + own.y) * {width}u + own.x)")]);
        let mut text = String::new();
        for number in 0..each {
            // A tile that only some of the workgroup's coordinates decide is shared by the copies of a thread.
            let value = if site.chance(40) {
                let first = (self.group(self.any_axis(site)) + self.offset(site)) * Number::constant(size);
                self.load("src", &(first + self.lane()), site)
            } else {
                self.value(site)
            };
            text += &format!("{tile}[{own} * {each}u + {number}u] = {value};\n");
        }
        if self.grid.strays && site.chance(30) {
            text += &format!("{tile}[lane + {}u] = hash;\n", size * each);
        }
        text += BARRIER;
        if context.trips >= 2 && site.chance(30) {
            let read = |writer: &mut Self, site: &mut Site, _| {
                observe(&format!("{tile}[(lane + {}) % {size}u]", writer.offset(site).text))
            };
            return text + &self.loop_around(site, context.divergent(), read) + BARRIER;
        }
        let k = self.generator.fresh_name("k");
        let along = |count: u32, index: String| {
            let read = observe(&format!("{tile}[{index}]"));
            self.generator.range(&k, &Type::U32, ["0u", &format!("{count}u"), "1u"], &read)
        };
        text += &match site.number(0..=5) {
            0 => along(width.min(4), format!("own.y * {width}u + {k}")),
            1 => along(height.min(4), format!("{k} * {width}u + own.x")),
            2 => along(each, format!("({}u - lane) * {each}u + {k}", size - 1)),
            3 => observe(&format!("{tile}[own.x * {height}u + own.y]")),
            4 => observe(&format!("{tile}[min(lane + {}, {}u)]", self.offset(site).text, size - 1)),
            _ => observe(&format!("{tile}[{} % {}u]", self.value(site), size * each)),
        };
        text + BARRIER
    }

    /// A tile that differs between workgroups only in whether they have written it again.
    fn overwritten_tile(&mut self, site: &mut Site) -> String {
        let (name, size) = (self.generator.fresh_name("marks"), self.grid.workgroup_size());
        let marks = self.shared_array(name, "u32", size);
        let condition = if site.chance(50) { self.uniform_condition(site) } else { self.condition(site) };
        let again = only_if(&condition, &format!("{marks}[lane] = 99u;\n"));
        let seen = observe(&format!("{marks}[{}u - lane]", size - 1));
        format!("{marks}[lane] = lane;\n{again}{BARRIER}{seen}{BARRIER}")
    }

    fn scan(&mut self, site: &mut Site) -> String {
        let (tile, gap, size) =
            (self.tile(site, 1), self.generator.fresh_name("gap"), self.grid.workgroup_size());
        let before = format!("{gap}_before");
        let trip = [
            self.generator.mutable(&before, &Type::U32, "0u"),
            only_if(&format!("lane >= {gap}"), &format!("{before} = {tile}[lane - {gap}];\n")),
            format!("{BARRIER}{tile}[lane] += {before};\n{BARRIER}{gap} *= 2u;\n"),
        ];
        let start = format!("{tile}[lane] = {};\n{BARRIER}", self.value(site));
        let (declared, seen) =
            (self.generator.mutable(&gap, &Type::U32, "1u"), observe(&format!("{tile}[lane]")));
        format!("{start}{declared}while ({gap} < {size}u) {{\n{}}}\n{seen}{BARRIER}", trip.concat())
    }

    fn tree_sum(&mut self, site: &mut Site) -> String {
        let (tile, gap, size) =
            (self.tile(site, 1), self.generator.fresh_name("gap"), self.grid.workgroup_size());
        let has_partner = match size.is_power_of_two() {
            true => format!("lane < {gap}"),
            false => format!("lane < {gap} && lane + {gap} < {size}u"),
        };
        let add = only_if(&has_partner, &format!("{tile}[lane] += {tile}[lane + {gap}];\n"));
        let start = format!("{tile}[lane] = {};\n{BARRIER}", self.value(site));
        let declared =
            self.generator.mutable(&gap, &Type::U32, &format!("{}u", size.next_power_of_two() / 2));
        let seen = match site.chance(50) {
            true => observe(&format!("{tile}[0]")),
            false => only_if("lane == 0u", &self.add_to_total("0", &format!("{tile}[0]"))),
        };
        format!("{start}{declared}while ({gap} > 0u) {{\n{add}{BARRIER}{gap} /= 2u;\n}}\n{seen}{BARRIER}")
    }

    /// Counts loaded values in a loop, with enough bins for `spread_counters`.
    pub(super) fn histogram(&mut self, site: &mut Site, context: Context) -> String {
        let (length, size) = (site.pick(&[8, 33, 33, 40, 64]), self.grid.workgroup_size());
        let name = self.generator.fresh_name("bins");
        let bins = self.shared_array(name, &self.generator.atomic_type("u32"), length);
        let k = self.generator.fresh_name("k");
        let for_own_bins = |body: String| {
            self.generator.range(&k, &Type::U32, ["lane", &format!("{length}u"), &format!("{size}u")], &body)
        };
        let (clear, count) = self.store_and_load(&format!("{bins}[{k}]"), "0u");
        let (clear, read) = (for_own_bins(clear), for_own_bins(observe(&count)));
        let beyond = if self.grid.strays { site.pick(&[0, 3]) } else { 0 };
        let counting = self.loop_around(site, context.divergent(), |writer, site, _| {
            let bin = format!("{bins}[{} % {}u]", writer.source_word(site), length + beyond);
            format!("atomicAdd({}, {});\n", writer.generator.address(&bin), site.pick(&["1u", "x"]))
        });
        [&clear, BARRIER, &counting, BARRIER, &read, BARRIER].concat()
    }

    /// Combines a value of each invocation in one word.
    fn tally(&mut self, site: &mut Site) -> String {
        let word = self.shared_array("tally".into(), &self.generator.atomic_type("u32"), 1) + "[0]";
        let (clear, total) = self.store_and_load(&word, "5u");
        let address = self.generator.address(&word);
        let mut combine = format!("atomic{}({address}, {});\n", site.pick(&COMBINERS), self.value(site));
        if site.chance(40) {
            combine = only_if(&self.condition(site), &combine);
        }
        [&only_if("lane == 0u", &clear), BARRIER, &combine, BARRIER, &observe(&total), BARRIER].concat()
    }

    /// The statement that sets an atomic word, and the expression that reads it.
    fn store_and_load(&self, place: &str, value: &str) -> (String, String) {
        let address = self.generator.address(place);
        match self.generator.is_glsl() {
            true => (format!("{place} = {value};\n"), place.into()),
            false => (format!("atomicStore({address}, {value});\n"), format!("atomicLoad({address})")),
        }
    }

    pub(super) fn subgroup(&mut self, site: &mut Site, context: Context) -> String {
        // With the same operand for every copy of a thread, only the branches around the op tell them apart.
        let value = if site.chance(35) { "lane + 1u".into() } else { format!("{} + x", self.value(site)) };
        let (declared, mine) = self.name("mine", &value);
        let number = site.number(0..=5) as usize;
        let combined = format!("subgroup{}({mine})", COMBINERS[number]);
        let has_pairs = context.is_uniform && self.grid.axes == 1 && self.grid.workgroup[0].is_multiple_of(2);
        let rest = match site.number(0..=6) {
            0 | 1 if has_pairs => observe(&format!("subgroupShuffleXor({mine}, 1u)")),
            2 => observe(&format!("subgroupInclusiveAdd({mine}) - subgroupExclusiveAdd({mine})")),
            // These show who is in the subgroup. `Feature::Warps` goes by the name.
            3 | 4 => {
                let of_warp = site.pick(&[combined, format!("subgroupExclusiveAdd({mine})")]);
                let (declared, name) = self.name("of_warp", &of_warp);
                declared + &observe(&name)
            }
            _ => {
                let (declared, all) = self.name("all", &combined);
                declared + &only_if("subgroupMin(lane) == lane", &self.combine_into_total(number, &all))
            }
        };
        declared
            + &if site.chance(35) && !rest.contains("Shuffle") {
                only_if(&self.condition(site), &rest)
            } else {
                rest
            }
    }
}
