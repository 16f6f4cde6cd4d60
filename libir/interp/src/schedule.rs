//! Decides who runs: kernels in turn, a kernel's workgroups one after another, and a workgroup's subgroups in turn.
//!
//! A kernel gets more workgroups at once only when all that run are held up by pipes. So a program that waits for
//! a later workgroup by other means runs out of steps, as it might hang on a device.

use std::sync::atomic::Ordering::Relaxed;

use kiln_ir::codes::*;
use kiln_ir::reflect::{End, Printed, Wait};
use kiln_ir::{Diagnostic, Id};
use smallvec::SmallVec;

use crate::checker::Checker;
use crate::execute::{Executor, Pause};
use crate::program::Instr;
use crate::races::{Group, workgroup_barrier};
use crate::state::{Borrowed, Device, Kernel, Subgroup, Workgroup};
use crate::{Machine, Outcome, faults};

/// The steps after which a kernel lets the next have a turn.
const TURN_STEPS: u64 = 1 << 22;
/// The most invocations of one kernel that run at once, and the most memory that they take.
const RESIDENT_INVOCATIONS: u64 = 1 << 16;
const RESIDENT_BYTES: u64 = 1 << 30;

pub fn run(machine: &mut Machine, kernels: &[Kernel], together: bool) -> Outcome {
    let checker = Checker::new(machine, kernels);
    let mut device = Device { together, ..Device::new(Borrowed::Exclusive(machine), kernels, checker) };
    let mut runners: Vec<Runner> =
        kernels.iter().enumerate().map(|(index, kernel)| Runner::new(index, kernel)).collect();
    let fault = run_all(&mut device, &mut runners).err();
    let mut all = Printed::default();
    for mut printed in device.printed {
        printed.lines.sort_by_key(|line| (line.invocation.is_none(), line.invocation));
        all.lines.append(&mut printed.lines);
        all.dropped += printed.dropped;
        all.dropped_asserts += printed.dropped_asserts;
    }
    Outcome { printed: all, fault }
}

fn run_all(device: &mut Device, runners: &mut [Runner]) -> Result<(), Diagnostic> {
    let mut polling = 0;
    while runners.iter().any(|runner| !runner.has_ended()) {
        if device.machine.interrupt.as_ref().is_some_and(|is_set| is_set.load(Relaxed)) {
            return Err(Diagnostic::error(E0890, "the launch was interrupted"));
        }
        let mut round = Effort::default();
        for runner in runners.iter_mut() {
            round += runner.take_turn(device)?;
        }
        polling = if round.working > 0 { 0 } else { polling + round.polling };
        if round.working == 0
            && !runners.iter_mut().fold(false, |grown, runner| runner.grow() | grown)
            && (round.polling == 0 || polling > device.machine.options.step_budget)
        {
            return Err(deadlock(device, runners));
        }
    }
    Ok(())
}

fn deadlock(device: &Device, runners: &[Runner]) -> Diagnostic {
    let Machine { module, pipes, queues, .. } = &*device.machine;
    let mut waits: Vec<Wait> = Vec::new();
    let mut sites: Vec<(usize, usize)> = Vec::new();
    for runner in runners {
        let tasks = runner.residents.iter().flat_map(|resident| &resident.tasks);
        sites.extend(tasks.filter_map(|task| match task.pause {
            Pause::Pipe(site) | Pause::Polling(site) => Some((runner.index, site)),
            _ => None,
        }));
    }
    sites.sort_unstable();
    sites.dedup();
    for (kernel, site) in sites {
        let program = &device.kernels[kernel].program;
        let Instr::Pipe(access) = &program.code[site] else { continue };
        let (index, end): (usize, End) = (access.pipe.index(), access.end);
        let position = module.sources.position(program.spans[site]);
        waits.push(Wait { pipe: &pipes[index], capacity: queues[index].capacity, end, position });
    }
    Wait::error(&waits, device.together)
}

/// Steps, by whether they got anywhere.
#[derive(Clone, Copy, Default)]
struct Effort {
    working: u64,
    /// Spent trying pipes in vain.
    polling: u64,
    /// Whether a subgroup may be waiting for another kernel, through atomics.
    is_spinning: bool,
}

impl std::ops::AddAssign for Effort {
    fn add_assign(&mut self, other: Effort) {
        self.working += other.working;
        self.polling += other.polling;
        self.is_spinning |= other.is_spinning;
    }
}

/// The workgroups of one kernel.
struct Runner<'k> {
    index: usize,
    kernel: &'k Kernel,
    /// The first invocation that has not started.
    next: u32,
    residents: Vec<Resident>,
    room: usize,
    spare_workgroups: Vec<Workgroup>,
    spare_subgroups: Vec<Subgroup>,
}

struct Resident {
    workgroup: Workgroup,
    tasks: Vec<Task>,
}

struct Task {
    /// Only while it runs, so that subgroups which never wait all use the same memory.
    subgroup: Option<Subgroup>,
    pause: Pause,
}

impl<'k> Runner<'k> {
    fn new(index: usize, kernel: &'k Kernel) -> Runner<'k> {
        let next = kernel.invocations.start;
        Runner {
            index,
            kernel,
            next,
            residents: Vec::new(),
            room: 1,
            spare_workgroups: Vec::new(),
            spare_subgroups: Vec::new(),
        }
    }

    fn has_ended(&self) -> bool {
        self.residents.is_empty() && self.next == self.kernel.invocations.end
    }

    /// Lets more workgroups run at once, if there are more and they fit.
    fn grow(&mut self) -> bool {
        let (program, room) = (&self.kernel.program, 2 * self.room as u64);
        let can_grow = self.next < self.kernel.invocations.end
            && room * u64::from(program.invocations()) <= RESIDENT_INVOCATIONS
            && room * program.footprint() <= RESIDENT_BYTES;
        self.room <<= u32::from(can_grow);
        can_grow
    }

    fn take_turn(&mut self, device: &mut Device) -> Result<Effort, Diagnostic> {
        let mut turn = Effort::default();
        loop {
            while self.residents.len() < self.room && self.next < self.kernel.invocations.end {
                self.start_workgroup(device);
            }
            let mut pass = Effort::default();
            for mut resident in std::mem::take(&mut self.residents) {
                pass += self
                    .advance(device, &mut resident)
                    .map_err(|fault| faults::first(fault, &mut resident.workgroup))?;
                if resident.tasks.iter().all(|task| task.pause == Pause::End) {
                    device.checker.workgroups.end(std::mem::take(&mut resident.workgroup.order));
                    self.spare_workgroups.push(resident.workgroup);
                } else {
                    self.residents.push(resident);
                }
            }
            turn += pass;
            if pass.working == 0 || pass.is_spinning || turn.working > TURN_STEPS {
                return Ok(turn);
            }
        }
    }

    fn subgroup_size(&self, device: &Device) -> u32 {
        self.kernel.program.subgroup_size.unwrap_or(device.machine.options.subgroup_size)
    }

    fn start_workgroup(&mut self, device: &mut Device) {
        let (program, subgroup_size) = (&self.kernel.program, self.subgroup_size(device));
        let Workgroup { mut memory, mut shadow, .. } = self.spare_workgroups.pop().unwrap_or_default();
        memory.clear();
        memory.resize(program.workgroup_bytes as usize, 0);
        shadow.clear();
        let group = Group { first: self.next, size: program.invocations() };
        let order = device.checker.workgroups.start(group);
        let tasks =
            (0..group.size.div_ceil(subgroup_size)).map(|_| Task { subgroup: None, pause: Pause::Slice });
        self.residents.push(Resident {
            workgroup: Workgroup { group, memory, shadow, order, ..Workgroup::default() },
            tasks: tasks.collect(),
        });
        self.next += group.size;
    }

    /// Runs each subgroup until it pauses, and opens the barrier if all have come to it.
    fn advance(&mut self, device: &mut Device, resident: &mut Resident) -> Result<Effort, Diagnostic> {
        let Resident { workgroup, tasks } = resident;
        let (kernel, subgroup_size) = (self.kernel, self.subgroup_size(device));
        let mut effort = Effort::default();
        for (task, skipped) in tasks.iter_mut().zip((0..).step_by(subgroup_size as usize)) {
            if matches!(task.pause, Pause::Barrier | Pause::End) {
                continue;
            }
            let subgroup = task.subgroup.get_or_insert_with(|| {
                let Group { first, size } = workgroup.group;
                let width = subgroup_size.min(size);
                let mut subgroup =
                    self.spare_subgroups.pop().unwrap_or_else(|| Subgroup::new(&kernel.program, width));
                let group = Group { first: first + skipped, size: width.min(size - skipped) };
                subgroup.start(kernel, group, subgroup_size);
                subgroup
            });
            let mut executor = Executor::new(device, self.index, workgroup, subgroup);
            task.pause = executor.run()?;
            let steps = executor.steps;
            effort.is_spinning |= task.pause == Pause::Spinning;
            if let Pause::Polling(_) = task.pause {
                effort.polling += steps;
            } else {
                effort.working += steps;
                workgroup.steps += steps;
            }
            faults::check_limits(device, subgroup)?;
            if task.pause == Pause::End {
                self.spare_subgroups.extend(task.subgroup.take());
            } else if workgroup.steps > device.machine.options.step_budget {
                return Err(faults::out_of_steps(device, subgroup));
            }
        }
        if tasks.iter().all(|task| matches!(task.pause, Pause::Barrier | Pause::End)) {
            workgroup.unwritten_read.take().map_or(Ok(()), Err)?;
            self.open_barrier(device, resident)?;
        }
        Ok(effort)
    }

    fn open_barrier(
        &self,
        device: &mut Device,
        Resident { workgroup, tasks }: &mut Resident,
    ) -> Result<(), Diagnostic> {
        let Some(waiting) = tasks.iter().find_map(|task| task.subgroup.as_ref()) else { return Ok(()) };
        for (task, who) in
            tasks.iter().zip((workgroup.group.first..).step_by(self.subgroup_size(device) as usize))
        {
            let other = task.subgroup.as_ref();
            if other.is_none_or(|other| (other.pc, &other.stack) != (waiting.pc, &waiting.stack)) {
                return Err(faults::divergent_barrier(device, waiting, who, other.map(|other| other.pc)));
            }
        }
        let Instr::Barrier(barrier) = self.kernel.program.code[waiting.pc] else {
            unreachable!("it paused there")
        };
        let mut orders = SmallVec::<[_; 32]>::new();
        for task in tasks {
            task.pause = Pause::Slice;
            let Some(subgroup) = &mut task.subgroup else { continue };
            subgroup.pc += 1;
            orders.push(&mut subgroup.order);
        }
        if !device.machine.options.ignore_races {
            workgroup_barrier(&device.checker.workgroups, &mut workgroup.order, &mut orders, barrier);
        }
        Ok(())
    }
}
