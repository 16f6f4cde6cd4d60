//! Pipes as the host sees them, and the report of a wait that cannot end.

use serde::{Deserialize, Serialize};

use super::DataType;
use crate::codes::*;
use crate::{Body, Diagnostic, Id, Module, Name, Op, PipeId, PipeProperties, Position};

/// The most elements that a pipe can hold.
pub const MAX_PIPE_CAPACITY: u32 = 1 << 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipe {
    pub name: Name,
    pub element: DataType,
    /// Bytes from one element to the next in a plain array of them, which is how hosts hand them over.
    pub element_stride: u32,
    /// `min_capacity`, rounded up to a power of two. A host may choose a larger one.
    pub capacity: u32,
    pub properties: PipeProperties,
    /// The entry point that holds each end; `None` is the host.
    pub writer: Option<Name>,
    pub reader: Option<Name>,
    /// Once a back end has given the pipe its buffer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ring: Option<RingLayout>,
}

/// Where things are in a pipe's buffer, in bytes. All but the elements are `u32`.
///
/// The `n`th element ever written is in slot `n % capacity`, and the counters wrap. A buffer of zeros, with its
/// capacity filled in, is an empty pipe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RingLayout {
    /// How many writes have begun.
    pub tail_offset: u32,
    /// How many reads have begun.
    pub head_offset: u32,
    /// The number of slots, a power of two.
    pub capacity_offset: u32,
    /// How often a wait looks again at a pipe that does not move before it gives up.
    pub patience_offset: u32,
    /// Anything but zero makes every wait give up.
    pub abort_offset: u32,
    /// Two words, for the writer and the reader: one more than the index in `sites` of an access that gave up.
    pub stuck_offset: u32,
    pub slots_offset: u32,
    pub slot_stride: u32,
    /// Only if both ends may run at once: where in a slot its mark is. With `lap = n - n % capacity`, the mark
    /// is `2 * lap` while the slot waits for element `n`, and one more while it holds it.
    pub mark_offset: Option<u32>,
    pub sites: Vec<PipeSite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum End {
    Write,
    Read,
}

/// One access in the source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipeSite {
    pub end: End,
    pub waits: bool,
    pub position: Option<Position>,
}

/// A kernel that gave up on a pipe.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait<'p> {
    pub pipe: &'p Pipe,
    pub capacity: u32,
    pub end: End,
    pub position: Option<Position>,
}

impl End {
    /// The pipe that `op` accesses, and at which end.
    pub fn of(op: Op) -> Option<(PipeId, End)> {
        match op {
            Op::PipeWrite(pipe) | Op::PipeTryWrite(pipe) => Some((pipe, End::Write)),
            Op::PipeRead(pipe) | Op::PipeTryRead(pipe) => Some((pipe, End::Read)),
            _ => None,
        }
    }
}

impl Pipe {
    /// The module's pipes, in order.
    pub fn list(module: &Module) -> Vec<Pipe> {
        let describe = |pipe: &crate::Pipe| Pipe {
            name: pipe.name.clone(),
            element: DataType::new(module, pipe.element),
            element_stride: module.types.natural_stride(pipe.element),
            capacity: pipe.properties.min_capacity.min(MAX_PIPE_CAPACITY).next_power_of_two(),
            properties: pipe.properties,
            writer: None,
            reader: None,
            ring: None,
        };
        let mut pipes: Vec<Pipe> = module.pipes.values().map(describe).collect();
        for (entry, function, _) in module.entry_points().filter(|_| !module.pipes.is_empty()) {
            for body in
                module.callees_first([entry]).iter().filter_map(|&id| module.functions[id].body.as_ref())
            {
                body.walk(Body::ROOT, &mut |_, inst| match inst.op().and_then(End::of) {
                    Some((pipe, End::Write)) => pipes[pipe.index()].writer = Some(function.name.clone()),
                    Some((pipe, End::Read)) => pipes[pipe.index()].reader = Some(function.name.clone()),
                    None => {}
                });
            }
        }
        pipes
    }

    /// The entry point at one end.
    pub fn holder(&self, end: End) -> Option<&Name> {
        if end == End::Write { self.writer.as_ref() } else { self.reader.as_ref() }
    }
}

impl Wait<'_> {
    /// The error for waits that cannot end. `together` says whether all the kernels were running at once.
    pub fn error(waits: &[Wait], together: bool) -> Diagnostic {
        let mut error = match waits {
            [only] if !together => Diagnostic::error(E0860, format!("deadlock: {only}")),
            _ => {
                waits.iter().fold(Diagnostic::error(E0860, "deadlock: no kernel can go on"), |error, wait| {
                    error.note(wait.to_string())
                })
            }
        };
        for Wait { pipe, end, .. } in waits {
            let name = &pipe.name;
            let is_waiting = |kernel| waits.iter().any(|wait| wait.pipe.holder(wait.end) == Some(kernel));
            error = match (end, pipe.holder(if *end == End::Write { End::Read } else { End::Write })) {
                (_, Some(other)) if is_waiting(other) => error,
                (_, Some(other)) if together => error.note(format!("`{other}`, at the other end of `{name}`, is not running")),
                (End::Write, _) => error.help(format!(
                    "nothing reads `{name}` during this launch, so its capacity is too small; raise it with `--capacity {name}=N`"
                )),
                (End::Read, Some(writer)) => error.help(format!(
                    "`{writer}` has not written that much yet; launch it first, or use `TryRead`"
                )),
                (End::Read, None) => error.help(format!("the host writes `{name}`; give it more, or use `TryRead`")),
            };
        }
        error
    }
}

impl std::fmt::Display for Wait<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Wait { pipe, capacity, end, position } = self;
        write!(f, "kernel `{}` waits ", pipe.holder(*end).map_or("?", Name::as_str))?;
        if let Some(position) = position {
            write!(f, "at {position} ")?;
        }
        match end {
            End::Write => write!(f, "to write pipe `{}`, which is full (capacity {capacity})", pipe.name),
            End::Read => write!(f, "to read pipe `{}`, which is empty", pipe.name),
        }
    }
}
