//! Indices, values and conditions.

use std::ops::{Add, Mul};

use super::super::site::Site;
use super::Writer;

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];
pub(super) const SIZES: [&str; 3] = ["config.width", "config.height", "config.depth"];

/// A `u32` expression that needs no further parentheses.
#[derive(Clone)]
pub(super) struct Number {
    pub text: String,
    /// Its greatest value, unless it has wrapped below zero.
    pub most: u32,
}

impl Number {
    pub fn new(text: impl Into<String>, most: u32) -> Number {
        Number { text: text.into(), most }
    }

    pub fn constant(value: u32) -> Number {
        Number::new(format!("{value}u"), value)
    }
}

impl Add for Number {
    type Output = Number;

    fn add(self, other: Number) -> Number {
        match (self.text.as_str(), other.text.as_str()) {
            ("0u", _) => other,
            (_, "0u") => self,
            (left, right) => Number::new(format!("({left} + {right})"), self.most + other.most),
        }
    }
}

impl Mul for Number {
    type Output = Number;

    fn mul(self, other: Number) -> Number {
        match (self.text.as_str(), other.text.as_str()) {
            ("0u", _) | (_, "1u") => self,
            (left, right) => Number::new(format!("({left} * {right})"), self.most * other.most),
        }
    }
}

impl Writer<'_, '_> {
    pub(super) fn parameter(&self, name: &str) -> Number {
        let (_, value) = self.grid.parameters().into_iter().find(|it| it.0 == name).expect("a parameter");
        Number::new(format!("config.{name}"), value)
    }

    pub(super) fn coordinate(&self, axis: usize) -> Number {
        if axis < self.grid.axes {
            Number::new(AXES[axis], self.grid.last(axis))
        } else {
            Number::constant(0)
        }
    }

    pub(super) fn any_axis(&self, site: &mut Site) -> usize {
        site.number(0..=self.grid.axes as u32 - 1) as usize
    }

    pub(super) fn lane(&self) -> Number {
        Number::new("lane", self.grid.workgroup_size() - 1)
    }

    pub(super) fn group(&self, axis: usize) -> Number {
        Number::new(format!("group.{}", AXES[axis]), self.grid.workgroups[axis] - 1)
    }

    /// The number of the cell at this place, row by row.
    pub(super) fn cell(&self, [x, y, z]: [Number; 3]) -> Number {
        (z * self.parameter("height") + y) * self.parameter("pitch") + x
    }

    /// What `me` is.
    pub(super) fn own_cell(&self) -> Number {
        let [x, y, z] = [0, 1, 2].map(|axis| self.coordinate(axis));
        match self.grid.transposes {
            true => (z * self.parameter("pitch") + x) * self.parameter("height") + y,
            false => self.cell([x, y, z]),
        }
    }

    pub(super) fn me(&self) -> Number {
        Number::new("me", self.own_cell().most)
    }

    /// Something that differs between invocations, or between workgroups.
    pub(super) fn position(&self, site: &mut Site) -> Number {
        let axis = self.any_axis(site);
        match site.number(0..=11) {
            0 => self.lane(),
            1 => self.group(axis),
            2 => Number::new(format!("own.{}", AXES[axis]), self.grid.workgroup[axis] - 1),
            3..=6 => self.me(),
            _ => self.coordinate(axis),
        }
    }

    /// A small number: in a loop, most often its counter.
    pub(super) fn offset(&self, site: &mut Site) -> Number {
        match (self.counters.last(), site.number(0..=9)) {
            (Some(counter), 0..=5) => counter.clone(),
            (Some(_), 6 | 7) => site.pick(&self.counters),
            (_, 8) => self.parameter("shift"),
            _ => Number::constant(site.number(0..=3)),
        }
    }

    /// A coordinate near the invocation's: shifted, clamped or wrapped.
    fn neighbour(&self, site: &mut Site, axis: usize) -> Number {
        let (own, distance) = (self.coordinate(axis), self.offset(site));
        if axis >= self.grid.axes {
            return own;
        }
        let (at, by, size, last) = (&own.text, &distance.text, SIZES[axis], self.grid.sizes[axis] - 1);
        let select = |test: String, yes: String, no: String| self.generator.select(&test, 1, &yes, &no);
        match site.number(0..=12) {
            0 | 1 => Number::new(format!("min({at} + {by}, {size} - 1u)"), last),
            2 => Number::new(format!("u32(max(i32({at}) - i32({by}), 0i))"), own.most),
            3 => Number::new(format!("u32(clamp(i32({at}) + i32({by}) - 2i, 0i, i32({size}) - 1i))"), last),
            4 => Number::new(format!("(({at} + {by}) % {size})"), last),
            5 => Number::new(format!("(({at} + {size} - 1u) % {size})"), last),
            6 => {
                let before = select(format!("({at} == 0u)"), format!("{size} - 1u"), format!("{at} - 1u"));
                Number::new(before, last.max(own.most))
            }
            7 => {
                Number::new(select(format!("({at} + 1u < {size})"), format!("{at} + 1u"), "0u".into()), last)
            }
            8 => Number::new(format!("(max({at}, {by}) - {by})"), own.most),
            9 if self.grid.strays => Number::new(format!("({at} - {by})"), own.most),
            9 | 10 => own + distance,
            _ => own,
        }
    }

    /// An index into a buffer that nothing writes.
    pub(super) fn index(&mut self, site: &mut Site) -> Number {
        let (position, offset) = (self.position(site), self.offset(site));
        let pitch = self.parameter(site.pick(&["pitch", "width", "trips", "stride"]));
        let along_axis = self.coordinate(self.any_axis(site));
        match site.number(0..=19) {
            0..=5 => self.cell([0, 1, 2].map(|axis| self.neighbour(site, axis))),
            6..=8 if along_axis.most * pitch.most < 5000 => along_axis * pitch + offset,
            9 | 10 if offset.most * pitch.most < 5000 => offset * pitch + along_axis,
            11 | 12 => position * Number::constant(site.pick(&[2, 3, 4, 4, 8])) + offset,
            13 => offset,
            14 => {
                let word = self.load("src", &(position + offset), site);
                site.pick(&[
                    Number::new(format!("({word} & 31u)"), 31),
                    Number::new(format!("({word} % 37u)"), 36),
                ])
            }
            15 => {
                let (whole, by) =
                    (position + offset, site.pick(&["2u", "3u", "config.stride", "config.width"]));
                Number::new(format!("({} {} {by})", whole.text, site.pick(&["/", "%"])), whole.most)
            }
            16 if self.grid.strays => {
                Number::new(format!("({} - {})", position.text, offset.text), position.most)
            }
            // A sum or a product that may wrap.
            18 if self.grid.strays => {
                let far = site.pick(&["config.divisor0", "config.divisor1", "config.top"]);
                let operator = site.pick(&["*", "*", "+"]);
                let text = format!("({} + ({} {operator} {far}))", position.text, offset.text);
                Number::new(text, position.most + offset.most)
            }
            19 => {
                let whole = position + offset;
                Number::new(
                    format!("({}u + config.shift - {})", whole.most, whole.text),
                    whole.most + self.grid.shift,
                )
            }
            _ => position + offset,
        }
    }

    /// Any `u32`.
    pub(super) fn value(&mut self, site: &mut Site) -> String {
        match site.number(0..=11) {
            0 => "hash".into(),
            1 => self.position(site).text,
            2 => self.index(site).text,
            3 => format!("(groups.{} + {})", site.pick(&AXES), self.offset(site).text),
            _ => self.source_word(site),
        }
    }

    pub(super) fn condition(&mut self, site: &mut Site) -> String {
        let axis = self.any_axis(site);
        let (at, size, by) = (AXES[axis], SIZES[axis], self.offset(site).text);
        let comparison = site.pick(&["<", "<", "<=", ">", ">=", ">=", "==", "!="]);
        match site.number(0..=10) {
            0 | 1 => format!("{at} + {by} {comparison} {size}"),
            2 => format!("{at} {comparison} {by}"),
            3 => format!("i32({at}) - i32({by}) {comparison} 0i"),
            4 => format!("{at} > 0u && {at} < {size} - 1u"),
            5 => format!("{at} == 0u || {at} == {size} - 1u"),
            6 => format!("{at} - {by} {comparison} {size}"),
            7 => self.uniform_condition(site),
            8 => format!("{} {comparison} config.trips", self.offset(site).text),
            _ => format!("({} & {}u) == 1u", self.value(site), site.pick(&[1, 3, 7])),
        }
    }

    /// One on which a whole workgroup agrees.
    pub(super) fn uniform_condition(&self, site: &mut Site) -> String {
        let group = self.group(self.any_axis(site)).text;
        match site.number(0..=2) {
            0 => format!("config.trips > {}u", site.number(0..=8)),
            1 => format!("({group} & 1u) == {}u", site.number(0..=1)),
            _ => format!("{group} < config.stride"),
        }
    }
}
