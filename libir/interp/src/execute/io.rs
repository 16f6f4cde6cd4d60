//! What leaves or enters a kernel other than through memory: printed lines, and pipes.

use std::cell::LazyCell;

use kiln_ir::Id;
use kiln_ir::reflect::{End, Line};
use smallvec::{SmallVec, smallvec};

use super::Executor;
use super::memory::{read_scalar, write_scalar};
use crate::program::{PipeAccess, Print};
use crate::state::lanes;

/// The lines that one launch keeps. Like a device's buffer, it counts the rest, and names one assert among them.
pub const MAX_LINES: usize = 1 << 20;

impl Executor<'_, '_> {
    pub(super) fn print(&mut self, print: &Print) {
        let registers = &self.subgroup.registers;
        let (sources, span) = (&self.device.machine.module.sources, self.program.spans[self.subgroup.pc]);
        let position = LazyCell::new(|| sources.position(span));
        for lane in lanes(self.subgroup.live()) {
            if print.condition.is_some_and(|condition| registers.get(condition, lane) != 0) {
                continue;
            }
            let invocation = self.device.invocation(self.kernel, self.subgroup.who(lane));
            let printed = &mut self.device.printed[self.kernel];
            if printed.lines.len() >= MAX_LINES {
                if print.site.is_assert && printed.dropped_asserts == 0 {
                    printed
                        .lines
                        .push(Line { position: (*position).clone(), ..Line::of_dropped_assert(&print.site) });
                }
                printed.dropped += 1;
                printed.dropped_asserts += u64::from(print.site.is_assert);
                continue;
            }
            let bits: SmallVec<[u64; 8]> =
                print.scalars.iter().map(|&reg| registers.get(reg, lane)).collect();
            let mut line = print.site.line(&print.fields, &bits, invocation);
            if line.is_assert {
                line.position.clone_from(&position);
            }
            self.steps += line.text.len() as u64;
            printed.lines.push(line);
        }
    }

    /// Serves the lanes that it can, lowest first, and says whether none is left waiting.
    pub(super) fn access_pipe(&mut self, access: &PipeAccess) -> bool {
        let mut element: SmallVec<[u8; 64]> =
            smallvec![0; self.device.machine.queues[access.pipe.index()].stride];
        let mut is_served = true;
        let mut has_written = false;
        for lane in lanes(self.subgroup.active & !self.subgroup.served) {
            let done = match access.end {
                End::Write => self.write_pipe(access, &mut element, lane),
                End::Read => self.read_pipe(access, &mut element, lane),
            };
            if done {
                self.has_moved_pipe = true;
                has_written = access.end == End::Write;
                self.steps += 1 + access.leaves.len() as u64;
            } else if access.waits {
                is_served = false;
                break;
            } else {
                self.failed_try = Some(self.subgroup.pc);
                self.steps += 8;
            }
            self.subgroup.registers.set(access.done, lane, done.into());
            self.subgroup.served |= 1 << lane;
        }
        if has_written {
            self.end_pipe_write();
        }
        if is_served {
            self.subgroup.served = 0;
        }
        is_served
    }

    fn write_pipe(&mut self, access: &PipeAccess, element: &mut [u8], lane: usize) -> bool {
        let index = access.pipe.index();
        let (pipe, queue) = (&self.device.machine.pipes[index], &self.device.machine.queues[index]);
        if queue.len() >= queue.capacity as usize && !(self.device.together && pipe.reader.is_none()) {
            return false;
        }
        let is_read_now = pipe.reader.is_some() && (self.device.together || pipe.reader == pipe.writer);
        if is_read_now {
            self.release_to_pipe(index, lane);
        }
        for leaf in &access.leaves {
            write_scalar(
                &mut element[leaf.offset as usize..],
                leaf.scalar,
                self.subgroup.registers.get(leaf.reg, lane),
            );
        }
        self.device.machine.exclusive().queues[index].push(element);
        true
    }

    fn read_pipe(&mut self, access: &PipeAccess, element: &mut [u8], lane: usize) -> bool {
        let has_read = self.device.machine.exclusive().queues[access.pipe.index()].pop(element);
        for leaf in &access.leaves {
            let bits = if has_read { read_scalar(&element[leaf.offset as usize..], leaf.scalar) } else { 0 };
            self.subgroup.registers.set(leaf.reg, lane, bits);
        }
        if has_read {
            self.acquire_from_pipe(access.pipe.index(), lane);
        }
        has_read
    }
}
