//! Loads and stores of buffers, alone and in the runs that can be widened.

use super::super::site::Site;
use super::super::types::Type;
use super::numbers::{AXES, Number, SIZES};
use super::{Context, Writer, observe, only_if};

/// The scalars of a `Record`.
const RECORD_PARTS: [&str; 6] = [".first", ".second", ".pair.x", ".pair.y", ".third", ".fourth"];

impl Writer<'_, '_> {
    /// An element as a place. The buffer is then made long enough for it, unless the kernel strays.
    pub(super) fn element(&mut self, buffer: &'static str, index: &Number, site: &mut Site) -> String {
        self.reaches.entry(buffer).or_default().push(index.most + 1);
        if site.chance(12) {
            format!("{buffer}[i32({})]", index.text)
        } else {
            format!("{buffer}[{}]", index.text)
        }
    }

    pub(super) fn load(&mut self, buffer: &'static str, index: &Number, site: &mut Site) -> String {
        self.load_part(buffer, index, "", site)
    }

    /// A scalar, which is a fixed number if the index is out of range.
    fn load_part(&mut self, buffer: &'static str, index: &Number, part: &str, site: &mut Site) -> String {
        let place = self.element(buffer, index, site) + part;
        if !self.grid.strays {
            return place;
        }
        // A test that the compiler understands would prove the range in the access's stead.
        let disguise = if site.chance(80) { " ^ config.zero" } else { "" };
        let is_in_range = format!("(({}{disguise}) < {})", index.text, self.generator.length_of(buffer));
        self.generator.select(&is_in_range, 1, &place, if buffer == "reals" { "1.0" } else { "1u" })
    }

    pub(super) fn source_word(&mut self, site: &mut Site) -> String {
        let index = self.index(site);
        self.load("src", &index, site)
    }

    /// One of the words of `dst` that the cell has.
    fn slot(&self, number: Number) -> Number {
        let first = if self.grid.stride == 1 { self.parameter("shift") } else { Number::constant(0) };
        let slot = match self.grid.slots_adjoin {
            true => self.me() * Number::constant(self.grid.slots) + number,
            false => number * self.parameter("cells") + self.me(),
        };
        slot + first
    }

    /// Keeps `accesses` of the cell's own memory from the invocations that have no cell.
    pub(super) fn if_inside(&self, context: Context, accesses: String) -> String {
        if context.is_inside { accesses } else { only_if(&self.is_inside(), &accesses) }
    }

    /// Leaves `hash` where the host sees it.
    pub(super) fn keep_hash(&mut self, site: &mut Site, context: Context, operator: &str) -> String {
        let place = self.element("dst", &self.slot(Number::constant(0)), site);
        self.if_inside(context, format!("{place} {operator} hash;\n"))
    }

    /// Sums a product of floats, which are small integers.
    pub(super) fn product(&mut self, site: &mut Site, _: Context) -> String {
        let [left, right] = [(); 2].map(|()| {
            let index = self.index(site);
            self.load("reals", &index, site)
        });
        match site.number(0..=3) {
            0 => format!("sum = {left} * {right} - sum;\n"),
            1 => format!("sum -= {left} * {right};\n"),
            _ => format!("sum += {left} * {right};\n"),
        }
    }

    /// Loads a neighbour if it is inside the grid, so that only the test keeps the index in range.
    pub(super) fn tested_neighbour(&mut self, site: &mut Site, _: Context) -> String {
        let (axis, by) = (self.any_axis(site), self.offset(site).text);
        let (at, size) = (AXES[axis], SIZES[axis]);
        let signed = format!("i32({at}) + i32({by}) - 2i");
        let (test, moved) = site.pick(&[
            (format!("{at} + {by} < {size}"), format!("({at} + {by})")),
            (format!("{at} + {by} <= {size} - 1u"), format!("({at} + {by})")),
            (format!("{at} >= {by} && {at} < {size}"), format!("({at} - {by})")),
            (format!("{at} - 1u < {size}"), format!("({at} - 1u)")),
            (format!("{signed} >= 0i && {signed} < i32({size})"), format!("u32({signed})")),
        ]);
        let mut place = [0, 1, 2].map(|axis| self.coordinate(axis));
        place[axis] = Number::new(moved, self.grid.sizes[axis] - 1);
        only_if(&test, &observe(&self.load("src", &self.cell(place), site)))
    }

    /// Loads neighbours, in any order and from any alignment.
    pub(super) fn run_of_loads(&mut self, site: &mut Site, _: Context) -> String {
        let scale = Number::constant(site.pick(&[2, 4, 4, 8]));
        let first = match site.number(0..=4) {
            0 => self.index(site),
            1 => self.coordinate(1) * self.parameter("pitch") + self.coordinate(0) * scale,
            2 => self.position(site) * scale + self.offset(site),
            3 => (self.position(site) + self.offset(site)) * scale,
            _ => self.position(site) * scale,
        };
        let (start, count) = (site.pick(&[0, 0, 0, 1, 2]), site.pick(&[2, 3, 4, 4, 5, 8]));
        let (is_backwards, mut text) = (site.chance(25), String::new());
        for number in 0..count {
            let distance = start + if is_backwards { count - 1 - number } else { number };
            text += &observe(&self.load("src", &(first.clone() + Number::constant(distance)), site));
        }
        text
    }

    /// Loads and stores the cell's words. Some indices are known only at run time, and may be any of the others.
    pub(super) fn run_of_slots(&mut self, site: &mut Site, context: Context) -> String {
        let (slots, store_share, mut text) =
            (self.grid.slots, site.pick(&[0, 50, 50, 100, 100]), String::new());
        for number in 0..slots + site.number(0..=2) {
            let number = match site.number(0..=11) {
                0 => Number::new(format!("({} % {slots}u)", site.pick(&["config.trips", "x"])), slots - 1),
                1 => Number::new(format!("({} % {slots}u)", self.offset(site).text), slots - 1),
                2 => Number::constant(site.number(0..=slots - 1)),
                _ => Number::constant(number % slots),
            };
            let index = self.slot(number);
            text += &if site.chance(store_share) {
                let place = self.element("dst", &index, site);
                format!("{place} {} hash + {};\n", site.pick(&["=", "=", "+="]), self.value(site))
            } else {
                observe(&self.load("dst", &index, site))
            };
        }
        self.if_inside(context, text)
    }

    /// Loads all the cell's words with a store among them, or the other way round.
    pub(super) fn interrupted_run(&mut self, site: &mut Site, context: Context) -> String {
        let (slots, is_run_of_stores) = (self.grid.slots, site.chance(40));
        let mut accesses: Vec<_> =
            (0..slots).map(|number| (Number::constant(number), is_run_of_stores)).collect();
        let other = match site.chance(60) {
            true => Number::new(format!("({} % {slots}u)", self.position(site).text), slots - 1),
            false => Number::constant(site.number(0..=slots - 1)),
        };
        accesses.insert(site.number(1..=slots - 1) as usize, (other, !is_run_of_stores));
        let mut text = String::new();
        for (number, is_store) in accesses {
            let index = self.slot(number);
            text += &match is_store {
                true => format!("{} = hash + {}u;\n", self.element("dst", &index, site), site.number(1..=99)),
                false => observe(&self.load("dst", &index, site)),
            };
        }
        self.if_inside(context, text)
    }

    /// Reads lanes of a vector, or reads and writes members of the cell's struct.
    pub(super) fn aggregate(&mut self, site: &mut Site, context: Context) -> String {
        if site.chance(40) {
            let (index, lanes) = (self.index(site), site.pick(&["xyzw", "xy", "zw", "wx", "yzw"]));
            return lanes
                .chars()
                .map(|lane| observe(&self.load_part("quads", &index, &format!(".{lane}"), site)))
                .collect();
        }
        let (me, first, mut text) = (self.me(), site.number(0..=5) as usize, String::new());
        let store_share = site.pick(&[0, 50, 100]);
        for part in RECORD_PARTS.iter().cycle().skip(first).take(site.number(2..=7) as usize) {
            text += &if site.chance(store_share) {
                format!("{}{part} = hash + {}u;\n", self.element("records", &me, site), site.number(0..=99))
            } else {
                observe(&self.load_part("records", &me, part, site))
            };
        }
        self.if_inside(context, text)
    }

    /// Indexes an array of the invocation's own at run time.
    pub(super) fn local_array(&mut self, site: &mut Site, _: Context) -> String {
        let (name, ty) = (self.generator.fresh_name("few"), Type::Array(Type::U32.into(), 4));
        let declaration = self.generator.mutable(&name, &ty, &self.generator.zero(&ty));
        let mask = if self.grid.strays { 7 } else { 3 };
        let store = format!("{name}[{} & {mask}u] = {};\n", self.position(site).text, self.value(site));
        declaration + &store + &observe(&format!("{name}[{} & 3u]", self.value(site)))
    }
}
