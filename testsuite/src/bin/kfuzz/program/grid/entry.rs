//! The entry point, the guard at its edges, and the declarations around it.

use kiln_ir::Scalar;

use super::super::Layout;
use super::super::module::Builtin;
use super::super::site::Site;
use super::super::types::Type;
use super::numbers::{AXES, SIZES};
use super::shape::Guard;
use super::statements::TOTALS;
use super::{Context, GRID_BUFFERS, Writer, only_if};

const BUILTINS: [Builtin; 5] = [
    ("id.", "id", 3, ["global_invocation_indices", "global_invocation_id", "gl_GlobalInvocationID"]),
    ("own.", "own", 3, ["local_invocation_indices", "local_invocation_id", "gl_LocalInvocationID"]),
    ("lane", "lane", 1, ["local_invocation_index", "local_invocation_index", "gl_LocalInvocationIndex"]),
    ("group.", "group", 3, ["workgroup_indices", "workgroup_id", "gl_WorkGroupID"]),
    ("groups.", "groups", 3, ["workgroup_count", "num_workgroups", "gl_NumWorkGroups"]),
];

impl Writer<'_, '_> {
    pub(super) fn module(&mut self, site: Site) -> String {
        let body = self.body(site);
        let [x, y, z] = self.grid.workgroup;
        let size = self.generator.by_language(
            format!("[entry(compute), workgroup({x}, {y}, {z})]\n"),
            format!("@compute @workgroup_size({x}, {y}, {z})\n"),
            format!("layout(local_size_x = {x}, local_size_y = {y}, local_size_z = {z}) in;\n"),
        );
        let buffers = GRID_BUFFERS.into_iter().zip(0..).filter(|(name, _)| body.contains(name));
        let mut text: String = buffers.map(|(name, binding)| self.buffer(name, binding)).collect();
        text.extend(self.shared.values().cloned());
        self.generator.finish(&format!("{text}\n{size}{}", self.generator.main(&BUILTINS, &body)))
    }

    fn body(&mut self, mut site: Site) -> String {
        let grid = self.grid;
        let mut text = String::new();
        let uses_global_id = site.chance(80);
        for (axis, size) in AXES.into_iter().zip(grid.workgroup).take(grid.axes) {
            let place = if uses_global_id {
                format!("id.{axis}")
            } else {
                format!("group.{axis} * {size}u + own.{axis}")
            };
            text += &self.generator.fixed(axis, &Type::U32, &place);
        }
        text += &self.generator.fixed("me", &Type::U32, &self.own_cell().text);
        let keeps_all = matches!(grid.guard, Guard::Needless | Guard::EachWrite);
        let context = Context {
            depth: site.pick(&[1, 2, 2, 3]),
            trips: grid.most_trips(),
            is_uniform: keeps_all && (grid.cooperates || grid.has_subgroups),
            is_inside: grid.guard != Guard::EachWrite,
            may_break: false,
            may_continue: false,
        };
        let count = site.pick(&[1, 1, 2, 2, 3, 4]);
        // `spread_counters` takes only the first histogram, and none in a loop.
        let mut first = site.child();
        let counts = grid.cooperates && first.chance(15) && self.generator.is_kept(&first);
        let mut statements = if counts { self.histogram(&mut first, context) } else { String::new() };
        statements += &self.statements(&mut site, context, count);
        let mut work = self.generator.mutable("hash", &Type::U32, site.pick(&["0u", "me"]));
        if statements.contains("sum ") {
            work += &self.generator.mutable("sum", &Type::F32, "0.0");
            work += &format!("{statements}hash += u32(i32(sum));\n");
        } else {
            work += &statements;
        }
        // A plain store would hide what the statements have stored.
        let operator = if statements.contains("dst") { "+=" } else { site.pick(&["=", "=", "+="]) };
        work += &self.keep_hash(&mut site, context, operator);
        text + &match grid.guard {
            Guard::Return => self.return_outside(&mut site) + &work,
            Guard::Branch => only_if(&self.is_inside(), &work),
            _ if site.chance(12) => {
                only_if(&format!("!({})", self.uniform_condition(&mut site)), "return;\n") + &work
            }
            _ => work,
        }
    }

    /// For each axis, `test` with `@` for the coordinate and `#` for the size.
    fn along_each_axis(&self, test: &str) -> Vec<String> {
        let axes = AXES.into_iter().zip(SIZES).take(self.grid.axes);
        axes.map(|(at, size)| test.replace('@', at).replace('#', size)).collect()
    }

    pub(super) fn is_inside(&self) -> String {
        self.along_each_axis("@ < #").join(" && ")
    }

    fn return_outside(&self, site: &mut Site) -> String {
        let lanes = self.grid.axes as u32;
        let tests = self.along_each_axis(site.pick(&["@ >= #", "@ >= #", "@ > # - 1u", "i32(@) >= i32(#)"]));
        match site.number(0..=3) {
            0 => tests.iter().map(|test| only_if(test, "return;\n")).collect(),
            1 if lanes > 1 => {
                let vector = self.generator.spell(&Type::Lanes(Scalar::U32, lanes));
                let [place, sizes] =
                    ["@", "#"].map(|part| format!("{vector}({})", self.along_each_axis(part).join(", ")));
                only_if(&format!("any({})", self.generator.compare(&place, ">=", &sizes, lanes)), "return;\n")
            }
            _ => only_if(&tests.join(" || "), "return;\n"),
        }
    }

    fn buffer(&self, name: &str, binding: u32) -> String {
        let generator = &self.generator;
        let storage = |element: &str, length, is_written| {
            generator.storage_buffer(name, binding, (element, length), is_written, Layout::Std430)
        };
        match name {
            "config" => generator.config(binding, &self.grid.parameters().map(|(name, _)| (name, Type::U32))),
            "src" => storage("u32", None, false),
            "reals" => storage("f32", None, false),
            "quads" => storage(&generator.spell(&Type::Lanes(Scalar::U32, 4)), None, false),
            "totals" => storage(&generator.atomic_type("u32"), Some(TOTALS), true),
            "records" => self.record() + &storage("Record", None, true),
            _ => storage("u32", None, true),
        }
    }

    /// It has 24 bytes, so every other one is aligned to 16.
    fn record(&self) -> String {
        let members = [("first", 1), ("second", 1), ("pair", 2), ("third", 1), ("fourth", 1)];
        let members =
            members.map(|(name, lanes)| self.generator.typed(name, &Type::Lanes(Scalar::U32, lanes)));
        let declared = format!("struct Record {}", self.generator.members(members.into()));
        self.generator.by_language(
            format!("[layout(std430)] {declared}\n"),
            format!("{declared}\n"),
            format!("{declared};\n"),
        )
    }
}
