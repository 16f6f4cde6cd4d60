//! What the output asks of a device: optional features, and more than WebGPU's default limits.

use std::collections::BTreeSet;

use kiln_ir::codes::*;
use kiln_ir::reflect::{DataType, Entry, Reflection, Resource};
use kiln_ir::{
    Access, Body, Builtin, Diagnostic, DiagnosticCode, FuncId, GlobalId, Module, Op, Output, Scalar, Scope,
    Space, Stage, TexelFormat, TextureClass,
};

use crate::lower::handle_arrays::is_binding_array;
use crate::lower::has_read_write;
use crate::lower::textures::texture_in;
use crate::uniformity::{Need, Uniformity};
use crate::{Dialect, needs_subgroups};
use kiln_text::places::bodies_reached_by;

/// The code of the warnings about limits that only WebGPU has.
pub const PAST_DEFAULT_LIMIT: DiagnosticCode = W0732;

/// WebGPU's name for each feature in use; wgpu's, where WebGPU has none.
pub fn features(module: &Module, scalars: &BTreeSet<Scalar>) -> BTreeSet<&'static str> {
    let of_scalar = |scalar: &Scalar| match scalar {
        Scalar::F16 => Some("shader-f16"),
        Scalar::F64 => Some("shader-f64"),
        Scalar::I64 | Scalar::U64 => Some("shader-int64"),
        _ => None,
    };
    let mut features: BTreeSet<&str> = scalars.iter().filter_map(of_scalar).collect();
    for (_, body) in module.bodies() {
        body.walk(Body::ROOT, &mut |_, inst| {
            use Builtin::*;
            features.extend(match inst.op() {
                Some(op) if needs_subgroups(op) => Some("subgroups"),
                Some(Op::Barrier(barrier)) if barrier.scope == Scope::Subgroup => Some("subgroup-barrier"),
                Some(Op::Builtin(PrimitiveIndex)) => Some("primitive-index"),
                Some(Op::Builtin(ViewIndex)) => Some("multiview"),
                // naga takes few other indices for uniform, and wgpu goes by naga.
                Some(Op::Index) if inst.args[1].as_const().is_none() => {
                    inst.args[0].as_global().and_then(|id| array_features(module, id)).map(|it| it.indexing)
                }
                Some(Op::Atomic(..)) => {
                    let pointee =
                        module.type_of(body, inst.args[0]).as_pointer().map(|(_, ty)| module.types.size(ty));
                    (pointee == Some(8)).then_some("shader-int64-atomic-all-ops")
                }
                _ => None,
            });
        });
    }
    for (func, _, entry) in module.entry_points() {
        let is_writable = |&id: &GlobalId| {
            let class = texture_in(&module.types, module.globals[id].ty).map(|texture| texture.class);
            module.globals[id].space.is_shared()
                || matches!(class, Some(TextureClass::Storage(_, access, _)) if access != Access::Read)
        };
        if entry.stage == Stage::Vertex && entry.static_uses.iter().any(is_writable) {
            features.insert("vertex-writable-storage");
        }
        if entry.stage == Stage::Vertex
            && bodies_reached_by(module, func).any(|body| body.has_op(Body::ROOT, needs_subgroups))
        {
            features.insert("subgroup-vertex");
        }
        features.extend(entry.subgroup_size.iter().flat_map(|_| ["subgroups", "subgroup-size-control"]));
        features.extend(entry.early_fragment_tests.then_some("shader-early-depth-test"));
        features.extend(entry.outputs.iter().filter_map(|output| match output {
            Output::ClipDistances => Some("clip-distances"),
            Output::Location(location) => location.blend_source.map(|_| "dual-source-blending"),
            _ => None,
        }));
    }
    for (id, global) in module.globals.iter() {
        features.extend(array_features(module, id).into_iter().flat_map(|it| it.declaration));
        features.extend((global.space == Space::PushConstant).then_some("immediates"));
        if let Some(texture) = texture_in(&module.types, global.ty)
            && let TextureClass::Storage(_, access, Some(format)) = texture.class
        {
            features.extend(storage_feature(format, access));
            features.extend(texture.atomic.then_some("texture-atomic"));
            features.extend((format == TexelFormat::R64Uint).then_some("shader-int64"));
        }
    }
    features
}

/// What wgpu asks for a `binding_array`.
struct ArrayFeatures {
    declaration: &'static [&'static str],
    /// For an index that may differ between invocations.
    indexing: &'static str,
}

fn array_features(module: &Module, id: GlobalId) -> Option<ArrayFeatures> {
    if !is_binding_array(module, id) {
        return None;
    }
    let global = &module.globals[id];
    Some(match texture_in(&module.types, global.ty) {
        _ if global.space == Space::Uniform => ArrayFeatures {
            declaration: &["buffer-binding-array", "uniform-buffer-binding-arrays"],
            indexing: "uniform-buffer-binding-arrays",
        },
        _ if global.space.is_buffer() => ArrayFeatures {
            declaration: &["buffer-binding-array", "storage-resource-binding-array"],
            indexing: "sampled-texture-and-storage-buffer-array-non-uniform-indexing",
        },
        Some(texture) if texture.is_storage() => ArrayFeatures {
            declaration: &["texture-binding-array", "storage-resource-binding-array"],
            indexing: "storage-texture-array-non-uniform-indexing",
        },
        _ => ArrayFeatures {
            declaration: &["texture-binding-array"],
            indexing: "sampled-texture-and-storage-buffer-array-non-uniform-indexing",
        },
    })
}

fn storage_feature(format: TexelFormat, access: Access) -> Option<&'static str> {
    use TexelFormat::*;
    match format {
        R32Uint | R32Sint | R32Float => None,
        R64Uint => Some("texture-int64-atomic"),
        Bgra8Unorm => Some("bgra8unorm-storage"),
        _ if access == Access::ReadWrite && has_read_write(format) => Some("texture-formats-tier2"),
        _ if access == Access::ReadWrite => Some("texture-adapter-specific-format-features"),
        Rgba8Unorm | Rgba8Snorm | Rgba8Uint | Rgba8Sint | Rgba16Uint | Rgba16Sint | Rgba16Float => None,
        Rg32Uint | Rg32Sint | Rg32Float | Rgba32Uint | Rgba32Sint | Rgba32Float => None,
        _ => Some("texture-formats-tier1"),
    }
}

/// The lines that open the output.
pub fn directives(features: &BTreeSet<&str>, uniformity: &Uniformity, dialect: Dialect) -> String {
    let is_standard = dialect == Dialect::Standard;
    let lines = [
        (features.contains("shader-f16"), "enable f16;\n"),
        (features.contains("shader-f64"), "enable wgpu_f64;\n"),
        (features.iter().any(|name| name.ends_with("-binding-array")), "enable wgpu_binding_array;\n"),
        (features.contains("subgroups") && is_standard, "enable subgroups;\n"),
        (features.contains("subgroup-size-control"), "enable subgroup_size_control;\n"),
        (features.contains("clip-distances"), "enable clip_distances;\n"),
        (features.contains("dual-source-blending"), "enable dual_source_blending;\n"),
        (features.contains("primitive-index"), "enable primitive_index;\n"),
        (features.contains("immediates") && is_standard, "requires immediate_address_space;\n"),
        (uniformity.breaks(Need::Derivative), "diagnostic(off, derivative_uniformity);\n"),
        (uniformity.breaks(Need::Subgroup) && is_standard, "diagnostic(off, subgroup_uniformity);\n"),
    ];
    let text: String = lines.into_iter().filter_map(|(is_needed, line)| is_needed.then_some(line)).collect();
    if text.is_empty() { text } else { text + "\n" }
}

/// A warning for each default limit that an entry point is past. A host can ask for more, where a device has it.
pub fn limit_warnings(module: &Module, reflection: &Reflection) -> Vec<Diagnostic> {
    let entries = module.entry_points().zip(&reflection.entry_points);
    let past = entries.flat_map(|((id, function, _), entry)| {
        demands(module, id, entry, reflection).into_iter().filter(|&(_, demand, limit)| demand > limit).map(
            |(name, demand, limit)| {
                let message = format!(
                    "`{}` needs a `{name}` of {demand}, and WebGPU's default limit is {limit}",
                    function.name
                );
                Diagnostic::warning(PAST_DEFAULT_LIMIT, message)
                    .at(function.span)
                    .help("raise it in the device's `requiredLimits`")
            },
        )
    });
    past.collect()
}

/// Each limit's name, what the entry point needs, and the default.
fn demands(
    module: &Module,
    id: FuncId,
    entry: &Entry,
    reflection: &Reflection,
) -> Vec<(&'static str, u64, u64)> {
    let resources = || entry.resources.iter().map(|&index| &reflection.resources[index]);
    let count = |test: fn(&Resource) -> bool| resources().filter(|resource| test(resource)).count() as u64;
    let greatest = |measure: fn(&Resource) -> Option<u64>| resources().filter_map(measure).max().unwrap_or(0);
    let shared = module
        .globals_used_by(id)
        .into_iter()
        .map(|id| &module.globals[id])
        .filter(|g| g.space == Space::Workgroup);
    let outputs = entry.outputs.iter().filter_map(|output| match output.slot {
        Output::Location(location) => Some(u64::from(location.location) + 1),
        _ => None,
    });
    let inputs = entry.inputs.iter().map(|input| u64::from(input.slot.location) + 1).max().unwrap_or(0);
    let (outputs, [x, y, z]) = (outputs.max().unwrap_or(0), entry.workgroup_size.map(u64::from));
    let mut demands = vec![
        ("maxBindGroups", greatest(|r| Some(u64::from(r.binding?.set) + 1)), 4),
        ("maxBindingsPerBindGroup", greatest(|r| Some(u64::from(r.binding?.binding) + 1)), 1000),
        ("maxStorageBuffersPerShaderStage", count(|r| matches!(r.space, Space::Storage(_))), 8),
        ("maxUniformBuffersPerShaderStage", count(is_uniform), 12),
        (
            "maxSampledTexturesPerShaderStage",
            count(|r| matches!(r.ty, DataType::Texture { texture } if !texture.is_storage())),
            16,
        ),
        (
            "maxStorageTexturesPerShaderStage",
            count(|r| matches!(r.ty, DataType::Texture { texture } if texture.is_storage())),
            4,
        ),
        ("maxSamplersPerShaderStage", count(|r| matches!(r.ty, DataType::Sampler { .. })), 16),
        ("maxUniformBufferBindingSize", greatest(|r| is_uniform(r).then(|| r.ty.size())), 65536),
        ("maxImmediateSize", greatest(|r| r.binding.is_none().then(|| r.ty.size())), 64),
    ];
    demands.extend(match entry.stage {
        Stage::Vertex => {
            vec![("maxVertexAttributes", inputs, 16), ("maxInterStageShaderVariables", outputs, 16)]
        }
        Stage::Fragment => {
            vec![("maxInterStageShaderVariables", inputs, 16), ("maxColorAttachments", outputs, 8)]
        }
        Stage::Compute => vec![
            (
                "maxComputeWorkgroupStorageSize",
                shared.map(|g| module.types.size(g.ty).next_multiple_of(16)).sum(),
                16384,
            ),
            ("maxComputeInvocationsPerWorkgroup", x.saturating_mul(y).saturating_mul(z), 256),
            ("maxComputeWorkgroupSizeZ", z, 64),
        ],
    });
    demands
}

fn is_uniform(resource: &Resource) -> bool {
    matches!(resource.space, Space::Uniform | Space::PushConstant) && resource.binding.is_some()
}
