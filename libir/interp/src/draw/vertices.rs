//! Runs the vertex stage, once for each vertex that an instance uses.

use std::ops::Range;
use std::sync::Arc;

use kiln_ir::codes::*;
use kiln_ir::reflect::Invocation;
use kiln_ir::{Builtin, Diagnostic, Output, Scalar};

use super::stage::{StageRunner, as_kernel};
use super::stray_nans::StrayNans;
use super::{Attribute, Draw, Findings, MOST_BYTES, too_large};
use crate::Machine;
use crate::execute::read_scalar;
use crate::program::{Program, Varying};
use crate::state::{Borrowed, Mask};

/// What the vertex stage has given. A vertex goes by its number here.
pub struct Vertices {
    program: Arc<Program>,
    /// The distinct indices, in order; `None` without indices.
    used: Option<Vec<u32>>,
    per_instance: usize,
    /// The scalars of each vertex's outputs.
    scalars: Vec<u64>,
    stride: usize,
}

pub fn shade(
    machine: &mut Machine,
    draw: &Draw,
    program: &Arc<Program>,
    findings: &mut Findings,
) -> Result<Vertices, Diagnostic> {
    let used = draw.indices.map(|indices| {
        let mut used = indices[..draw.vertices as usize].to_vec();
        used.sort_unstable();
        used.dedup();
        used
    });
    let per_instance = used.as_ref().map_or(draw.vertices as usize, Vec::len);
    let stride: usize = program.outputs.iter().map(|output| output.regs.len()).sum();
    let count = per_instance.saturating_mul(draw.instances as usize);
    if count.saturating_mul(stride.max(1) * size_of::<u64>()) as u64 > MOST_BYTES {
        return Err(too_large(draw, "the outputs of the vertex stage"));
    }
    let attributes: Vec<_> =
        program.inputs.iter().map(|input| attribute_of(draw, input)).collect::<Result<_, _>>()?;
    let scalars = Vec::with_capacity(count * stride);
    let mut vertices = Vertices { program: program.clone(), used, per_instance, scalars, stride };

    let kernel = as_kernel(machine, program)?;
    let mut runner = StageRunner::new(Borrowed::Exclusive(machine), &kernel);
    let width = runner.width();
    runner.swap_findings(findings);
    let shaded = (0..count).step_by(width).try_for_each(|first| {
        vertices.shade_batch(
            &mut runner,
            &attributes,
            first..count.min(first + width),
            &mut findings.in_vertices,
        )
    });
    runner.swap_findings(findings);
    shaded.map(|()| vertices)
}

fn attribute_of<'a>(draw: &Draw<'a>, input: &Varying) -> Result<Attribute<'a>, Diagnostic> {
    let found = draw.attributes.iter().find(|attribute| Some(attribute.location) == input.location());
    found
        .copied()
        .ok_or_else(|| Diagnostic::error(E0882, format!("the vertex input `{}` has no data", input.name)))
}

impl Vertices {
    /// The vertex at this position of the draw.
    pub fn number(&self, draw: &Draw, instance: u32, position: u32) -> u32 {
        let within = match draw.indices.zip(self.used.as_ref()) {
            Some((indices, used)) => used.partition_point(|&index| index < indices[position as usize]),
            None => position as usize,
        };
        (instance as usize * self.per_instance + within) as u32
    }

    /// The scalars of all the outputs of a vertex.
    pub fn outputs(&self, number: u32) -> &[u64] {
        &self.scalars[number as usize * self.stride..][..self.stride]
    }

    /// The outputs of which `is_wanted` holds, each with its first place in [`Vertices::outputs`].
    pub fn find(&self, is_wanted: impl Fn(&Varying) -> bool) -> impl Iterator<Item = (usize, &Varying)> {
        let placed = self
            .program
            .outputs
            .iter()
            .scan(0, |next, output| Some((std::mem::replace(next, *next + output.regs.len()), output)));
        placed.filter(move |(_, output)| is_wanted(output))
    }

    fn shade_batch(
        &mut self,
        runner: &mut StageRunner,
        attributes: &[Attribute],
        numbers: Range<usize>,
        nans: &mut StrayNans,
    ) -> Result<(), Diagnostic> {
        let identify = |number: usize| {
            let within = number % self.per_instance;
            (
                (number / self.per_instance) as u32,
                self.used.as_ref().map_or(within as u32, |used| used[within]),
            )
        };
        let batch: Vec<(u32, u32)> = numbers.map(identify).collect();
        let invocations = batch.iter().map(|&(instance, vertex)| Invocation::Vertex { instance, vertex });
        runner.start(invocations.clone(), |builtin, _, lane| match builtin {
            Builtin::InstanceIndex => batch[lane].0,
            Builtin::VertexIndex => batch[lane].1,
            // There is one draw of one view, from the first vertex and instance on.
            _ => 0,
        });
        for (input, attribute) in self.program.inputs.iter().zip(attributes) {
            for (lane, &(instance, vertex)) in batch.iter().enumerate() {
                let element = if attribute.per_instance { instance } else { vertex };
                let bytes = &attribute.bytes[element as usize * attribute.stride as usize..];
                for (&reg, bytes) in input.regs.iter().zip(bytes.chunks(input.scalar.bytes() as usize)) {
                    runner.registers().set(reg, lane, read_scalar(bytes, input.scalar));
                }
            }
        }
        runner.run(Mask::MAX >> (Mask::BITS as usize - batch.len()))?;

        let registers = &*runner.registers();
        for (lane, invocation) in invocations.enumerate() {
            let regs = self.program.outputs.iter().flat_map(|output| &output.regs);
            self.scalars.extend(regs.map(|&reg| registers.get(reg, lane)));
            // A varying that is a NaN counts only if the fragment stage lets it out.
            let builtins =
                self.program.outputs.iter().filter(|output| !matches!(output.slot, Output::Location(_)));
            nans.check(invocation, builtins, registers, lane);
        }
        Ok(())
    }
}

/// A scalar of a position, a size or a distance.
pub fn as_float(bits: u64) -> f64 {
    Scalar::F32.decode(bits)
}
