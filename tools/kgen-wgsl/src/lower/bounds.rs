//! `--bounds safe`. WGSL may let a stray write land anywhere in its variable or buffer, and a stray texel may be any
//! other, so those are all tested.
//!
//! A stray read stays in its variable or buffer, but not in one array of a buffer. So there an index is clamped; in
//! a run-time array, only if members come before it:
//!
//! ```text
//! grid.cells[i]     becomes     grid.cells[min(i, arrayLength(&grid.cells) - 1)]
//! ```

use kiln_ir::Module;
use kiln_passes::lower::{BoundsGuards, RuntimeReads, guard_bounds};

use super::handle_arrays::Arrays;

pub fn guard_buffers(module: &mut Module, arrays: Arrays) {
    guard_bounds(
        module,
        BoundsGuards {
            outside_buffers: false,
            // The switch that picks an element of a split array has a default.
            handle_arrays: arrays == Arrays::Kept,
            runtime_array_reads: RuntimeReads::ClampedBehindMembers,
            runtime_array_writes: true,
            texture_reads: false,
            stray_texels: true,
            texture_writes: true,
        },
    );
}
