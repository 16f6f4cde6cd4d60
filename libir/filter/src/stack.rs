//! The stack that input up to Kiln's limits needs, whatever thread the caller is on.

#[cfg(not(target_family = "wasm"))]
use kiln_ir::limits::STACK_BYTES;

/// Runs `work` on a stack of [`STACK_BYTES`](kiln_ir::limits::STACK_BYTES).
#[cfg(not(target_family = "wasm"))]
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

/// Runs `work`. WebAssembly's calls nest on the engine's own stack, which no module can change.
#[cfg(target_family = "wasm")]
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    work()
}
