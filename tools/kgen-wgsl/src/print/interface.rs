//! The attributes and built-in values of entry points.

use kiln_ir::{Builtin, EntryPoint, Interpolation, Location, Output, Sampling, Stage, Type};

pub fn input_attributes(entry: &EntryPoint, index: usize, ty: Type) -> String {
    location_attributes(entry.inputs[index], ty, entry.stage == Stage::Fragment)
}

pub fn output_attributes(entry: &EntryPoint, index: usize, ty: Type) -> String {
    match entry.outputs[index] {
        Output::Location(location) => return location_attributes(location, ty, entry.stage == Stage::Vertex),
        Output::Position { invariant: false } => "@builtin(position) ",
        Output::Position { invariant: true } => "@builtin(position) @invariant ",
        Output::ClipDistances => "@builtin(clip_distances) ",
        Output::FragDepth => "@builtin(frag_depth) ",
        Output::SampleMask => "@builtin(sample_mask) ",
        Output::PointSize | Output::CullDistances | Output::Layer | Output::ViewportIndex => {
            unreachable!("lowered or refused")
        }
    }
    .into()
}

fn location_attributes(location: Location, ty: Type, is_interpolated: bool) -> String {
    let is_integer = ty.scalar().is_some_and(|scalar| scalar.is_integer());
    let interpolation = if is_integer { Interpolation::Flat } else { location.interpolation };
    let interpolate = match (interpolation, location.sampling) {
        _ if !is_interpolated => "",
        (Interpolation::Flat, Sampling::Either) => "@interpolate(flat, either) ",
        (Interpolation::Flat, _) => "@interpolate(flat) ",
        (Interpolation::Perspective, Sampling::Centroid) => "@interpolate(perspective, centroid) ",
        (Interpolation::Perspective, Sampling::Sample) => "@interpolate(perspective, sample) ",
        (Interpolation::Perspective, _) => "",
        (Interpolation::Linear, Sampling::Centroid) => "@interpolate(linear, centroid) ",
        (Interpolation::Linear, Sampling::Sample) => "@interpolate(linear, sample) ",
        (Interpolation::Linear, _) => "@interpolate(linear) ",
    };
    let blend = location.blend_source.map(|source| format!("@blend_src({source}) ")).unwrap_or_default();
    format!("@location({}) {blend}{interpolate}", attribute_number(location.location))
}

/// A bare number in an attribute is an `i32`.
pub fn attribute_number(number: u32) -> String {
    if i32::try_from(number).is_ok() { number.to_string() } else { format!("{number}u") }
}

/// `None` for those that a pass has removed or refused.
pub fn builtin_name(builtin: Builtin) -> Option<&'static str> {
    Some(match builtin {
        Builtin::VertexIndex => "vertex_index",
        Builtin::InstanceIndex => "instance_index",
        Builtin::ViewIndex => "view_index",
        Builtin::FragCoord => "position",
        Builtin::FrontFacing => "front_facing",
        Builtin::SampleIndex => "sample_index",
        Builtin::SampleMask => "sample_mask",
        Builtin::PrimitiveIndex => "primitive_index",
        Builtin::GlobalInvocationId => "global_invocation_id",
        Builtin::LocalInvocationId => "local_invocation_id",
        Builtin::LocalInvocationIndex => "local_invocation_index",
        Builtin::WorkgroupId => "workgroup_id",
        Builtin::WorkgroupCount => "num_workgroups",
        Builtin::SubgroupSize => "subgroup_size",
        Builtin::SubgroupInvocationIndex => "subgroup_invocation_id",
        Builtin::SubgroupIndex => "subgroup_id",
        Builtin::SubgroupCount => "num_subgroups",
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
            return None;
        }
    })
}
