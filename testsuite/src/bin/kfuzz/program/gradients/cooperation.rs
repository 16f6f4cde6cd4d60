//! Arrays that a workgroup shares. A statement fills one, lets a block read it between two barriers, and frees it.

use super::functions::TRIPS_OF_ENTRY;
use super::plan::Writing;
use super::types::Type;
use super::{Context, Form, Kind, Writer, mentions};
use crate::program::site::Site;

/// Each has an element for each invocation of the workgroup.
#[derive(Clone, Copy, PartialEq)]
pub enum Tile {
    Plain(&'static str),
    /// Takes atomic adds.
    Bins,
    /// The workgroup's part of a storage buffer.
    Relay,
    /// Holds structs. Most statements use one member of each.
    Records,
}

impl Writer<'_, '_> {
    pub(super) fn all_tiles(&self) -> Vec<Tile> {
        if !self.plan.has_barriers {
            return Vec::new();
        }
        let mut tiles = vec![Tile::Plain("tile"), Tile::Plain("tile"), Tile::Plain("spare")];
        tiles.push(Tile::Records);
        tiles.extend(self.has_atomics().then_some(Tile::Bins));
        tiles.extend(self.plan.has_relay.then_some(Tile::Relay));
        tiles
    }

    pub(super) fn shared_arrays(&self, code: &str) -> String {
        let size = self.plan.workgroup_size();
        let declare = |name: &str| {
            let element = match name {
                "bins" => self.spelled("real", "atomic<real>"),
                "records" => "Body",
                _ => "real",
            };
            self.spelled(
                format!("workgroup_shared {{ {name}: array[{element}, {size}] }}\n"),
                format!("var<workgroup> {name}: array<{element}, {size}>;\n"),
            )
        };
        ["tile", "spare", "bins", "records"]
            .into_iter()
            .filter(|name| mentions(code, name))
            .map(declare)
            .collect()
    }

    fn element(&self, tile: Tile, index: &str) -> String {
        match tile {
            Tile::Plain(name) => format!("{name}[{index}]"),
            Tile::Records => format!("records[{index}].mass"),
            Tile::Bins => format!("{}bins[{index}]", self.spelled("", "&")),
            Tile::Relay => format!("relay[group * {}u + {index}]", self.plan.workgroup_size()),
        }
    }

    pub(super) fn read_shared(&self, tile: Tile, index: &str) -> String {
        let element = self.element(tile, index);
        if tile == Tile::Bins && !self.is_nzsl() { format!("atomicLoad({element})") } else { element }
    }

    fn barrier(&self, tile: Tile) -> &'static str {
        match tile {
            Tile::Relay => {
                self.spelled("storageMemoryBarrier();\nworkgroupBarrier();\n", "storageBarrier();\n")
            }
            _ => "workgroupBarrier();\n",
        }
    }

    /// A second use overwrites the first's values. After the barrier, `kdiff` cannot tell who has written an output.
    fn may_relay(&self, context: &Context) -> bool {
        let runs_once = context.result.is_none() && context.trips == TRIPS_OF_ENTRY && context.rate.is_none();
        let keeps_values =
            runs_once && !self.forms.contains(&Form::Relay) && self.plan.writing != Writing::ReadBack;
        keeps_values || self.plan.loses_values
    }

    pub(super) fn cooperation(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        if !context.is_uniform || context.free_tiles.is_empty() {
            return None;
        }
        let tile = site.pick(&context.free_tiles);
        if tile == Tile::Relay && !self.may_relay(context) {
            return None;
        }
        self.note(if tile == Tile::Relay { Form::Relay } else { Form::SharedArrays });
        // An exit would skip the last barrier.
        let mut inner = Context { may_leave_loop: false, may_return: false, ..context.clone() };
        inner.free_tiles.retain(|&other| other != tile);
        let (filling, length) = self.fill(site, &inner, tile);
        inner.filled_tiles.push((tile, length));

        let (name, index) = (self.fresh_name("v"), self.index(site, context, length));
        let read = match tile {
            Tile::Plain(array) if site.chance(15) => {
                format!("workgroupUniformLoad({}{array}[{}u])", self.spelled("", "&"), length - 1)
            }
            _ => self.read_shared(tile, &index),
        };
        let using =
            if site.chance(65) { format!("{{\n{}}}\n", self.block(site, 0, &inner)) } else { String::new() };
        context.know(site.id, &name, Type::Real, Kind::Local);
        let barrier = self.barrier(tile);
        Some(format!("{filling}{barrier}{} {name} = {read};\n{using}{barrier}", self.var()))
    }

    /// Whole structs and their parts, in two halves that take turns, so that one barrier a trip is enough.
    pub(super) fn shared_records(&mut self, site: &mut Site, context: &mut Context) -> Option<String> {
        let half = self.plan.workgroup_size() / 2;
        if !context.is_uniform || !context.free_tiles.contains(&Tile::Records) || half == 0 {
            return None;
        }
        self.note(Form::SharedVectors);
        let mut inner = Context { may_leave_loop: false, may_return: false, ..context.divergent() };
        let whole = self.expression(site.child(), &inner, Type::Body, 1);
        let (trip, name, ty) = (self.fresh_name("c"), self.fresh_name("v"), Type::lanes(site));
        let ty = if Type::Body.reaches(ty) { ty } else { Type::Row };
        let other = self.index(site, &inner, half);
        let source = format!("records[{trip} % 2u * {half}u + {other}]");
        inner.know(site.id, &source, Type::Body, Kind::ReadOnly);
        let place = self.part(
            site,
            &inner,
            &format!("records[({trip} + 1u) % 2u * {half}u + local]"),
            Type::Body,
            ty,
        );
        let (read, value) = (self.part(site, &inner, &source, Type::Body, ty), self.value(site, &inner, ty));
        let value = if ty.is_lanes() { format!("{read} * (0.7 + 0.3 * {value})") } else { value };
        let head = self.range(&trip, "0u", site.pick(&["1u", "3u", "config.count"]), "1u");
        let last = self.index(site, context, 2 * half);
        context.know(site.id, &name, Type::Body, Kind::ReadOnly);
        Some(format!(
            "records[local] = {whole};\nworkgroupBarrier();\n{head}if (local < {half}u) {{\n{place} = {value};\n}}\n\
             workgroupBarrier();\n}}\nlet {name} = records[{last}];\nworkgroupBarrier();\n"
        ))
    }

    /// Gives the code, and how many elements it sets.
    fn fill(&mut self, site: &mut Site, context: &Context, tile: Tile) -> (String, u32) {
        if tile == Tile::Bins {
            return self.histogram(site, context);
        }
        let (size, barrier, var) = (self.plan.workgroup_size(), self.barrier(tile), self.var());
        let (own, step) = (self.element(tile, "local"), self.fresh_name("s"));
        let some = site.number(1..=size);
        let value = self.value(site, &context.divergent(), Type::Real);
        let store = format!("{own} = {value};\n");
        // These fills store each element once.
        let last = if tile == Tile::Relay && !self.plan.loses_values { 3 } else { 10 };
        match (site.number(0..=last), tile) {
            (0, _) => (format!("if (local < {some}u) {{\n{store}}}\n"), some),
            (1, _) => (format!("if (local < {some}u) {{\n{store}}} else {{\n{own} = 0.0;\n}}\n"), size),
            (2, _) => {
                (format!("{} = {value};\n", self.element(tile, &format!("({}u - local)", size - 1))), size)
            }
            (3, _) => {
                let head = self.range(&step, "local", &format!("{size}u"), &format!("{some}u"));
                let element = self.element(tile, &step);
                (
                    format!(
                        "if (local < {some}u) {{\n{head}{element} = xs[{step} + group] * {value};\n}}\n}}\n"
                    ),
                    size,
                )
            }
            (4 | 5, _) => {
                self.note(Form::TreesAndScans);
                let other = self.element(tile, &format!("local + {step}"));
                let combined = site.pick(&[
                    "0.5 * ($A + $B)",
                    "0.5 * ($A + $B)",
                    "max($A, $B)",
                    "$A * (0.8 + 0.2 * $B)",
                ]);
                let combined = combined.replace("$A", &own).replace("$B", &other);
                let text = format!(
                    "{store}{var} {step} = {}u;\nwhile ({step} > 0u) {{\n{barrier}\
                     if (local < {step} && local + {step} < {size}u) {{\n{own} = {combined};\n}}\n{step} /= 2u;\n}}\n",
                    size.next_power_of_two() / 2
                );
                (text, 1)
            }
            (6, _) => {
                self.note(Form::TreesAndScans);
                let other = self.element(tile, &format!("local - {step}"));
                let text = format!(
                    "{store}{var} {step} = 1u;\nwhile ({step} < {size}u) {{\n{barrier}{var} before = real(0.0);\n\
                     if (local >= {step}) {{\nbefore = {other};\n}}\n{barrier}{own} = {};\n{step} *= 2u;\n}}\n",
                    site.pick(&["0.6 * $A + 0.4 * before", "$A * (0.8 + 0.2 * before)"]).replace("$A", &own)
                );
                (text, size)
            }
            (7 | 8, _) => {
                let mut inner = context.clone();
                inner.variables.retain(|variable| variable.kind == Kind::ReadOnly || site.chance(30));
                inner.know(site.id, &own, Type::Real, Kind::Owned);
                let changes = self.any_loop(&mut site.child(), &mut inner);
                (store + &changes.unwrap_or_default(), size)
            }
            (9, Tile::Plain(_)) if self.is_nzsl() => {
                (format!("copyAsync({own}, xs[me + 1u], 1);\ncopyCommit();\ncopyWait(0);\n"), size)
            }
            _ => (store, size),
        }
    }

    fn histogram(&mut self, site: &mut Site, context: &Context) -> (String, u32) {
        self.note(Form::SharedAtomics);
        let size = self.plan.workgroup_size();
        let length = site.number(1..=size.min(4));
        let (own, first) = (self.element(Tile::Bins, "local"), self.value(site, context, Type::Real));
        let start = self
            .spelled(format!("{own} = 0.5 * {first};\n"), format!("atomicStore({own}, 0.5 * {first});\n"));
        let (index, condition) = (self.index(site, context, length), self.condition(site, context, false));
        let value = self.value(site, &context.divergent(), Type::Real);
        let add = format!("atomicAdd({}, {value} / {}.0);\n", self.element(Tile::Bins, &index), 2 * size);
        let add = if site.chance(40) { format!("if ({condition}) {{\n{add}}}\n") } else { add };
        (format!("{start}workgroupBarrier();\n{add}"), length)
    }
}
