//! [Narrow](kiln_ir::Scalar::is_narrow) scalars, for targets that have little or nothing of them.
//!
//! | After | A narrow scalar is |
//! |---|---|
//! | [`widen_arithmetic`] | only moved, cast, and converted to and from the integer of 32 bits with its sign |
//! | [`split_narrow_casts`] | cast only from a storage float to its unsigned bits, and back |
//! | [`widen_scalars`] | gone |

mod arithmetic;
mod scalars;
mod storage_floats;

pub use arithmetic::widen_arithmetic;
use kiln_ir::{Module, Scalar};
pub use scalars::{split_narrow_casts, widen_scalars};

/// Whether anything in the module may be narrow. Most modules have nothing, and then cost no walk.
fn may_be_narrow(module: &Module) -> bool {
    let is_narrow = |ty: kiln_ir::Type| ty.as_lanes().is_some_and(|(scalar, _)| Scalar::is_narrow(scalar));
    module.constants.ids().any(|id| is_narrow(module.constants[id].ty))
        || module.overrides.values().any(|item| is_narrow(item.ty))
        || module.globals.values().any(|global| is_narrow(global.ty))
        || module.types.interned().any(|ty| module.types.contents(ty).has_narrow())
        || module.bodies().any(|(_, body)| {
            body.locals.values().any(|local| is_narrow(local.ty.as_pointer().map_or(local.ty, |(_, ty)| ty)))
        })
}
