//! `VK_NV_cooperative_matrix2`, and `VK_KHR_shader_bfloat16` for its elements. ash knows neither.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use ash::vk;
use kgen_spirv::{CoopGranularity, CoopShape};
use kiln_ir::Scalar;

use super::Checked;
use super::context::Instance;
use super::features::scalar_of;
use crate::error::Result;

pub const NAME: &CStr = c"VK_NV_cooperative_matrix2";
pub const BFLOAT16_NAME: &CStr = c"VK_KHR_shader_bfloat16";
const BFLOAT16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);

/// A Vulkan structure of the type `TYPE`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Structure<const TYPE: i32, Fields> {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    pub fields: Fields,
}

impl<const TYPE: i32, Fields: Default> Default for Structure<TYPE, Fields> {
    fn default() -> Self {
        Structure { s_type: vk::StructureType::from_raw(TYPE), p_next: null_mut(), fields: Fields::default() }
    }
}

pub type MatrixFeatures = Structure<1_000_593_000, MatrixFlags>;
pub type Bfloat16Features = Structure<1_000_141_000, Bfloat16Flags>;
type Product = Structure<1_000_593_001, ProductFields>;
type Limits = Structure<1_000_593_002, LimitFields>;

// SAFETY: Vulkan's registry lists these among the structures that extend the others.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for MatrixFeatures {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Bfloat16Features {}
// SAFETY: as above.
unsafe impl vk::ExtendsPhysicalDeviceProperties2 for Limits {}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct MatrixFlags {
    workgroup_scope: vk::Bool32,
    flexible_dimensions: vk::Bool32,
    reductions: vk::Bool32,
    conversions: vk::Bool32,
    per_element_operations: vk::Bool32,
    tensor_addressing: vk::Bool32,
    block_loads: vk::Bool32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Bfloat16Flags {
    pub has_type: vk::Bool32,
    dot_product: vk::Bool32,
    pub matrices: vk::Bool32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct ProductFields {
    /// M, N and K.
    granularity: [u32; 3],
    /// Of A, B, C and the result.
    types: [vk::ComponentTypeKHR; 4],
    saturates: vk::Bool32,
    scope: vk::ScopeKHR,
    invocations: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct LimitFields {
    most_invocations: u32,
    longest: u32,
    reserved_workgroup_bytes: u32,
}

/// What the device offers, as the flags of `kgen-spirv` take it.
#[derive(Default)]
pub struct FlexibleMatrices {
    pub granularities: Vec<CoopGranularity>,
    pub longest: u32,
}

impl MatrixFlags {
    /// Each that Kiln's output may need, by the name of that need.
    fn by_need(&self) -> [(&'static str, vk::Bool32); 6] {
        [
            ("cooperativeMatrixWorkgroupScope", self.workgroup_scope),
            ("cooperativeMatrixFlexibleDimensions", self.flexible_dimensions),
            ("CooperativeMatrixReductionsNV", self.reductions),
            ("CooperativeMatrixConversionsNV", self.conversions),
            ("CooperativeMatrixPerElementOperationsNV", self.per_element_operations),
            ("CooperativeMatrixTensorAddressingNV", self.tensor_addressing),
        ]
    }

    pub fn lacks(&self, need: &str) -> bool {
        let mut all = self.by_need().into_iter().chain([("CooperativeMatrixBlockLoadsNV", self.block_loads)]);
        all.any(|flag| flag == (need, vk::FALSE))
    }
}

impl FlexibleMatrices {
    /// Nothing, unless the device has all the features that the writer uses.
    pub fn of(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        flags: &MatrixFlags,
        bfloat16: &Bfloat16Flags,
    ) -> Result<FlexibleMatrices> {
        if flags.by_need().iter().any(|&(_, flag)| flag == vk::FALSE) {
            return Ok(FlexibleMatrices::default());
        }
        let mut limits = Limits::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
        // SAFETY: the device has the extension.
        unsafe { instance.api.get_physical_device_properties2(physical, &mut all) };
        let scalar = |component| match component {
            BFLOAT16 => (bfloat16.matrices == vk::TRUE).then_some(Scalar::BF16),
            _ => scalar_of(component),
        };
        let granularity = |product: Product| {
            let ProductFields { granularity, types: [a, b, c, result], saturates, scope, invocations } =
                product.fields;
            let [m, n, k] = granularity.map(|size| size as u16);
            let least = CoopShape { m, n, k, input: scalar(a)?, accumulator: scalar(c)? };
            let invocations = (scope == vk::ScopeKHR::WORKGROUP).then_some(invocations);
            ((a, c, saturates) == (b, result, vk::FALSE)).then_some(CoopGranularity { least, invocations })
        };
        let granularities = products(instance, physical)?.into_iter().filter_map(granularity).collect();
        Ok(FlexibleMatrices { granularities, longest: limits.fields.longest })
    }
}

fn products(instance: &Instance, physical: vk::PhysicalDevice) -> Result<Vec<Product>> {
    type List = unsafe extern "system" fn(vk::PhysicalDevice, *mut u32, *mut Product) -> vk::Result;
    let name = c"vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV";
    // SAFETY: the function has this signature, and gets room for as many products as it is told.
    unsafe {
        let Some(list) = instance.entry.get_instance_proc_addr(instance.api.handle(), name.as_ptr()) else {
            return Ok(Vec::new());
        };
        let (list, mut count) = (std::mem::transmute::<unsafe extern "system" fn(), List>(list), 0);
        list(physical, &mut count, null_mut()).result().checked("count its flexible matrices")?;
        let mut products = vec![Product::default(); count as usize];
        list(physical, &mut count, products.as_mut_ptr()).result().checked("list its flexible matrices")?;
        products.truncate(count as usize);
        Ok(products)
    }
}
