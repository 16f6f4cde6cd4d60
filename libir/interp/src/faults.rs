//! What the user is told of each fault: its kind, the variable and index, the invocations and the lines.

use std::fmt::Write;

use kiln_ir::codes::*;
use kiln_ir::{Diagnostic, DiagnosticCode, GlobalId, Id, Span, TypeKind, Types};

use crate::program::{Address, Instr, Program};
use crate::races::{Finding, Kind, Race};
use crate::state::{Device, Kernel, Subgroup, Workgroup, lanes};

const RACE: DiagnosticCode = E0884;

/// An invocation at an instruction.
#[derive(Clone, Copy)]
pub struct Culprit<'a> {
    pub device: &'a Device<'a>,
    pub who: u32,
    pub site: usize,
}

impl<'a> Culprit<'a> {
    fn kernel(&self) -> &'a Kernel {
        &self.device.kernels[self.kernel_index()]
    }

    fn kernel_index(&self) -> usize {
        let mut kernels = self.device.kernels.iter();
        kernels.position(|kernel| kernel.invocations.contains(&self.who)).expect("an invocation that has run")
    }

    fn span(&self) -> Span {
        self.kernel().program.spans[self.site]
    }

    fn name(&self) -> String {
        let invocation = self.device.invocation(self.kernel_index(), self.who);
        format!("{invocation} of `{}`", self.kernel().program.name)
    }

    fn error(&self, code: DiagnosticCode, message: String) -> Diagnostic {
        Diagnostic::error(code, message).at(self.span())
    }

    /// The scalar at `address`, or the array that it strayed from, as the source would write it.
    pub fn place(&self, address: Address) -> String {
        path(&self.device.machine.module.types, &self.kernel().program, address)
    }

    /// For the use of a stray pointer.
    pub fn stray(&self, address: Address, detail: u64) -> Diagnostic {
        self.out_of_range(
            &self.place(address),
            detail as u32,
            address.has_signed_index(),
            (detail >> 32) as u32,
        )
    }

    pub fn out_of_range(&self, array: &str, index: u32, is_signed: bool, length: u32) -> Diagnostic {
        let index = if is_signed { i64::from(index as i32) } else { index.into() };
        self.error(E0883, format!("index {index} is out of range for `{array}`, whose length is {length}"))
            .note(format!("in {}", self.name()))
            .help("`--bounds safe` gives such an index its meaning on a device instead")
    }

    pub fn bad_address(&self, message: String) -> Diagnostic {
        self.error(E0883, message).note(format!("in {}, which follows a buffer address", self.name()))
    }

    pub fn misplaced_wide_access(&self, bytes: u32) -> Diagnostic {
        self.error(E0883, format!("the parts of a wide access are not {bytes} aligned bytes in a row"))
            .note(format!("in {}", self.name()))
    }

    /// For an access of this `kind` to `place`, which is in the global of `address`.
    pub fn finding(&self, place: &str, address: Address, kind: Kind, finding: Finding) -> Diagnostic {
        match finding {
            Finding::Race(race) => self.race(place, GlobalId::from_index(address.variable()), kind, race),
            Finding::Overflow => self.giving_up(format!(
                "it would need more than 2 GiB for the unordered accesses to the memory of `{place}`"
            )),
        }
    }

    fn race(&self, place: &str, global: GlobalId, kind: Kind, race: Race) -> Diagnostic {
        let other = Culprit { who: race.who, site: race.site, ..*self };
        let verb =
            |kind| ["reads it", "writes it", "reads it atomically", "updates it atomically"][kind as usize];
        let mut error = self.error(RACE, format!("data race on `{place}`"));
        error = error.note(format!("{} {}", self.name(), verb(kind)));
        if race.is_in_flight {
            let direction = if race.kind == Kind::Write { "to" } else { "from" };
            let note = format!(
                "{} has started to copy {direction} it here, and has not waited for that",
                other.name()
            );
            return error.note_at(other.span(), note);
        }
        let note = format!("{} {} here, and nothing orders the two", other.name(), verb(race.kind));
        error = error.note_at(other.span(), note);
        if self.device.machine.module.globals[global].qualifiers.is_coherent() {
            error = error.note("`coherent` and `volatile` make no access atomic, and order nothing");
        }
        let is_atomic = |kind| matches!(kind, Kind::AtomicRead | Kind::AtomicWrite);
        let has_atomics = self.kernel().program.code.iter().any(|instr| matches!(instr, Instr::Atomic(_)));
        let mend = if self.is_in_workgroup_of(&other) {
            "put a barrier for this kind of memory between them, or use atomics"
        } else if is_atomic(kind) || is_atomic(race.kind) {
            "make the other access atomic too, as with `atomicLoad` or `atomicStore`"
        } else if has_atomics {
            "an atomic flag orders workgroups only with a fence for the device on each side: after the first \
             access and before the flag is set, and after the flag is seen and before the second"
        } else {
            "no barrier orders two workgroups, so use atomics or two launches"
        };
        error.help(format!("{mend}; `--ignore-races` runs on"))
    }

    fn is_in_workgroup_of(&self, other: &Culprit) -> bool {
        let first = |culprit: &Culprit| culprit.who - culprit.kernel().local_index(culprit.who);
        first(self) == first(other)
    }

    fn giving_up(&self, reason: String) -> Diagnostic {
        self.error(E0881, "this launch is too large for the race checker".into())
            .note(reason)
            .note(format!("in {}", self.name()))
            .help("run a smaller one; `--ignore-races` runs this one unchecked")
    }

    pub fn unwritten_read(&self, address: Address) -> Diagnostic {
        self.error(E0885, format!("read of unwritten workgroup memory: `{}`", self.place(address)))
            .note(format!("in {}", self.name()))
            .help("workgroup memory starts uninitialized; write it first, and put a barrier in between")
    }

    pub fn partial_subgroup(&self, other: u32) -> Diagnostic {
        self.error(E0887, "a cooperative matrix op needs the whole subgroup, with the same operands".into())
            .note(format!("{} differs from {}", Culprit { who: other, ..*self }.name(), self.name()))
    }

    pub fn unreachable(&self) -> Diagnostic {
        self.error(E0888, format!("{} has reached code that is marked unreachable", self.name()))
    }
}

/// `waiting` is at a barrier that invocation `absent` has passed by. `elsewhere` is where that waits, if it does.
pub fn divergent_barrier(
    device: &Device,
    waiting: &Subgroup,
    absent: u32,
    elsewhere: Option<usize>,
) -> Diagnostic {
    let present = Culprit { device, who: waiting.who(waiting.first_active()), site: waiting.pc };
    let absent = Culprit { device, who: absent, site: elsewhere.unwrap_or(waiting.pc) };
    let error = present.error(E0886, "divergent barrier: not the whole workgroup reaches it".into());
    let error = error.note(format!("{} waits here", present.name()));
    match elsewhere {
        None => error.note(format!("{} has returned, or has taken another path", absent.name())),
        Some(site) if site == waiting.pc => {
            error.note(format!("{} is here on another trip or call", absent.name()))
        }
        Some(_) => error.note_at(absent.span(), format!("{} waits at this barrier instead", absent.name())),
    }
}

pub fn out_of_steps(device: &Device, subgroup: &Subgroup) -> Diagnostic {
    let lane = lanes(subgroup.live()).next().unwrap_or(subgroup.first_active());
    let culprit = Culprit { device, who: subgroup.who(lane), site: subgroup.pc };
    let role = if subgroup.live() == 0 { ", as a helper for the derivatives of its quad" } else { "" };
    let budget = device.machine.options.step_budget;
    let group =
        ["a batch of vertices", "a batch of pixels", "a workgroup"][culprit.kernel().program.stage as usize];
    culprit
        .error(E0889, format!("{group} has used up its step budget of {budget}; this may be an endless loop"))
        .note(format!("{} is still here{role}", culprit.name()))
        .help("if it only needs longer, raise `--step-budget`")
}

/// Fails if the race checker cannot follow `subgroup` any further.
pub fn check_limits(device: &Device, subgroup: &Subgroup) -> Result<(), Diagnostic> {
    let reason = if subgroup.order.is_out_of_time() {
        "it counts up to 4 billion barriers, fences and releases in one workgroup"
    } else if device.checker.workgroups.is_full() {
        "it would need more than 2 GiB for what the invocations have released to each other"
    } else {
        return Ok(());
    };
    Err(Culprit { device, who: subgroup.group.first, site: subgroup.pc }.giving_up(reason.into()))
}

/// The fault to report. A read of unwritten memory came first and may have caused `fault`; but a race explains it.
pub fn first(fault: Diagnostic, workgroup: &mut Workgroup) -> Diagnostic {
    workgroup.unwritten_read.take().filter(|_| fault.code != RACE).unwrap_or(fault)
}

fn path(types: &Types, program: &Program, address: Address) -> String {
    let variable = &program.variables[address.variable()];
    let (mut path, mut ty) = (variable.name.to_string(), variable.ty);
    let mut offset = address.offset() as u64 - variable.start;
    while !(offset == 0 && types.element(ty).is_some_and(|(_, stride)| address.strayed_with_stride(stride))) {
        let _ = match (types.kind(ty), types.element(ty)) {
            (TypeKind::Struct(id), _) => {
                let mut members = types[id].members.iter();
                let Some(member) = members.rfind(|member| u64::from(member.offset) <= offset) else { break };
                (ty, offset) = (member.ty, offset - u64::from(member.offset));
                write!(path, ".{}", member.name)
            }
            (TypeKind::Vector(..), _) if offset >= types.size(ty) => break,
            (kind, Some((element, stride @ 1..))) => {
                let index = offset / u64::from(stride);
                (ty, offset) = (element, offset % u64::from(stride));
                match kind {
                    TypeKind::Vector(..) => write!(path, ".{}", ['x', 'y', 'z', 'w'][index as usize % 4]),
                    _ => write!(path, "[{index}]"),
                }
            }
            _ => break,
        };
    }
    path
}
