//! Runs a vertex or fragment stage on a batch of invocations, as one subgroup.

use std::sync::Arc;

use kiln_ir::codes::*;
use kiln_ir::reflect::Invocation;
use kiln_ir::{Builtin, Diagnostic, Planes};

use super::Findings;
use crate::checker::Checker;
use crate::execute::{Executor, Pause};
use crate::program::{BATCH_LANES, Pinned, Program};
use crate::races::Group;
use crate::registers::Registers;
use crate::state::{Borrowed, Device, Kernel, Mask, Subgroup, Workgroup, whole_quads};
use crate::{Machine, faults};

pub struct StageRunner<'m> {
    device: Device<'m>,
    pub program: &'m Program,
    workgroup: Workgroup,
    subgroup: Subgroup,
}

/// A stage as the only kernel of a device, whose invocations are the lanes of a batch.
pub fn as_kernel(machine: &Machine, program: &Arc<Program>) -> Result<[Kernel; 1], Diagnostic> {
    let width = if program.sees_subgroups { machine.options.subgroup_size } else { BATCH_LANES };
    if width < 4 {
        let message = format!("the subgroups of a draw hold whole quads, so their size cannot be {width}");
        return Err(Diagnostic::error(E0880, message).note(format!("`{}` uses subgroups", program.name)));
    }
    Ok([Kernel {
        program: program.clone(),
        workgroups: [1; 3],
        workgroup_count: [1; 3],
        invocations: 0..width,
    }])
}

impl<'m> StageRunner<'m> {
    pub fn new(machine: Borrowed<'m>, kernel: &'m [Kernel; 1]) -> StageRunner<'m> {
        let (program, size) = (&kernel[0].program, kernel[0].invocations.end);
        let checker = Checker::off(&machine);
        StageRunner {
            device: Device::new(machine, kernel, checker),
            program,
            workgroup: Workgroup::default(),
            subgroup: Subgroup { group: Group { first: 0, size }, ..Subgroup::new(program, size) },
        }
    }

    /// Exchanges the printed lines and the origins of NaNs, to carry on from `findings` or to hand them back.
    pub fn swap_findings(&mut self, findings: &mut Findings) {
        std::mem::swap(&mut self.device.printed[0], &mut findings.printed);
        std::mem::swap(&mut self.device.nans, &mut findings.origins);
    }

    /// The most invocations in a batch.
    pub fn width(&self) -> usize {
        self.subgroup.group.size as usize
    }

    /// Where the inputs go before a run, and the outputs are after it.
    pub fn registers(&mut self) -> &mut Registers {
        &mut self.subgroup.registers
    }

    /// Starts a batch. `builtin` gives a component of one of the stage's own inputs, for a lane.
    pub fn start(
        &mut self,
        invocations: impl Iterator<Item = Invocation>,
        builtin: impl Fn(Builtin, usize, usize) -> u32,
    ) {
        self.device.batch.clear();
        self.device.batch.extend(invocations);
        for (&pinned, reg) in self.program.pinned.iter().zip(1..) {
            let Pinned::Builtin(name, component) = pinned else { continue };
            for lane in 0..self.device.batch.len() {
                let bits = match name {
                    Builtin::SubgroupSize => self.subgroup.group.size,
                    Builtin::SubgroupInvocationIndex => lane as u32,
                    _ => builtin(name, component.into(), lane),
                };
                self.subgroup.registers.set(-reg, lane, bits.into());
            }
        }
    }

    /// Gives each lane the distances that the stage reads.
    pub fn set_plane_distances(&mut self, distance: impl Fn(Planes, usize, usize) -> u64) {
        for (&pinned, reg) in self.program.pinned.iter().zip(1..) {
            let Pinned::PlaneDistance(planes, index) = pinned else { continue };
            for lane in 0..self.device.batch.len() {
                self.subgroup.registers.set(-reg, lane, distance(planes, index.into(), lane));
            }
        }
    }

    /// Runs the lanes of `wanted`, with the rest of the batch as helpers if the stage needs any. Gives those that
    /// were not discarded.
    pub fn run(&mut self, wanted: Mask) -> Result<Mask, Diagnostic> {
        let subgroup = &mut self.subgroup;
        subgroup.pc = self.program.start;
        subgroup.helpers = !wanted;
        subgroup.active = wanted;
        if self.program.has_quads {
            subgroup.active = whole_quads(wanted);
            // A lane that only follows its quad may read a variable that it never set.
            subgroup.memory.fill(0);
        }
        let mut steps = 0;
        loop {
            let mut executor = Executor::new(&mut self.device, 0, &mut self.workgroup, subgroup);
            if executor.run()? == Pause::End {
                return Ok(!subgroup.helpers);
            }
            steps += executor.steps;
            if steps > self.device.machine.options.step_budget {
                return Err(faults::out_of_steps(&self.device, subgroup));
            }
        }
    }
}
