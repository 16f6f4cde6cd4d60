//! DLPack's structs, as `dlpack.h` of version 1 lays them out, and the two ways in which a tensor arrives.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{NonNull, null_mut};

use kiln_devices::Buffer;
use kiln_ir::{Scalar, ScalarKind};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use smallvec::SmallVec;

const MAJOR_VERSION: u32 = 1;
const READ_ONLY: u64 = 1;
const CAPSULE: &CStr = c"dltensor";
const VERSIONED_CAPSULE: &CStr = c"dltensor_versioned";

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

#[repr(C)]
struct RawTensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    /// In elements; null for row-major order.
    strides: *mut i64,
    byte_offset: u64,
}

#[repr(C)]
struct ManagedTensor {
    tensor: RawTensor,
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut ManagedTensor)>,
}

#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: *const c_void,
    flags: u64,
    tensor: RawTensor,
}

/// `DLPackExchangeAPI`, by which a tensor is described without a capsule, and with no synchronisation.
#[repr(C)]
struct RawExchange {
    version: [u32; 2],
    older: *const RawExchange,
    unused: [*const c_void; 3],
    describe: Option<unsafe extern "C" fn(*mut pyo3::ffi::PyObject, *mut RawTensor) -> c_int>,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

pub type Extents<T> = SmallVec<[T; 4]>;

/// What a producer says of one of its tensors.
pub struct Tensor {
    pub address: u64,
    pub place: Place,
    /// Or the name of a type that no shader has.
    pub scalar: Result<Scalar, String>,
    pub item_bytes: u64,
    pub shape: Extents<u64>,
    /// In bytes. `None` for row-major order.
    pub strides: Option<Extents<i64>>,
    pub is_writable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host,
    Cuda(u32),
    /// DLPack's number for the kind of device.
    Other(i32),
}

impl Tensor {
    /// It is good while `capsule` lives, which keeps the tensor.
    pub fn of_capsule(capsule: &Bound<PyCapsule>) -> PyResult<Tensor> {
        if !capsule.is_valid_checked(Some(VERSIONED_CAPSULE)) {
            let managed = capsule.pointer_checked(Some(CAPSULE))?.cast::<ManagedTensor>();
            // SAFETY: the capsule's name promises this type.
            return Ok(unsafe { Tensor::new(&managed.as_ref().tensor) });
        }
        let versioned = capsule.pointer_checked(Some(VERSIONED_CAPSULE))?.cast::<VersionedTensor>();
        // SAFETY: likewise, since the caller asks for no later major version.
        unsafe {
            let versioned = versioned.as_ref();
            Ok(Tensor { is_writable: versioned.flags & READ_ONLY == 0, ..Tensor::new(&versioned.tensor) })
        }
    }

    /// # Safety
    /// A producer must have filled `raw`, and its tensor must be alive.
    unsafe fn new(raw: &RawTensor) -> Tensor {
        let axes = |pointer: *mut i64| match NonNull::new(pointer) {
            // SAFETY: each list has an entry for each axis.
            Some(list) => unsafe { std::slice::from_raw_parts(list.as_ptr(), raw.ndim as usize) },
            None => &[],
        };
        let item_bytes = (u64::from(raw.bits) * u64::from(raw.lanes)).div_ceil(8);
        let known = Scalar::ALL.into_iter().find(|&scalar| data_type(scalar) == Some((raw.code, raw.bits)));
        Tensor {
            address: raw.data.expose_provenance() as u64 + raw.byte_offset,
            place: match raw.device_type {
                CPU | CUDA_HOST => Place::Host,
                CUDA | CUDA_MANAGED => Place::Cuda(raw.device_id as u32),
                other => Place::Other(other),
            },
            scalar: known.filter(|_| raw.lanes == 1).ok_or_else(|| match raw.code {
                5 => format!("complex{}", raw.bits),
                6 => "bool".into(),
                code => format!("DLPack's type {code}, of {} bits", raw.bits),
            }),
            item_bytes,
            shape: axes(raw.shape).iter().map(|&extent| extent as u64).collect(),
            strides: (!raw.strides.is_null())
                .then(|| axes(raw.strides).iter().map(|it| it * item_bytes as i64).collect()),
            is_writable: true,
        }
    }
}

/// The code and the bits.
fn data_type(scalar: Scalar) -> Option<(u8, u8)> {
    let code = match (scalar, scalar.kind()) {
        (Scalar::BF16, _) => 4,
        (Scalar::F8E4M3, _) => 10,
        (Scalar::F8E5M2, _) => 12,
        (_, ScalarKind::Signed) => 0,
        (_, ScalarKind::Unsigned) => 1,
        (_, ScalarKind::Float(_)) => 2,
        (_, ScalarKind::Bool | ScalarKind::Address) => return None,
    };
    Some((code, scalar.bits() as u8))
}

/// The exchange API of one type of tensor, which lives as long as the process.
#[derive(Clone, Copy)]
pub struct Exchange(&'static RawExchange);

// SAFETY: it is a table of functions, which never changes.
unsafe impl Send for Exchange {}
// SAFETY: as for `Send`.
unsafe impl Sync for Exchange {}

impl Exchange {
    /// `None` if `capsule` has none of our version that can describe a tensor.
    pub fn new(capsule: &Bound<PyCapsule>) -> Option<Exchange> {
        let mut api = capsule
            .pointer_checked(Some(c"dlpack_exchange_api"))
            .ok()?
            .cast::<RawExchange>()
            .as_ptr()
            .cast_const();
        // SAFETY: the capsule's name promises a list of tables, and those of every version start alike.
        unsafe {
            while !api.is_null() && (*api).version[0] != MAJOR_VERSION {
                api = (*api).older;
            }
            api.as_ref().filter(|api| api.describe.is_some()).map(Exchange)
        }
    }

    /// # Safety
    /// `object` must have the type that gave this API.
    pub unsafe fn describe(self, object: &Bound<PyAny>) -> PyResult<Tensor> {
        // SAFETY: the call writes only to `raw`, and the thread is attached to the interpreter.
        unsafe {
            let mut raw = std::mem::zeroed::<RawTensor>();
            check(object.py(), self.0.describe.expect("`new` has seen it")(object.as_ptr(), &mut raw))?;
            Ok(Tensor::new(&raw))
        }
    }

    /// The stream of this CUDA device on which the producer is working.
    pub fn current_stream(self, py: Python, ordinal: u32) -> PyResult<usize> {
        let mut stream = null_mut();
        // SAFETY: the call writes only to `stream`, and the thread is attached to the interpreter.
        check(py, unsafe { (self.0.current_stream)(CUDA, ordinal as i32, &mut stream) })?;
        Ok(stream.expose_provenance())
    }
}

fn check(py: Python, status: c_int) -> PyResult<()> {
    if status == 0 { Ok(()) } else { Err(PyErr::fetch(py)) }
}

/// A tensor that keeps its buffer alive.
#[repr(C)]
struct Exported {
    managed: ManagedTensor,
    shape: Vec<i64>,
    _buffer: Buffer,
}

/// A capsule for `from_dlpack`, of a buffer on the CUDA device of this `ordinal`.
pub fn export<'py>(
    py: Python<'py>,
    buffer: &Buffer,
    ordinal: u32,
    scalar: Scalar,
    shape: &[u64],
) -> PyResult<Bound<'py, PyCapsule>> {
    unsafe extern "C" fn delete(managed: *mut ManagedTensor) {
        // SAFETY: it is the start of the box below, and its consumer calls this once.
        drop(unsafe { Box::from_raw(managed.cast::<Exported>()) });
    }
    unsafe extern "C" fn destroy(capsule: *mut pyo3::ffi::PyObject) {
        // SAFETY: a consumer that has taken the tensor has renamed the capsule.
        unsafe {
            if pyo3::ffi::PyCapsule_IsValid(capsule, CAPSULE.as_ptr()) != 0 {
                delete(pyo3::ffi::PyCapsule_GetPointer(capsule, CAPSULE.as_ptr()).cast());
            }
        }
    }
    let (code, bits) = data_type(scalar).expect("an array's scalar");
    let mut shape: Vec<i64> = shape.iter().map(|&extent| extent as i64).collect();
    let tensor = RawTensor {
        data: std::ptr::without_provenance_mut(buffer.cuda_address().expect("a buffer of CUDA") as usize),
        device_type: CUDA,
        device_id: ordinal as i32,
        ndim: shape.len() as i32,
        code,
        bits,
        lanes: 1,
        shape: shape.as_mut_ptr(),
        strides: null_mut(),
        byte_offset: 0,
    };
    let managed = ManagedTensor { tensor, manager: null_mut(), deleter: Some(delete) };
    let exported = Box::leak(Box::new(Exported { managed, shape, _buffer: buffer.clone() }));
    // SAFETY: the pointer is good until `delete`.
    unsafe {
        PyCapsule::new_with_pointer_and_destructor(py, NonNull::from(exported).cast(), CAPSULE, Some(destroy))
    }
}
