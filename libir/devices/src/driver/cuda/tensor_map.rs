//! Tensor maps, by which the copy engine reads a matrix.

use std::ptr::without_provenance_mut;

use cudarc::driver::sys::{
    self as cu, CUtensorMapDataType::*, CUtensorMapFloatOOBfill::*, CUtensorMapInterleave::*,
    CUtensorMapL2promotion::*, CUtensorMapSwizzle::*,
};
use kiln_ir::reflect::TensorMap;

use super::cuda;
use crate::error::{self, Result};

/// The most along any axis that a kernel reaches through a map.
const MOST: u64 = 1 << 31;

/// The map of the buffer of `bytes` at `address`. Where the engine cannot have one, the kernel reads none, and it is zero.
pub fn encode(map: &TensorMap, address: u64, bytes: u64, push_constants: &[u8]) -> Result<Vec<u8>> {
    let [Some(width), Some(lines), Some(stride)] =
        [&map.width, &map.lines, &map.stride].map(|formula| formula.evaluate(push_constants).map(u64::from))
    else {
        return Err(error::device(
            "the reflection describes a tensor map by push constants that are not there",
        ));
    };
    let step = u64::from(TensorMap::STEP_BYTES);
    let sizes = [width, lines, bytes.saturating_sub(map.offset.into()).div_ceil(step).min(MOST)];
    let strides = [stride * u64::from(map.element_bytes), step];
    if sizes.iter().any(|size| !(1..=MOST).contains(size))
        || stride < width
        || !strides[0].is_multiple_of(step)
    {
        return Ok(vec![0; TensorMap::BYTES as usize]);
    }
    let element = match map.element_bytes {
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT32,
    };
    let swizzle = match map.block[0] * map.element_bytes {
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        _ => CU_TENSOR_MAP_SWIZZLE_128B,
    };
    let (block, steps, mut encoded) =
        ([map.block[0], map.block[1], 1], [1; 3], cu::CUtensorMap { opaque: [0; 16] });
    // SAFETY: each list has the length that a rank of three asks for, and the driver does not follow the address.
    unsafe {
        cuda!(cuTensorMapEncodeTiled(
            &mut encoded,
            element,
            3,
            without_provenance_mut((address + u64::from(map.offset)) as usize),
            sizes.as_ptr(),
            strides.as_ptr(),
            block.as_ptr(),
            steps.as_ptr(),
            CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
        ))?;
    }
    Ok(encoded.opaque.iter().flat_map(|word| word.to_le_bytes()).collect())
}
