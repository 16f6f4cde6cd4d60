//! Reports the NaNs that reach a stage's outputs.
//!
//! A draw only notices them. To find where the first arose, it is replayed with code that [tags](crate::nans) each NaN.

use std::sync::Arc;

use kiln_ir::codes::*;
use kiln_ir::reflect::Invocation;
use kiln_ir::{Diagnostic, GlobalId, Id, Name, Scalar, Span};

use super::{Draw, Findings, Programs, Targets};
use crate::compile::{Instrumentation, compile};
use crate::nans::Origins;
use crate::program::Varying;
use crate::registers::Registers;
use crate::{Image, Machine, Resource};

/// The NaNs that one stage has given.
#[derive(Default)]
pub struct StrayNans {
    /// How many invocations gave any.
    count: u64,
    /// In the order of printed lines.
    first: Option<StrayNan>,
}

struct StrayNan {
    invocation: Invocation,
    output: Name,
    /// `None` for a scalar.
    component: Option<usize>,
    scalar: Scalar,
    bits: u64,
}

impl StrayNans {
    /// Looks at the `outputs` of one invocation.
    #[inline]
    pub fn check<'v>(
        &mut self,
        invocation: Invocation,
        outputs: impl Iterator<Item = &'v Varying>,
        registers: &Registers,
        lane: usize,
    ) {
        for &Varying { ref name, scalar, ref regs, .. } in outputs {
            let Some(at) = regs.iter().position(|&reg| scalar.decode(registers.get(reg, lane)).is_nan())
            else {
                continue;
            };
            let (component, bits) = ((regs.len() > 1).then_some(at), registers.get(regs[at], lane));
            let first = Some(StrayNan { invocation, output: name.clone(), component, scalar, bits });
            return self.merge(StrayNans { count: 1, first });
        }
    }

    /// Adds those that came later, or elsewhere.
    pub fn merge(&mut self, other: StrayNans) {
        self.count += other.count;
        self.first = self.first.take().into_iter().chain(other.first).min_by_key(|nan| nan.invocation);
    }

    /// `replayed` are those of the replay, whose tags lead to `origins`.
    fn warning(&self, entry: Span, replayed: &StrayNans, origins: &Origins) -> Option<Diagnostic> {
        let StrayNan { invocation, output, component, .. } = self.first.as_ref()?;
        let component = component.map_or("", |at| [".x", ".y", ".z", ".w"][at]);
        let message = format!("a NaN reaches the output `{output}{component}` in {invocation}");
        let tagged = replayed.first.as_ref().filter(|nan| nan.invocation == *invocation);
        let mut warning = match tagged.and_then(|nan| origins.of(nan.scalar, nan.bits)) {
            Some(origin) => {
                Diagnostic::warning(W0880, message).at(origin.span.or(entry)).note(origin.describe())
            }
            None => {
                Diagnostic::warning(W0880, message).at(entry).note("a replay could not tell where it arises")
            }
        };
        let is_vertex = matches!(invocation, Invocation::Vertex { .. });
        if self.count > 1 {
            let noun = if is_vertex { "vertices" } else { "fragments" };
            warning = warning.note(format!("it is the first of {} {noun} with a NaN", self.count));
        }
        Some(warning)
    }
}

/// What the resources that a draw may write held before it.
pub struct Snapshot(Vec<(GlobalId, Resource)>);

impl Snapshot {
    pub fn new(machine: &Machine, programs: &Programs) -> Snapshot {
        let written = programs.iter().flat_map(|program| &program.written);
        let mut owners: Vec<_> = written.map(|global| machine.owner(global.index())).collect();
        owners.sort_unstable();
        owners.dedup();
        Snapshot(
            owners
                .into_iter()
                .filter_map(|global| Some((global, machine.resource(global)?.clone())))
                .collect(),
        )
    }

    fn swap(&mut self, machine: &mut Machine) {
        for (global, kept) in &mut self.0 {
            std::mem::swap(machine.resource_mut(*global).expect("a resource that was copied"), kept);
        }
    }
}

/// The warnings for what a draw has found. The targets and the resources stay as it left them.
pub fn explain(
    machine: &mut Machine,
    draw: &Draw,
    programs: &Programs,
    targets: &Targets,
    mut before: Snapshot,
    found: &Findings,
) -> Vec<Diagnostic> {
    let pixel = match found.in_fragments.first {
        Some(StrayNan { invocation: Invocation::Fragment { x, y }, .. }) => Some([x, y]),
        _ if found.in_vertices.first.is_some() => None,
        _ => return Vec::new(),
    };
    // Through a resource or a subgroup, other pixels may have had a part in it.
    let stands_alone = pixel.is_none() || programs[1].written.is_empty() && !programs[1].sees_subgroups;
    let again = Draw {
        // For a vertex, any one pixel will do.
        pixel: pixel.or(Some([0, 0])),
        shades_only_pixel: draw.shades_only_pixel || stands_alone,
        progress: &|_, _| {},
        ..*draw
    };
    let mut replayed = Findings::default();
    before.swap(machine);
    // The draw itself went through. If the larger code meets a limit, the warning goes without its origin.
    let _ = replay(machine, &again, targets, &mut replayed);
    before.swap(machine);

    let span_of = |entry| machine.module.functions[entry].span;
    let warnings = [
        found.in_vertices.warning(span_of(draw.vertex_entry), &replayed.in_vertices, &replayed.origins),
        found.in_fragments.warning(span_of(draw.fragment_entry), &replayed.in_fragments, &replayed.origins),
    ];
    warnings.into_iter().flatten().collect()
}

fn replay(
    machine: &mut Machine,
    draw: &Draw,
    like: &Targets,
    findings: &mut Findings,
) -> Result<(), Diagnostic> {
    let tracking =
        |entry| compile(&machine.module, &machine.overrides, entry, Instrumentation::NanTags).map(Arc::new);
    let programs = [tracking(draw.vertex_entry)?, tracking(draw.fragment_entry)?];
    let mut depth = Image::zeroed(like.depth.format, like.depth.size, 1);
    machine.run_pipeline(draw, &programs, &mut Targets { colors: &mut [], depth: &mut depth }, findings)
}
