//! A stage that turns `sqrt(x)` into `sqrt(max(x, 0))`, so that a rounding error below zero gives no NaN.
//!
//!     kparse lengths.nzsl | kresolve | clamp-roots | kopt | kgen-wgsl

use std::process::ExitCode;

use kiln_ir::{Op, Rewrite};

fn main() -> ExitCode {
    kiln_filter::module_filter(|module| {
        module.rewrite_ops(|builder, op, args, _result_type| match (op, args) {
            (Op::Sqrt, &[x]) => {
                let zero = builder.zero(builder.type_of(x));
                let clamped = builder.op(Op::Max, &[x, zero]);
                Rewrite::Replace(builder.op(Op::Sqrt, &[clamped]))
            }
            _ => Rewrite::Keep,
        });
    })
}
