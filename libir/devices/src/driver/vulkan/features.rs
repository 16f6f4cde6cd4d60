//! Choosing a physical device, and enabling all that a shader may use of it.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use kgen_spirv::CoopShape;
use kiln_ir::Scalar;

use super::Checked;
use super::context::Instance;
use super::flexible_matrices::{self, Bfloat16Features, FlexibleMatrices, MatrixFeatures};
use crate::driver::Properties;
use crate::error::{self, Result};

pub struct Support {
    pub physical: vk::PhysicalDevice,
    pub family: u32,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub can_draw: bool,
    pub is_lavapipe: bool,
    pub matrix_shapes: Vec<CoopShape>,
    pub flexible_matrices: FlexibleMatrices,
    description: String,
    subgroup_operations: vk::SubgroupFeatureFlags,
    subgroup_sizes: std::ops::RangeInclusive<u32>,
    /// What the device's arithmetic can be asked for, by the names of Vulkan's properties.
    float_controls: [(&'static str, vk::Bool32); 12],
    extensions: Vec<&'static CStr>,
    features: Features,
}

const EXTENSIONS: [&CStr; 15] = [
    ext::shader_atomic_float::NAME,
    khr::cooperative_matrix::NAME,
    khr::shader_maximal_reconvergence::NAME,
    khr::shader_subgroup_uniform_control_flow::NAME,
    ext::robustness2::NAME,
    // With it, a point is one pixel unless the shader gives a size, as on WebGPU.
    khr::maintenance5::NAME,
    ext::shader_image_atomic_int64::NAME,
    ext::shader_atomic_float2::NAME,
    khr::shader_clock::NAME,
    khr::shader_quad_control::NAME,
    flexible_matrices::NAME,
    flexible_matrices::BFLOAT16_NAME,
    // These have no features.
    ext::shader_viewport_index_layer::NAME,
    ext::post_depth_coverage::NAME,
    ext::conservative_rasterization::NAME,
];

#[derive(Clone, Copy, Default)]
struct Features {
    core: vk::PhysicalDeviceFeatures,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    atomic_float: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    atomic_float2: vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT<'static>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    robustness: vk::PhysicalDeviceRobustness2FeaturesEXT<'static>,
    maintenance5: vk::PhysicalDeviceMaintenance5FeaturesKHR<'static>,
    wide_images: vk::PhysicalDeviceShaderImageAtomicInt64FeaturesEXT<'static>,
    uniform_flow: vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR<'static>,
    clocks: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
    quads: vk::PhysicalDeviceShaderQuadControlFeaturesKHR<'static>,
    flexible: MatrixFeatures,
    bfloat16: Bfloat16Features,
}

impl Features {
    /// Links the parts that a device with `extensions` knows.
    fn chain(&mut self, extensions: &[&CStr]) -> vk::PhysicalDeviceFeatures2<'_> {
        fn unlinked<T: vk::ExtendsPhysicalDeviceFeatures2>(
            part: &mut T,
        ) -> &mut dyn vk::ExtendsPhysicalDeviceFeatures2 {
            // SAFETY: every structure that extends another starts as `BaseOutStructure` does.
            unsafe {
                (*std::ptr::from_mut(part).cast::<vk::BaseOutStructure>()).p_next = std::ptr::null_mut()
            };
            part
        }
        let core = [unlinked(&mut self.v11), unlinked(&mut self.v12), unlinked(&mut self.v13)];
        let extended = [
            unlinked(&mut self.atomic_float),
            unlinked(&mut self.matrices),
            unlinked(&mut self.reconvergence),
            unlinked(&mut self.uniform_flow),
            unlinked(&mut self.robustness),
            unlinked(&mut self.maintenance5),
            unlinked(&mut self.wide_images),
            unlinked(&mut self.atomic_float2),
            unlinked(&mut self.clocks),
            unlinked(&mut self.quads),
            unlinked(&mut self.flexible),
            unlinked(&mut self.bfloat16),
        ];
        let known = extended.into_iter().zip(EXTENSIONS).filter(|(_, name)| extensions.contains(name));
        let head = vk::PhysicalDeviceFeatures2::default().features(self.core);
        core.into_iter().chain(known.map(|(part, _)| part)).fold(head, |chain, part| chain.push_next(part))
    }
}

impl Support {
    /// A discrete card before an integrated one, and both before software.
    pub fn of_best_device(instance: &Instance, robust_buffers: bool) -> Result<Support> {
        use vk::PhysicalDeviceType as Kind;
        // SAFETY: these calls only ask about devices that the instance listed.
        unsafe {
            let devices = instance.api.enumerate_physical_devices().unwrap_or_default();
            let rank = |kind| {
                [Kind::DISCRETE_GPU, Kind::INTEGRATED_GPU].iter().position(|&good| good == kind).ok_or(())
            };
            let (physical, properties) = devices
                .into_iter()
                .map(|device| (device, instance.api.get_physical_device_properties(device)))
                .filter(|(_, properties)| properties.api_version >= vk::API_VERSION_1_3)
                .min_by_key(|(_, properties)| rank(properties.device_type))
                .ok_or_else(|| error::unavailable("no device has Vulkan 1.3"))?;

            let families = instance.api.get_physical_device_queue_family_properties(physical);
            let (family, flags) = (0..)
                .zip(families.iter().map(|family| family.queue_flags))
                .filter(|(_, flags)| flags.contains(vk::QueueFlags::COMPUTE))
                .min_by_key(|(_, flags)| !flags.contains(vk::QueueFlags::GRAPHICS))
                .ok_or_else(|| error::unavailable("the Vulkan device has no compute queue"))?;

            let offered =
                instance.api.enumerate_device_extension_properties(physical).checked("list extensions")?;
            let is_offered =
                |name: &&CStr| offered.iter().any(|offer| offer.extension_name_as_c_str() == Ok(name));
            let extensions: Vec<&CStr> = EXTENSIONS.into_iter().filter(is_offered).collect();
            let mut features = Features::default();
            let mut chain = features.chain(&extensions);
            instance.api.get_physical_device_features2(physical, &mut chain);
            features.core = chain.features;
            if robust_buffers && features.robustness.robust_buffer_access2 == vk::FALSE {
                return Err(error::unavailable("it lacks robustBufferAccess2"));
            }
            // Unless the code relies on the driver's bounds checks, they would only hide a missing one of ours.
            features.core.robust_buffer_access = robust_buffers.into();
            features.robustness =
                vk::PhysicalDeviceRobustness2FeaturesEXT::default().robust_buffer_access2(robust_buffers);
            features.v13.robust_image_access = vk::FALSE;
            features.matrices.cooperative_matrix_robust_buffer_access = vk::FALSE;

            let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
            let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
            let mut v13 = vk::PhysicalDeviceVulkan13Properties::default();
            let mut all = vk::PhysicalDeviceProperties2::default()
                .push_next(&mut v11)
                .push_next(&mut v12)
                .push_next(&mut v13);
            instance.api.get_physical_device_properties2(physical, &mut all);
            let [name, driver] = [properties.device_name_as_c_str(), v12.driver_info_as_c_str()]
                .map(|text| text.unwrap_or_default().to_string_lossy());
            Ok(Support {
                physical,
                family,
                limits: properties.limits,
                memory: instance.api.get_physical_device_memory_properties(physical),
                is_lavapipe: v12.driver_id == vk::DriverId::MESA_LLVMPIPE,
                can_draw: flags.contains(vk::QueueFlags::GRAPHICS),
                matrix_shapes: if features.matrices.cooperative_matrix == vk::TRUE {
                    matrix_shapes(instance, physical)?
                } else {
                    Vec::new()
                },
                flexible_matrices: FlexibleMatrices::of(
                    instance,
                    physical,
                    &features.flexible.fields,
                    &features.bfloat16.fields,
                )?,
                description: format!("{name}, {driver}"),
                subgroup_operations: v11.subgroup_supported_operations,
                subgroup_sizes: v13.min_subgroup_size..=v13.max_subgroup_size,
                float_controls: float_controls(&v12),
                extensions,
                features,
            })
        }
    }

    pub fn create_device(&self, instance: &Instance) -> Result<ash::Device> {
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(self.family).queue_priorities(&[1.0])];
        let names: Vec<_> = self.extensions.iter().map(|name| name.as_ptr()).collect();
        let mut features = self.features;
        let mut chain = features.chain(&self.extensions);
        let description = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names)
            .push_next(&mut chain);
        // SAFETY: asks only for what the device offered.
        unsafe { instance.api.create_device(self.physical, &description, None) }.checked("open the device")
    }

    pub fn properties(&self) -> Properties {
        let limits = &self.limits;
        Properties {
            name: "vulkan",
            description: self.description.clone(),
            buffer_bytes: limits.max_storage_buffer_range.into(),
            uniform_bytes: limits.max_uniform_buffer_range.into(),
            push_constant_bytes: limits.max_push_constants_size.into(),
            workgroup_count: limits.max_compute_work_group_count,
            workgroup_size: limits.max_compute_work_group_size,
            workgroup_invocations: limits.max_compute_work_group_invocations,
            workgroup_memory_bytes: limits.max_compute_shared_memory_size.into(),
            texture_extent: [
                limits.max_image_dimension1_d,
                limits.max_image_dimension2_d,
                limits.max_image_dimension3_d,
            ],
            texture_layers: limits.max_image_array_layers,
            texel_buffer_length: limits.max_texel_buffer_elements,
            subgroup_sizes: Some(self.subgroup_sizes.clone()),
        }
    }

    pub fn has_addresses(&self) -> bool {
        self.features.v12.buffer_device_address == vk::TRUE
    }

    pub fn binds_partially(&self) -> bool {
        self.features.v12.descriptor_binding_partially_bound == vk::TRUE
    }

    pub fn reconverges(&self) -> bool {
        self.features.reconvergence.shader_maximal_reconvergence == vk::TRUE
    }

    /// The most invocations that a subgroup may have, unless a pipeline asks for a size.
    pub fn widest_subgroup(&self) -> u32 {
        *self.subgroup_sizes.end()
    }

    /// Whether a pipeline has to ask for its subgroup size.
    pub fn has_many_subgroup_sizes(&self) -> bool {
        self.subgroup_sizes.start() != self.subgroup_sizes.end()
    }

    /// The feature behind a SPIR-V capability, or a need in the reflection, if the device lacks it.
    pub fn missing_feature(&self, need: &str) -> Option<&'static str> {
        use vk::SubgroupFeatureFlags as Subgroup;
        let Features {
            core,
            v11,
            v12,
            v13,
            atomic_float,
            atomic_float2,
            matrices,
            reconvergence,
            uniform_flow,
            wide_images,
            clocks,
            quads,
            flexible,
            bfloat16,
            ..
        } = &self.features;
        let extension =
            |name: &'static CStr| (self.extensions.contains(&name).into(), name.to_str().unwrap_or_default());
        let subgroup = |operations| self.subgroup_operations.contains(operations).into();
        let (present, name) = match need {
            "Float16" => (v12.shader_float16, "shaderFloat16"),
            "Float64" => (core.shader_float64, "shaderFloat64"),
            "Int8" => (v12.shader_int8, "shaderInt8"),
            "Int16" => (core.shader_int16, "shaderInt16"),
            "Int64" => (core.shader_int64, "shaderInt64"),
            "Int64Atomics" => (v12.shader_buffer_int64_atomics, "shaderBufferInt64Atomics"),
            "RuntimeDescriptorArray" => (v12.runtime_descriptor_array, "runtimeDescriptorArray"),
            "StorageBufferArrayNonUniformIndexing" => (
                v12.shader_storage_buffer_array_non_uniform_indexing,
                "shaderStorageBufferArrayNonUniformIndexing",
            ),
            "UniformBufferArrayNonUniformIndexing" => (
                v12.shader_uniform_buffer_array_non_uniform_indexing,
                "shaderUniformBufferArrayNonUniformIndexing",
            ),
            "Int64ImageEXT" => (wide_images.shader_image_int64_atomics, "shaderImageInt64Atomics"),
            "AtomicFloat32AddEXT" => {
                (atomic_float.shader_buffer_float32_atomic_add, "shaderBufferFloat32AtomicAdd")
            }
            "StorageBuffer16BitAccess" => (v11.storage_buffer16_bit_access, "storageBuffer16BitAccess"),
            "UniformAndStorageBuffer16BitAccess" => {
                (v11.uniform_and_storage_buffer16_bit_access, "uniformAndStorageBuffer16BitAccess")
            }
            "StorageBuffer8BitAccess" => (v12.storage_buffer8_bit_access, "storageBuffer8BitAccess"),
            "UniformAndStorageBuffer8BitAccess" => {
                (v12.uniform_and_storage_buffer8_bit_access, "uniformAndStorageBuffer8BitAccess")
            }
            "StoragePushConstant8" => (v12.storage_push_constant8, "storagePushConstant8"),
            "PhysicalStorageBufferAddresses" => (v12.buffer_device_address, "bufferDeviceAddress"),
            "ShaderClockKHR" => (clocks.shader_subgroup_clock, "shaderSubgroupClock"),
            "QuadControlKHR" => (quads.shader_quad_control, "shaderQuadControl"),
            "ShaderViewportIndexLayerEXT" => extension(ext::shader_viewport_index_layer::NAME),
            "SampleMaskPostDepthCoverage" => extension(ext::post_depth_coverage::NAME),
            "FragmentFullyCoveredEXT" => extension(ext::conservative_rasterization::NAME),
            "shaderOutputLayer" => (v12.shader_output_layer, "shaderOutputLayer"),
            "shaderOutputViewportIndex" => (v12.shader_output_viewport_index, "shaderOutputViewportIndex"),
            "MultiViewport" => (core.multi_viewport, "multiViewport"),
            "MinLod" => (core.shader_resource_min_lod, "shaderResourceMinLod"),
            "InterpolationFunction" => (core.sample_rate_shading, "sampleRateShading"),
            "StorageImageMultisample" | "ImageMSArray" => {
                (core.shader_storage_image_multisample, "shaderStorageImageMultisample")
            }
            // ash knows none of these extensions, so none is enabled.
            "ComputeDerivativeGroupLinearKHR" | "ComputeDerivativeGroupQuadsKHR" => {
                (vk::FALSE, "derivatives in a compute stage")
            }
            "Float8EXT" => (vk::FALSE, "types for the 8-bit floats"),
            "BFloat16TypeKHR" => (bfloat16.fields.has_type, "shaderBFloat16Type"),
            "BFloat16CooperativeMatrixKHR" => (bfloat16.fields.matrices, "shaderBFloat16CooperativeMatrix"),
            _ if flexible.fields.lacks(need) => (vk::FALSE, "VK_NV_cooperative_matrix2"),
            "DotProduct" => (v13.shader_integer_dot_product, "shaderIntegerDotProduct"),
            "GroupNonUniformClustered" => (subgroup(Subgroup::CLUSTERED), "clustered subgroup operations"),
            "StoragePushConstant16" => (v11.storage_push_constant16, "storagePushConstant16"),
            "StorageInputOutput16" => (v11.storage_input_output16, "storageInputOutput16"),
            "CooperativeMatrixKHR" => (matrices.cooperative_matrix, "cooperativeMatrix"),
            "VulkanMemoryModel" => (v12.vulkan_memory_model, "vulkanMemoryModel"),
            "DrawParameters" => (v11.shader_draw_parameters, "shaderDrawParameters"),
            "ImageCubeArray" | "SampledCubeArray" => (core.image_cube_array, "imageCubeArray"),
            "ImageGatherExtended" => (core.shader_image_gather_extended, "shaderImageGatherExtended"),
            "SampleRateShading" => (core.sample_rate_shading, "sampleRateShading"),
            "ClipDistance" => (core.shader_clip_distance, "shaderClipDistance"),
            "CullDistance" => (core.shader_cull_distance, "shaderCullDistance"),
            "Geometry" => (core.geometry_shader, "geometryShader"),
            "GroupNonUniformVote" => (subgroup(Subgroup::VOTE), "subgroup votes"),
            "GroupNonUniformArithmetic" => (subgroup(Subgroup::ARITHMETIC), "subgroup arithmetic"),
            "GroupNonUniformBallot" => (subgroup(Subgroup::BALLOT), "subgroup ballots"),
            "GroupNonUniformShuffle" => (subgroup(Subgroup::SHUFFLE), "subgroup shuffles"),
            "GroupNonUniformShuffleRelative" => {
                (subgroup(Subgroup::SHUFFLE_RELATIVE), "relative subgroup shuffles")
            }
            "GroupNonUniformQuad" => (subgroup(Subgroup::QUAD), "quad operations"),
            "scalarBlockLayout" => (v12.scalar_block_layout, "scalarBlockLayout"),
            "shaderSubgroupExtendedTypes" => {
                (v12.shader_subgroup_extended_types, "shaderSubgroupExtendedTypes")
            }
            "shaderSharedInt64Atomics" => (v12.shader_shared_int64_atomics, "shaderSharedInt64Atomics"),

            "fragmentStoresAndAtomics" => (core.fragment_stores_and_atomics, "fragmentStoresAndAtomics"),
            "vertexPipelineStoresAndAtomics" => {
                (core.vertex_pipeline_stores_and_atomics, "vertexPipelineStoresAndAtomics")
            }
            "Kernel" | "Linkage" => (vk::FALSE, "OpenCL's flavour of SPIR-V"),
            "SPV_KHR_maximal_reconvergence" => {
                (reconvergence.shader_maximal_reconvergence, "shaderMaximalReconvergence")
            }
            "SPV_KHR_subgroup_uniform_control_flow" => {
                (uniform_flow.shader_subgroup_uniform_control_flow, "shaderSubgroupUniformControlFlow")
            }
            _ => {
                let mut named =
                    self.float_controls.into_iter().chain(float_atomics(atomic_float, atomic_float2));
                let (name, present) = named.find(|&(name, _)| name == need)?;
                (present, name)
            }
        };
        (present == vk::FALSE).then_some(name)
    }
}

fn float_atomics(
    atomic_float: &vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT,
    atomic_float2: &vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
) -> [(&'static str, vk::Bool32); 15] {
    [
        ("shaderSharedFloat32AtomicAdd", atomic_float.shader_shared_float32_atomic_add),
        ("shaderBufferFloat16Atomics", atomic_float2.shader_buffer_float16_atomics),
        ("shaderBufferFloat16AtomicAdd", atomic_float2.shader_buffer_float16_atomic_add),
        ("shaderBufferFloat16AtomicMinMax", atomic_float2.shader_buffer_float16_atomic_min_max),
        ("shaderBufferFloat32AtomicMinMax", atomic_float2.shader_buffer_float32_atomic_min_max),
        ("shaderBufferFloat64Atomics", atomic_float.shader_buffer_float64_atomics),
        ("shaderBufferFloat64AtomicAdd", atomic_float.shader_buffer_float64_atomic_add),
        ("shaderBufferFloat64AtomicMinMax", atomic_float2.shader_buffer_float64_atomic_min_max),
        ("shaderSharedFloat16Atomics", atomic_float2.shader_shared_float16_atomics),
        ("shaderSharedFloat16AtomicAdd", atomic_float2.shader_shared_float16_atomic_add),
        ("shaderSharedFloat16AtomicMinMax", atomic_float2.shader_shared_float16_atomic_min_max),
        ("shaderSharedFloat32AtomicMinMax", atomic_float2.shader_shared_float32_atomic_min_max),
        ("shaderSharedFloat64Atomics", atomic_float.shader_shared_float64_atomics),
        ("shaderSharedFloat64AtomicAdd", atomic_float.shader_shared_float64_atomic_add),
        ("shaderSharedFloat64AtomicMinMax", atomic_float2.shader_shared_float64_atomic_min_max),
    ]
}

fn float_controls(v12: &vk::PhysicalDeviceVulkan12Properties) -> [(&'static str, vk::Bool32); 12] {
    [
        ("shaderSignedZeroInfNanPreserveFloat16", v12.shader_signed_zero_inf_nan_preserve_float16),
        ("shaderSignedZeroInfNanPreserveFloat32", v12.shader_signed_zero_inf_nan_preserve_float32),
        ("shaderSignedZeroInfNanPreserveFloat64", v12.shader_signed_zero_inf_nan_preserve_float64),
        ("shaderDenormPreserveFloat16", v12.shader_denorm_preserve_float16),
        ("shaderDenormPreserveFloat32", v12.shader_denorm_preserve_float32),
        ("shaderDenormPreserveFloat64", v12.shader_denorm_preserve_float64),
        ("shaderDenormFlushToZeroFloat16", v12.shader_denorm_flush_to_zero_float16),
        ("shaderDenormFlushToZeroFloat32", v12.shader_denorm_flush_to_zero_float32),
        ("shaderDenormFlushToZeroFloat64", v12.shader_denorm_flush_to_zero_float64),
        ("shaderRoundingModeRTEFloat16", v12.shader_rounding_mode_rte_float16),
        ("shaderRoundingModeRTEFloat32", v12.shader_rounding_mode_rte_float32),
        ("shaderRoundingModeRTEFloat64", v12.shader_rounding_mode_rte_float64),
    ]
}

/// The products that a subgroup has hardware for.
fn matrix_shapes(instance: &Instance, physical: vk::PhysicalDevice) -> Result<Vec<CoopShape>> {
    let extension = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.api);
    // SAFETY: the device has the extension.
    let products = unsafe { extension.get_physical_device_cooperative_matrix_properties(physical) };
    let shape = |product: vk::CooperativeMatrixPropertiesKHR| {
        let is_plain = (product.scope, product.a_type, product.c_type)
            == (vk::ScopeKHR::SUBGROUP, product.b_type, product.result_type);
        let [m, n, k] = [product.m_size, product.n_size, product.k_size].map(|size| size as u16);
        is_plain.then_some(CoopShape {
            m,
            n,
            k,
            input: scalar_of(product.a_type)?,
            accumulator: scalar_of(product.c_type)?,
        })
    };
    Ok(products.checked("list its matrix shapes")?.into_iter().filter_map(shape).collect())
}

pub fn scalar_of(component: vk::ComponentTypeKHR) -> Option<Scalar> {
    match component {
        vk::ComponentTypeKHR::FLOAT16 => Some(Scalar::F16),
        vk::ComponentTypeKHR::FLOAT32 => Some(Scalar::F32),
        vk::ComponentTypeKHR::SINT8 => Some(Scalar::I8),
        vk::ComponentTypeKHR::UINT8 => Some(Scalar::U8),
        vk::ComponentTypeKHR::SINT32 => Some(Scalar::I32),
        vk::ComponentTypeKHR::UINT32 => Some(Scalar::U32),
        _ => None,
    }
}
