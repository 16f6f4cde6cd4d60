//! The sizes past which a tool refuses its input, so that no input exhausts time, memory or stack.

/// Bytes in one source file.
pub const SOURCE_BYTES: usize = 16 << 20;
/// Bytes in one encoded IR file.
pub const IR_BYTES: usize = 256 << 20;
/// Depth of expressions, statements and types.
pub const NESTING: usize = 1000;
/// Depth of regions, which leaves room for those that a reader or a pass adds to the source's.
pub const REGION_NESTING: usize = 4 * NESTING;
/// Instructions in a module, after unrolling and inlining.
pub const INSTS: usize = 4_000_000;
/// Scalars in one constant.
pub const CONSTANT_ELEMENTS: u64 = 1_000_000;
/// Bytes in one type, so that every offset fits an `i32`.
pub const TYPE_BYTES: u64 = 1 << 31;
/// What an index that is marked as in bounds stays below. It is still a positive `i32` after a small constant is
/// taken out of it, so the constant can move into the address.
pub const IN_BOUNDS_INDEX: u32 = (1 << 31) - (1 << 24);
/// The stack that a thread needs to recurse to these limits. Only the pages that it touches are used.
pub const STACK_BYTES: usize = 256 << 20;
