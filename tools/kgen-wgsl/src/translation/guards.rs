//! The guards that WGSL leaves to WebGPU.

use kiln_ir::{Module, Op, Rewrite};
use kiln_passes::lower::{self, ArithmeticGuards, BoundsGuards};

/// `--bounds safe`. An array of textures is split, and the switch that picks its element has a default.
pub fn guard_bounds(module: &mut Module) {
    lower::guard_bounds(module, BoundsGuards { handle_arrays: false, ..BoundsGuards::ALL });
}

/// Needs: `lower_ops`, whose conversions test for NaN.
pub fn guard_arithmetic(module: &mut Module) {
    lower::guard_arithmetic(module, ArithmeticGuards { float_nan: false, ..ArithmeticGuards::ALL });
}

/// naga's MSL has `1 + (size - offset - element) / stride` for a length, which wraps round if the array is empty.
/// A length that only such a wrap can give becomes 0.
pub fn guard_array_lengths(module: &mut Module) {
    module.rewrite_ops(|b, op, args, _| {
        if op != Op::ArrayLength {
            return Rewrite::Keep;
        }
        let buffer = b.pointee(b.body.root(args[0]));
        let Some((offset, array)) = b.module.types.runtime_array(buffer) else { return Rewrite::Keep };
        let Some((_, stride)) = b.module.types.element(array) else { return Rewrite::Keep };
        let longest = b.u32(((u32::MAX - offset) / stride.max(1)).saturating_sub(1));
        let length = b.op(op, args);
        let operands = [b.op(Op::Gt, &[length, longest]), b.u32(0), length];
        Rewrite::Replace(b.op(Op::Select, &operands))
    });
}
