//! Kernels over a grid of up to three axes, made of what the passes for speed look for: edges, neighbours, counted
//! loops, runs of accesses, tiles and histograms.
//!
//! `x`, `y` and `z` are the invocation's place, and `me` is its cell. It writes only that cell's part of a buffer, and
//! only if the cell is inside the grid. Every index comes with its greatest value, so each buffer is made just long
//! enough, or just too short.

mod accesses;
mod cooperation;
mod entry;
mod loops;
mod numbers;
mod shape;
mod statements;

use std::collections::BTreeMap;

use numbers::Number;
pub use shape::Grid;

use super::Generator;
use super::site::Site;
use super::types::Type;

/// By binding.
pub const GRID_BUFFERS: [&str; 8] = ["src", "dst", "records", "quads", "totals", "reals", "config", "swept"];

/// The module's text, and the elements that each of its run-time arrays is to have.
pub(super) fn module(
    generator: &mut Generator,
    grid: &Grid,
    mut site: Site,
) -> (String, BTreeMap<&'static str, u32>) {
    let mut writer =
        Writer { generator, grid, counters: Vec::new(), reaches: BTreeMap::new(), shared: BTreeMap::new() };
    let text = writer.module(site.child());
    let mut lengths = BTreeMap::new();
    for (name, position) in GRID_BUFFERS.into_iter().zip(1..) {
        let (Some(reaches), mut site) = (writer.reaches.get(name), site.child_at(position)) else { continue };
        let longest = reaches.iter().copied().max().unwrap_or(1);
        let length = if grid.strays {
            // The buffer ends where some access ends, or just before.
            let reach = if site.chance(60) { site.pick(reaches) } else { longest };
            reach.saturating_sub(site.pick(&[0, 1, 1, 1, 1, 2, 3, 5, grid.pitch, reach / 2])).max(1)
        } else {
            longest + site.pick(&[0, 0, 1, 6])
        };
        lengths.insert(name, length);
    }
    (text, lengths)
}

struct Writer<'a, 'b> {
    generator: &'a mut Generator<'b>,
    grid: &'a Grid,
    /// Of the loops around the code that is being written, the outermost first.
    counters: Vec<Number>,
    /// For each run-time array, the elements that each of its accesses needs.
    reaches: BTreeMap<&'static str, Vec<u32>>,
    /// The declaration of each workgroup variable, by its name.
    shared: BTreeMap<String, String>,
}

/// What may stand at some place in the kernel.
#[derive(Clone, Copy)]
struct Context {
    /// How many more levels may nest.
    depth: u32,
    /// How many trips the loops from here on may make, all levels multiplied.
    trips: u32,
    /// The whole workgroup gets here together, and must go on together.
    is_uniform: bool,
    /// Only invocations inside the grid get here.
    is_inside: bool,
    may_break: bool,
    may_continue: bool,
}

impl Context {
    fn nested(self) -> Context {
        Context { depth: self.depth.saturating_sub(1), ..self }
    }

    fn divergent(self) -> Context {
        Context { is_uniform: false, ..self }
    }
}

impl Writer<'_, '_> {
    /// Declares a `u32` that is not assigned again, and gives the declaration and the name.
    fn name(&mut self, stem: &str, value: &str) -> (String, String) {
        let name = self.generator.fresh_name(stem);
        (self.generator.fixed(&name, &Type::U32, value), name)
    }
}

/// Makes the result depend on `value`, and on when it was seen.
fn observe(value: &str) -> String {
    format!("hash = hash * 3u + {value};\n")
}

fn only_if(condition: &str, body: &str) -> String {
    format!("if ({condition}) {{\n{body}}}\n")
}
