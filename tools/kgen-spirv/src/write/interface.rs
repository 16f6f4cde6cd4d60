//! The inputs and outputs of entry points.

use kiln_ir::{
    Builtin, EntryPoint, FuncId, Interpolation, Location, Mode, Output, Sampling, Scalar, Stage, Type, Value,
};
use rspirv::spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use super::Writer;
use super::assembly::{Id, operands};
use super::halves::Place;
use super::types::Form;

fn varying(pointer: Id, class: StorageClass, ty: Type) -> Place<'static> {
    Place { pointer, class, form: Form::Varying, ty, access: &[] }
}

impl Writer<'_> {
    /// Declares a Vulkan entry point's outputs, and loads its inputs.
    pub(super) fn begin_entry_point(&mut self, func: FuncId, entry: &EntryPoint) {
        let (module, body) = (self.module, self.body);
        for (&param, location) in body.params().iter().zip(&entry.inputs) {
            let ty = body[param].ty;
            let variable = self.stage_variable(StorageClass::Input, ty, body[param].name.as_deref());
            self.decorate_location(variable, ty, location, entry.stage == Stage::Fragment);
            self.current.inputs.push(variable);
            let value = self.load_from(varying(variable, StorageClass::Input, ty));
            self.define(param, value);
        }
        // Vulkan shades each sample if the code names this input.
        if entry.modes.contains(&Mode::SampleShading) {
            self.write_builtin(Builtin::SampleIndex);
        }
        let outputs = module.functions[func].result.and_then(|ty| module.types.as_struct(ty));
        for (member, output) in outputs.iter().flat_map(|outputs| &outputs.members).zip(&entry.outputs) {
            let variable = self.declare_output(output, member.ty, &member.name, entry);
            self.current.outputs.push(variable);
        }
    }

    fn declare_output(&mut self, output: &Output, ty: Type, name: &str, entry: &EntryPoint) -> Id {
        let (builtin, capability) = match output {
            Output::Location(location) => {
                let variable = self.stage_variable(StorageClass::Output, ty, Some(name));
                self.decorate_location(variable, ty, location, entry.stage == Stage::Vertex);
                return variable;
            }
            Output::Position { .. } => (BuiltIn::Position, None),
            Output::PointSize => (BuiltIn::PointSize, None),
            Output::ClipDistances => (BuiltIn::ClipDistance, Some(Capability::ClipDistance)),
            Output::CullDistances => (BuiltIn::CullDistance, Some(Capability::CullDistance)),
            Output::Layer | Output::ViewportIndex => {
                self.out.require_extension("SPV_EXT_shader_viewport_index_layer");
                let is_layer = *output == Output::Layer;
                self.require_device_feature(if is_layer {
                    "shaderOutputLayer"
                } else {
                    "shaderOutputViewportIndex"
                });
                (
                    if is_layer { BuiltIn::Layer } else { BuiltIn::ViewportIndex },
                    Some(Capability::ShaderViewportIndexLayerEXT),
                )
            }
            Output::FragDepth => (BuiltIn::FragDepth, None),
            Output::SampleMask => (BuiltIn::SampleMask, None),
        };
        let variable = self.builtin_variable(StorageClass::Output, builtin, ty, capability);
        self.note_stage_variable(variable);
        if *output == (Output::Position { invariant: true }) || entry.modes.contains(&Mode::InvariantBuiltins)
        {
            self.out.decorate(variable, Decoration::Invariant, &[]);
        }
        variable
    }

    pub(super) fn store_outputs(&mut self, entry: &EntryPoint, outputs: Value) {
        let (ty, whole) = (self.type_of(outputs), self.value(outputs));
        for (output, index) in entry.outputs.iter().zip(0..) {
            let (member, _) = self.module.types.part(ty, index).expect("a member for each output");
            let mut value = self.extract(whole, index, member);
            if *output == Output::SampleMask {
                let words = self.sample_mask_type();
                value = self.emit(Op::CompositeConstruct, words, operands![value]);
            }
            self.store_to(varying(self.current.outputs[index as usize], StorageClass::Output, member), value);
        }
    }

    fn stage_variable(&mut self, class: StorageClass, ty: Type, name: Option<&str>) -> Id {
        if self.module.types.contents(ty).scalars().any(|scalar| scalar.bytes() == 2) {
            self.out.require(Capability::StorageInputOutput16);
        }
        let ty = self.type_in(ty, Form::Varying);
        let variable = self.declare_variable(class, ty, None);
        if let Some(name) = name {
            self.out.name(variable, name);
        }
        self.note_stage_variable(variable);
        variable
    }

    pub(super) fn note_stage_variable(&mut self, variable: Id) {
        let func = self.func();
        self.functions[func].variables.insert((variable, true));
    }

    fn decorate_location(&mut self, variable: Id, ty: Type, location: &Location, is_interpolated: bool) {
        self.out.decorate(variable, Decoration::Location, &[location.location.into()]);
        if let Some(source) = location.blend_source {
            self.out.decorate(variable, Decoration::Index, &[u32::from(source).into()]);
            self.require_device_feature("dualSrcBlend");
        }
        if location.invariant {
            self.out.decorate(variable, Decoration::Invariant, &[]);
        }
        if location.relaxed_precision {
            self.out.decorate(variable, Decoration::RelaxedPrecision, &[]);
        }
        if !is_interpolated {
            return;
        }
        let contents = self.module.types.contents(ty);
        let must_be_flat = Scalar::ALL
            .into_iter()
            .any(|scalar| contents.has(scalar) && !matches!(scalar, Scalar::F16 | Scalar::F32));
        if must_be_flat || location.interpolation == Interpolation::Flat {
            return self.out.decorate(variable, Decoration::Flat, &[]);
        }
        if location.interpolation == Interpolation::Linear {
            self.out.decorate(variable, Decoration::NoPerspective, &[]);
        }
        match location.sampling {
            Sampling::Center | Sampling::Either => {}
            Sampling::Centroid => self.out.decorate(variable, Decoration::Centroid, &[]),
            Sampling::Sample => {
                self.out.require(Capability::SampleRateShading);
                self.out.decorate(variable, Decoration::Sample, &[]);
            }
        }
    }

    fn sample_mask_type(&mut self) -> Id {
        let word = self.ty(Type::U32);
        self.array_type(word, 1)
    }

    fn builtin_variable(
        &mut self,
        class: StorageClass,
        builtin: BuiltIn,
        ty: Type,
        needs: Option<Capability>,
    ) -> Id {
        let ty = if builtin == BuiltIn::SampleMask { self.sample_mask_type() } else { self.ty(ty) };
        let variable = self.declare_variable(class, ty, None);
        self.out.decorate(variable, Decoration::BuiltIn, &[builtin.into()]);
        if let Some(capability) = needs {
            self.out.require(capability);
        }
        variable
    }

    pub(super) fn write_builtin(&mut self, builtin: Builtin) -> Id {
        if builtin == Builtin::LocalInvocationIndex && self.env.is_opencl() {
            return self.count_local_index();
        }
        if builtin == Builtin::FullyCovered {
            self.out.require_extension("SPV_EXT_fragment_fully_covered");
        }
        let (spelling, capability) = self.spell_builtin(builtin);
        self.load_builtin(spelling, capability, builtin.ty())
    }

    /// Intel's CPU runtime fails to link its own `get_local_linear_id` into some kernels.
    fn count_local_index(&mut self) -> Id {
        let ty = Builtin::LocalInvocationId.ty();
        let [id, size] = [BuiltIn::LocalInvocationId, BuiltIn::WorkgroupSize]
            .map(|each| self.load_builtin(each, None, ty));
        let outermost = self.extract(id, 2, Type::U32);
        [1, 0].into_iter().fold(outermost, |index, axis| {
            let [position, extent] = [id, size].map(|lanes| self.extract(lanes, axis, Type::U32));
            let before = self.op(Op::IMul, Type::U32, &[index, extent]);
            self.op(Op::IAdd, Type::U32, &[before, position])
        })
    }

    pub(super) fn load_builtin(
        &mut self,
        builtin: BuiltIn,
        capability: Option<Capability>,
        wanted: Type,
    ) -> Id {
        // OpenCL counts invocations in `size_t`, but for those of a subgroup.
        let is_wide = self.env.is_opencl() && capability.is_none();
        let ty = if is_wide { wanted.with_scalar(Scalar::U64) } else { wanted };
        let is_flat = self.functions[self.func()].is_in_fragment_stage && ty == Type::U32;
        let variable = self.builtins.get(&(builtin, is_flat)).copied().unwrap_or_else(|| {
            let variable = self.builtin_variable(StorageClass::Input, builtin, ty, capability);
            if is_flat {
                self.out.decorate(variable, Decoration::Flat, &[]);
            }
            *self.builtins.entry((builtin, is_flat)).or_insert(variable)
        });
        self.note_stage_variable(variable);
        if builtin == BuiltIn::SampleMask {
            let words = self.sample_mask_type();
            let words = self.emit(Op::Load, words, operands![variable]);
            return self.extract(words, 0, ty);
        }
        let value = self.op(Op::Load, ty, &[variable]);
        self.convert(value, ty, wanted)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn spell_builtin(&self, builtin: Builtin) -> (BuiltIn, Option<Capability>) {
        let (draw, subgroup) = (Some(Capability::DrawParameters), Some(Capability::GroupNonUniform));
        match builtin {
            Builtin::VertexIndex => (BuiltIn::VertexIndex, None),
            Builtin::InstanceIndex => (BuiltIn::InstanceIndex, None),
            Builtin::BaseVertex => (BuiltIn::BaseVertex, draw),
            Builtin::BaseInstance => (BuiltIn::BaseInstance, draw),
            Builtin::DrawIndex => (BuiltIn::DrawIndex, draw),
            Builtin::ViewIndex => (BuiltIn::ViewIndex, Some(Capability::MultiView)),
            Builtin::FragCoord => (BuiltIn::FragCoord, None),
            Builtin::FrontFacing => (BuiltIn::FrontFacing, None),
            Builtin::SampleIndex => (BuiltIn::SampleId, Some(Capability::SampleRateShading)),
            Builtin::SampleMask => (BuiltIn::SampleMask, None),
            Builtin::PrimitiveIndex => (BuiltIn::PrimitiveId, Some(Capability::Geometry)),
            Builtin::PointCoord => (BuiltIn::PointCoord, None),
            Builtin::SamplePosition => (BuiltIn::SamplePosition, Some(Capability::SampleRateShading)),
            Builtin::Layer => (BuiltIn::Layer, Some(Capability::Geometry)),
            Builtin::ViewportIndex => (BuiltIn::ViewportIndex, Some(Capability::MultiViewport)),
            Builtin::FullyCovered => (BuiltIn::FullyCoveredEXT, Some(Capability::FragmentFullyCoveredEXT)),
            Builtin::OrderedLanes | Builtin::OptionalSubgroups => unreachable!("it is fixed"),
            Builtin::DeviceIndex => (BuiltIn::DeviceIndex, Some(Capability::DeviceGroup)),
            Builtin::GlobalInvocationId => (BuiltIn::GlobalInvocationId, None),
            Builtin::LocalInvocationId => (BuiltIn::LocalInvocationId, None),
            Builtin::LocalInvocationIndex => (BuiltIn::LocalInvocationIndex, None),
            Builtin::WorkgroupId => (BuiltIn::WorkgroupId, None),
            Builtin::WorkgroupCount => (BuiltIn::NumWorkgroups, None),
            // OpenCL's `SubgroupSize` is smaller in a workgroup's last subgroup.
            Builtin::SubgroupSize if self.env.is_opencl() => (BuiltIn::SubgroupMaxSize, subgroup),
            Builtin::SubgroupSize => (BuiltIn::SubgroupSize, subgroup),
            Builtin::SubgroupInvocationIndex => (BuiltIn::SubgroupLocalInvocationId, subgroup),
            Builtin::SubgroupIndex => (BuiltIn::SubgroupId, subgroup),
            Builtin::SubgroupCount => (BuiltIn::NumSubgroups, subgroup),
        }
    }
}
