//! The passes for a module that naga is to write as HLSL or MSL, beyond those for WGSL.
//!
//! No WebGPU stands behind such code, so it carries every guard itself. It also keeps to what the language has,
//! and to what naga's writer spells rightly.

mod atomics;
mod clip_distances;
mod doubles;
mod guards;
mod private_variables;
mod refusals;
mod respell_types;
mod struct_constants;
mod to_naga;

use kiln_ir::{Axis, Diagnostic, Module, Op, Scalar, Type};

pub use clip_distances::CLIP_LOCATIONS;
pub use guards::guard_bounds;
pub use refusals::{refusals, refuse};
pub use to_naga::{Lowered, NagaModule};

use crate::Language;

/// Whether `op` on this type needs a shared expansion, though WGSL has it.
pub fn lacks(language: Option<Language>, op: Op, ty: Type) -> bool {
    use Op::*;
    // These need no form of their own in naga's IR.
    if matches!(op, FrexpFraction | FrexpExponent | WorkgroupUniformLoad) {
        return language.is_some();
    }
    if language != Some(Language::Hlsl) {
        return false;
    }
    let is_double = ty.scalar() == Some(Scalar::F64);
    match op {
        // naga's formulas cancel or overflow.
        Asinh | Acosh | Ldexp => true,
        // naga leaves out the parentheses round its formula.
        Atanh | Pack4xU8 | Derivative(Axis::Width, _) => true,
        // naga lets the least integer give less than -1.
        Unpack4x8Snorm | Unpack2x16Snorm => true,
        // Not every compiler has `dot` on integers.
        Dot4I8Packed | Dot4U8Packed => true,
        Dot => is_double || ty.scalar().is_some_and(Scalar::is_integer),
        // HLSL would narrow the operands to `float`.
        Rem | Round | Fract | Rsqrt | Sign | Mix | Step | SmoothStep => is_double,
        Length | Distance | Normalize | Cross | Reflect | Refract | FaceForward => is_double,
        MatMul | Determinant => is_double,
        _ => false,
    }
}

/// Replaces the ops and types that have no shared expansion, and guards all arithmetic.
/// Needs: [`lacks`] is expanded, and memory is laid out.
pub fn lower_operations(module: &mut Module, language: Language) {
    match language {
        Language::Hlsl => {
            doubles::lower_doubles(module);
            atomics::lower_atomics(module);
            clip_distances::pack_clip_distances(module);
            respell_types::respell_types(module);
        }
        Language::Msl => guards::guard_array_lengths(module),
    }
    guards::guard_arithmetic(module);
}

/// Moves the initial values that the language cannot declare into code. Nothing may fold constants after this.
pub fn lower_declarations(module: &mut Module, language: Language) -> Result<(), Diagnostic> {
    if language == Language::Hlsl {
        struct_constants::store_struct_constants(module);
    }
    private_variables::gather_private_variables(module, language)
}
