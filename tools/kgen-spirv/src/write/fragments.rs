//! What a fragment stage can ask about its pixel.

use kiln_ir::{Interpolant, PixelPoint, Planes, Type, Value};
use rspirv::spirv::{BuiltIn, Capability, Decoration, GlslStd450Op, Op, StorageClass};

use super::Writer;
use super::arithmetic::GLSL_STD;
use super::assembly::{Id, id_operands, operands};

impl Writer<'_> {
    /// The built-in does not follow a demotion, and the instruction needs a feature.
    pub(super) fn write_is_helper(&mut self) -> Id {
        if !self.demotes {
            return self.load_builtin(BuiltIn::HelperInvocation, None, Type::BOOL);
        }
        self.out.require_extension("SPV_EXT_demote_to_helper_invocation");
        self.op(Op::IsHelperInvocationEXT, Type::BOOL, &[])
    }

    /// Only an entry point has this op, after `inline_interpolations`.
    pub(super) fn write_interpolation(
        &mut self,
        interpolant: Interpolant,
        point: PixelPoint,
        args: &[Value],
        ty: Type,
    ) -> Id {
        let input = self.module.input_at(self.func(), interpolant).expect("the verifier checks the input");
        let mut chain = vec![self.current.inputs[input.parameter]];
        chain.extend(input.path.iter().map(|&part| self.u32(part)));
        let scalar = self.ty(ty);
        let pointer = self.pointer_type(StorageClass::Input, scalar);
        let mut ids = vec![self.emit(Op::AccessChain, pointer, id_operands(&chain))];
        ids.extend(self.values(args));
        let function = match point {
            PixelPoint::Centroid => GlslStd450Op::InterpolateAtCentroid,
            PixelPoint::Sample => GlslStd450Op::InterpolateAtSample,
            PixelPoint::Offset => GlslStd450Op::InterpolateAtOffset,
        };
        self.out.require(Capability::InterpolationFunction);
        self.extended(GLSL_STD, function as u32, scalar, &ids)
    }

    pub(super) fn write_plane_distance(&mut self, planes: Planes, index: u8) -> Id {
        let (builtin, capability) = match planes {
            Planes::Clip => (BuiltIn::ClipDistance, Capability::ClipDistance),
            Planes::Cull => (BuiltIn::CullDistance, Capability::CullDistance),
        };
        let float = self.ty(Type::F32);
        let variable = self.builtins.get(&(builtin, false)).copied().unwrap_or_else(|| {
            let array = self.array_type(float, self.plane_counts[planes as usize]);
            let variable = self.declare_variable(StorageClass::Input, array, None);
            self.out.decorate(variable, Decoration::BuiltIn, &[builtin.into()]);
            self.out.require(capability);
            *self.builtins.entry((builtin, false)).or_insert(variable)
        });
        self.note_stage_variable(variable);
        let (pointer, index) = (self.pointer_type(StorageClass::Input, float), self.u32(index.into()));
        let element = self.emit(Op::AccessChain, pointer, operands![variable, index]);
        self.op(Op::Load, Type::F32, &[element])
    }
}
