//! The ops that Vulkan's drivers get wrong. WGSL reaches the same drivers, so both back ends expand these.

use kiln_ir::{Op, Scalar, Type, Value};

/// `ty` is as for [`expand_ops`](super::expand_ops).
pub fn vulkan_miscompiles(op: Op, ty: Type) -> bool {
    match op {
        // NVIDIA's driver (580) takes it for never negative, though that of the least integer is.
        Op::Abs => ty.scalar().is_some_and(Scalar::is_signed),
        // NVIDIA's driver (580) can turn `x << 1 > 0` into `x << 1 != 0`.
        Op::Lt | Op::Le | Op::Gt | Op::Ge => ty.scalar() == Some(Scalar::I64),
        // lavapipe (26.2) can count 64 ones in the sign of a negative number.
        Op::Sign => ty.scalar() == Some(Scalar::I32),
        // On some processors, lavapipe (26.2) rounds ties towards zero.
        Op::Round => ty.scalar() == Some(Scalar::F64),
        // lavapipe (26.2) fails on a product of two transposes, unless the product is square.
        Op::Transpose => ty.as_matrix().is_some_and(|matrix| matrix.columns != matrix.rows),
        _ => false,
    }
}

/// NVIDIA's driver (580) can take a field of a word that a subgroup shares for shared too, though each lane has its
/// own offset or count.
pub fn has_varying_field(op: Op, args: &[Value]) -> bool {
    matches!(op, Op::ExtractBits | Op::InsertBits)
        && args.iter().rev().take(2).any(|arg| arg.as_local().is_some())
}
