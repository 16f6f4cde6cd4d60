//! What a seed decides for a whole differentiable program.

use kiln_ir::Scalar;

use super::PARAMETER;
use super::ownership::{MOST_COLUMNS, REACHES, Reach};
use crate::program::site::Site;

/// What the kernel does with its slots of `ys`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writing {
    /// One store to each, at the end.
    Once,
    /// Stores and `+=`, anywhere.
    Overwritten,
    Accumulated,
    /// It sets each at the start, and then uses it as a variable.
    ReadBack,
}

pub struct GradientPlan {
    /// `f64`, or `f32` with transcendental functions.
    pub real: Scalar,
    pub workgroup: [u32; 3],
    pub workgroups: [u32; 3],
    /// The interpreter's.
    pub subgroup_size: u32,
    /// Each may go unused. The result always depends on the first.
    pub wrt: Vec<&'static str>,
    /// Whether it may read an output, and then overwrite it in a way that `kdiff` cannot undo.
    pub loses_values: bool,
    pub(super) writing: Writing,
    /// Whether an invocation's slots are neighbours, or lie a whole launch apart.
    pub(super) slots_adjoin: bool,
    pub(super) reach: Reach,
    pub(super) has_barriers: bool,
    pub(super) has_subgroups: bool,
    pub(super) has_long_loops: bool,
    /// Whether neighbours also pass values through a storage buffer.
    pub(super) has_relay: bool,
    pub(super) functions: u32,
}

impl GradientPlan {
    /// How many elements of `ys` each invocation owns.
    pub(super) const SLOTS: u32 = 3;
    /// The elements of `sums`.
    pub(super) const SUMS: u32 = 5;
    /// No integer in a buffer is greater.
    pub const GREATEST_INTEGER: u32 = 5;

    pub(in crate::program) fn new(site: &mut Site) -> GradientPlan {
        let (has_subgroups, has_long_loops) = (site.chance(30), site.chance(12));
        // Devices agree on the lanes only of a workgroup with one axis. Shuffles need whole quads.
        let workgroup = match (has_subgroups, has_long_loops) {
            (true, true) => [4, 1, 1],
            (true, false) => [site.pick(&[4, 8, 8, 12, 16, 40]), 1, 1],
            (false, true) => site.pick(&[[1, 1, 1], [3, 1, 1], [4, 1, 1], [2, 2, 1]]),
            (false, false) => site.pick(&[
                [4, 1, 1],
                [6, 1, 1],
                [8, 1, 1],
                [16, 1, 1],
                [33, 1, 1],
                [4, 2, 1],
                [3, 3, 1],
                [2, 2, 2],
            ]),
        };
        let workgroups = if has_long_loops || workgroup[0] >= 16 {
            [site.number(1..=2), 1, 1]
        } else {
            site.pick(&[[1, 1, 1], [2, 1, 1], [2, 1, 1], [3, 1, 1], [2, 2, 1], [1, 2, 2], [2, 1, 2]])
        };
        let writing = site.weighted(&[
            (3, Writing::Once),
            (3, Writing::Overwritten),
            (2, Writing::Accumulated),
            (2, Writing::ReadBack),
        ]);
        let loses_values = site.chance(8);
        let mut wrt = vec![site.pick(&["xs", "xs", "points", "bodies", "config"])];
        let share = site.pick(&[20, 70, 100]);
        for name in ["xs", "points", "bodies", "cells", "config", PARAMETER] {
            if site.chance(share) && name != wrt[0] {
                wrt.push(name);
            }
        }
        if matches!(writing, Writing::Overwritten | Writing::Accumulated) && site.chance(30) {
            wrt.push("ys");
        }
        GradientPlan {
            real: if site.chance(80) { Scalar::F64 } else { Scalar::F32 },
            workgroup,
            workgroups,
            subgroup_size: site.pick(&[4, 8, 32]),
            wrt,
            loses_values,
            writing,
            slots_adjoin: site.chance(50),
            reach: site.pick(REACHES),
            has_barriers: site.chance(45),
            has_subgroups,
            has_long_loops,
            has_relay: site.chance(30),
            functions: site.pick(&[0, 1, 2, 3, 4]),
        }
    }

    pub(super) fn workgroup_size(&self) -> u32 {
        self.workgroup.iter().product()
    }

    pub(super) fn invocations(&self) -> u32 {
        self.workgroup_size() * self.workgroups.iter().product::<u32>()
    }

    /// The elements of a buffer that is a run-time array.
    pub fn length_of(&self, buffer: &str) -> u32 {
        match buffer {
            "xs" | "picks" => 2 * self.invocations() + 7,
            "ys" => Self::SLOTS * self.invocations(),
            "cells" | "rows" => MOST_COLUMNS * (self.invocations() + 1),
            "sums" => Self::SUMS,
            _ => self.invocations(),
        }
    }
}
