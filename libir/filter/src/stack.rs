//! The stack that input up to Kiln's limits needs, whatever thread the caller is on.
//!
//! To map one and fault its pages in costs a sixth of a typical compilation, so each thread keeps its own until it ends.

use std::cell::Cell;

use corosensei::stack::{DefaultStack, Stack};
use kiln_ir::limits::STACK_BYTES;

thread_local! {
    /// Empty while it is in use, so that an `exit` on it cannot unmap it.
    static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
    /// Where the stack that is in use starts. It grows downwards.
    static BASE: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work` with at least half of [`STACK_BYTES`] to spare.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    // A host's callback may have moved to a stack of its own, so this goes by where a local is.
    let marker = 0u8;
    let used = BASE.get().wrapping_sub((&raw const marker).addr());
    if BASE.get() != 0 && used < STACK_BYTES / 2 {
        return work();
    }
    let mut lease = Lease::new();
    corosensei::on_stack(lease.stack.as_mut().expect("only `drop` takes it"), work)
}

/// A stack while it is in use.
struct Lease {
    stack: Option<DefaultStack>,
    outer_base: usize,
}

impl Lease {
    fn new() -> Lease {
        // `SPARE` is gone if the caller is itself the destructor of a thread's data.
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let stack =
            spare.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("address space for a stack"));
        Lease { outer_base: BASE.replace(stack.base().get()), stack: Some(stack) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        BASE.set(self.outer_base);
        _ = SPARE.try_with(|spare| spare.set(self.stack.take()));
    }
}
