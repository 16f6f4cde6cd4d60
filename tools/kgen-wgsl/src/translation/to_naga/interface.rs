//! The inputs and outputs of entry points.

use kiln_ir::{Builtin, EntryPoint, Extent, Interpolation, Location, Output, Sampling, Stage, Type};
use naga::{Binding, BuiltIn, Handle};

use super::ModuleBuilder;
use super::types::Field;

pub fn entry_point(entry: &EntryPoint, name: &str, function: naga::Function) -> naga::EntryPoint {
    let extent = |extent| match extent {
        _ if entry.stage != Stage::Compute => 0,
        Extent::Fixed(size) => size,
        Extent::Override(_) => unreachable!("overrides have taken their defaults"),
    };
    naga::EntryPoint {
        name: name.into(),
        stage: match entry.stage {
            Stage::Vertex => naga::ShaderStage::Vertex,
            Stage::Fragment => naga::ShaderStage::Fragment,
            Stage::Compute => naga::ShaderStage::Compute,
        },
        early_depth_test: entry.early_fragment_tests.then_some(naga::EarlyDepthTest::Force),
        workgroup_size: entry.workgroup_size.map(extent),
        workgroup_size_overrides: None,
        function,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    }
}

impl ModuleBuilder<'_> {
    /// The struct `ty` with the bindings of the outputs. It is a type of its own, since naga pads no such struct.
    pub fn output_type(&mut self, entry: &EntryPoint, ty: Type) -> Handle<naga::Type> {
        let definition = self.module.types.as_struct(ty).expect("outputs are in a struct");
        let mut fields = Vec::new();
        for (member, &output) in definition.members.iter().zip(&entry.outputs) {
            let binding = Some(output_binding(entry, output, member.ty));
            fields.push(Field {
                name: &member.name,
                ty: self.stored_type(member.ty, None),
                binding,
                offset: None,
            });
        }
        self.declare_struct(&definition.name, fields, 0).handle
    }
}

fn output_binding(entry: &EntryPoint, output: Output, ty: Type) -> Binding {
    Binding::BuiltIn(match output {
        Output::Location(location) => return location_binding(location, ty, entry.stage == Stage::Vertex),
        Output::Position { invariant } => BuiltIn::Position { invariant },
        Output::ClipDistances => BuiltIn::ClipDistances,
        Output::FragDepth => BuiltIn::FragDepth,
        Output::SampleMask => BuiltIn::SampleMask,
        Output::PointSize | Output::CullDistances | Output::Layer | Output::ViewportIndex => {
            unreachable!("lowered or refused")
        }
    })
}

pub fn location_binding(location: Location, ty: Type, is_interpolated: bool) -> Binding {
    let is_integer = ty.scalar().is_some_and(|scalar| scalar.is_integer());
    let sampling = match location.sampling {
        Sampling::Centroid => naga::Sampling::Centroid,
        Sampling::Sample => naga::Sampling::Sample,
        _ => naga::Sampling::Center,
    };
    let (interpolation, sampling) = match location.interpolation {
        _ if !is_interpolated => (None, None),
        Interpolation::Perspective if !is_integer => (Some(naga::Interpolation::Perspective), Some(sampling)),
        Interpolation::Linear if !is_integer => (Some(naga::Interpolation::Linear), Some(sampling)),
        _ => (Some(naga::Interpolation::Flat), None),
    };
    let blend_src = location.blend_source.map(u32::from);
    Binding::Location {
        location: location.location,
        interpolation,
        sampling,
        blend_src,
        per_primitive: false,
    }
}

/// With a name for it.
pub fn builtin(builtin: Builtin) -> (BuiltIn, &'static str) {
    match builtin {
        Builtin::VertexIndex => (BuiltIn::VertexIndex, "vertex_index"),
        Builtin::InstanceIndex => (BuiltIn::InstanceIndex, "instance_index"),
        Builtin::ViewIndex => (BuiltIn::ViewIndex, "view_index"),
        Builtin::FragCoord => (BuiltIn::Position { invariant: false }, "position"),
        Builtin::FrontFacing => (BuiltIn::FrontFacing, "front_facing"),
        Builtin::SampleIndex => (BuiltIn::SampleIndex, "sample_index"),
        Builtin::SampleMask => (BuiltIn::SampleMask, "sample_mask"),
        Builtin::PrimitiveIndex => (BuiltIn::PrimitiveIndex, "primitive_index"),
        Builtin::GlobalInvocationId => (BuiltIn::GlobalInvocationId, "global_invocation_id"),
        Builtin::LocalInvocationId => (BuiltIn::LocalInvocationId, "local_invocation_id"),
        Builtin::LocalInvocationIndex => (BuiltIn::LocalInvocationIndex, "local_invocation_index"),
        Builtin::WorkgroupId => (BuiltIn::WorkGroupId, "workgroup_id"),
        Builtin::WorkgroupCount => (BuiltIn::NumWorkGroups, "num_workgroups"),
        Builtin::SubgroupSize => (BuiltIn::SubgroupSize, "subgroup_size"),
        Builtin::SubgroupInvocationIndex => (BuiltIn::SubgroupInvocationId, "subgroup_invocation_id"),
        Builtin::SubgroupIndex => (BuiltIn::SubgroupId, "subgroup_id"),
        Builtin::SubgroupCount => (BuiltIn::NumSubgroups, "num_subgroups"),
        Builtin::BaseVertex
        | Builtin::BaseInstance
        | Builtin::DrawIndex
        | Builtin::PointCoord
        | Builtin::SamplePosition
        | Builtin::Layer
        | Builtin::ViewportIndex
        | Builtin::FullyCovered
        | Builtin::DeviceIndex
        | Builtin::OptionalSubgroups
        | Builtin::OrderedLanes => {
            unreachable!("lowered or refused")
        }
    }
}
