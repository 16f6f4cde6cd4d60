//! An array of any library: where its memory is, and what is in it.

#![allow(unsafe_code)]

use std::sync::{Arc, PoisonError, RwLock};

use kiln_devices::kernel::Memory;
use kiln_devices::{Buffer, DeviceKind, error};
use kiln_ir::Scalar;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyTuple, PyType};

use crate::devices::DeviceName;
use crate::dlpack::{self, Exchange, Extents, Place, Tensor};
use crate::failure::Result;
use crate::helpers::helper;

/// The types of PyTorch's tensors that have been met, with their quick way in.
static TORCH_TYPES: RwLock<Vec<(Py<PyType>, Exchange)>> = RwLock::new(Vec::new());

#[derive(Clone, PartialEq)]
pub enum Element {
    Scalar(Scalar),
    /// A structured dtype, which is that of the array's owner.
    Record,
    /// The name of a type that no shader has.
    Other(String),
}

/// Who made an array, as far as that matters to a launch.
#[derive(Clone, Copy, PartialEq)]
pub enum Producer {
    Plain,
    /// It has few operators for unsigned integers, and counts the writes to each tensor.
    Torch,
    /// It does not say on which stream it goes on.
    Foreign,
}

pub struct Array {
    /// Of a strided array, this starts with the first element, and is never read or written.
    pub memory: Memory,
    address: u64,
    pub element: Element,
    item_bytes: u64,
    pub shape: Extents<u64>,
    /// In bytes. `None` if it is contiguous, in row-major order.
    pub strides: Option<Extents<i64>>,
    pub is_writable: bool,
    pub producer: Producer,
    pub queue: Queue,
    /// The user's object.
    pub owner: Py<PyAny>,
    /// What else keeps the memory alive.
    keeper: Keeper,
}

/// Where the work on an array of CUDA is queued.
#[derive(Clone, Copy)]
pub enum Queue {
    Unknown,
    Stream(usize),
    /// On PyTorch's current stream, for which a launch asks only once.
    Current(Exchange),
}

enum Keeper {
    None,
    Capsule { _capsule: Py<PyCapsule> },
    Buffer(Buffer),
}

impl Array {
    /// `None` if `object` is no array.
    pub fn of(object: &Bound<PyAny>) -> Result<Option<Arc<Array>>> {
        let py = object.py();
        if let Ok(view) = object.cast::<View>() {
            return Ok(Some(view.get().0.clone()));
        }
        let ty = object.get_type();
        let types = TORCH_TYPES.read().unwrap_or_else(PoisonError::into_inner);
        let known = types.iter().find(|(known, _)| known.is(&ty)).map(|&(_, exchange)| exchange);
        drop(types);
        if let Some(exchange) = known {
            // SAFETY: the API is that of the object's type.
            let (tensor, queue) = (unsafe { exchange.describe(object)? }, Queue::Current(exchange));
            return Ok(Some(Arc::new(Array::new(tensor, queue, Producer::Torch, object, Keeper::None)?)));
        }
        let capsule = helper!(py, "_arrays", "torch_exchange")?.call1((&ty,))?;
        if let Some(exchange) = capsule.cast().ok().and_then(Exchange::new) {
            TORCH_TYPES.write().unwrap_or_else(PoisonError::into_inner).push((ty.unbind(), exchange));
            return Array::of(object);
        }
        let view = helper!(py, "_arrays", "view_of")?.call1((object,))?;
        Ok(view.cast::<View>().ok().map(|view| view.get().0.clone()))
    }

    fn new(
        tensor: Tensor,
        queue: Queue,
        producer: Producer,
        owner: &Bound<PyAny>,
        keeper: Keeper,
    ) -> Result<Array> {
        let Tensor { address, place, scalar, item_bytes, shape, strides, is_writable } = tensor;
        let bytes = shape.iter().fold(item_bytes, |bytes, &extent| bytes.saturating_mul(extent));
        if address == 0 && bytes > 0 {
            return Err(error::bad_data("the array has no memory").into());
        }
        let strides = strides.filter(|strides| bytes > 0 && !is_row_major(&shape, strides, item_bytes));
        // DLPack has no word for a view whose sign is still to be changed. It is a part of complex numbers, so strided.
        let may_be_negated = producer == Producer::Torch && (strides.is_some() || bytes == item_bytes);
        if may_be_negated && owner.call_method0(intern!(owner.py(), "is_neg"))?.is_truthy()? {
            return Err(error::bad_data("the tensor is a negated view, so it needs `resolve_neg()`").into());
        }
        // SAFETY: a launch holds each of its arrays, which holds what owns the memory. It writes none
        // that is read-only, and copies a strided one first. For a queued kernel, a producer frees in the stream's order.
        let memory = unsafe {
            match place {
                Place::Host => Memory::host(address as usize, bytes),
                Place::Cuda(ordinal) => {
                    let device = DeviceName::of(DeviceKind::Cuda, ordinal).open(owner.py())?;
                    Memory::cuda(device, address, bytes)
                }
                Place::Other(kind) => {
                    let message = format!(
                        "the array is neither on the host nor on CUDA, but on DLPack's device type {kind}"
                    );
                    return Err(error::bad_data(message).into());
                }
            }
        };
        Ok(Array {
            memory,
            address,
            element: scalar.map_or_else(|name| Element::named(&name), Element::Scalar),
            strides,
            item_bytes,
            shape,
            is_writable,
            producer,
            queue,
            owner: owner.clone().unbind(),
            keeper,
        })
    }

    /// The scalar that its `own` counts as, where a kernel takes `wanted`.
    pub fn standing_for(&self, own: Scalar, wanted: Scalar) -> Scalar {
        if self.producer == Producer::Torch && own.is_signed() && own.unsigned() == wanted {
            wanted
        } else {
            own
        }
    }

    /// Whether one element stands for many.
    pub fn is_broadcast(&self) -> bool {
        self.strides.iter().flatten().zip(&self.shape).any(|(&stride, &extent)| stride == 0 && extent > 1)
    }

    /// NumPy's `__array_interface__` for an array on the host, with each element as opaque bytes.
    pub fn interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        assert!(self.memory.device().is_none());
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("data", (self.address, !self.is_writable))?;
        interface.set_item("typestr", format!("|V{}", self.item_bytes))?;
        interface.set_item("shape", PyTuple::new(py, &self.shape)?)?;
        interface.set_item(
            "strides",
            self.strides.as_ref().map(|strides| PyTuple::new(py, strides)).transpose()?,
        )?;
        Ok(interface)
    }

    /// Tells its producer that a kernel has written it.
    pub fn mark_written(&self, py: Python) -> PyResult<()> {
        if self.producer == Producer::Torch {
            helper!(py, "_torch", "mark_written")?.call1((&self.owner,))?;
        }
        Ok(())
    }
}

fn is_row_major(shape: &[u64], strides: &[i64], item_bytes: u64) -> bool {
    let mut expected = item_bytes;
    shape.iter().zip(strides).rev().all(|(&extent, &stride)| {
        let fits = extent == 1 || stride as u64 == expected;
        expected = expected.saturating_mul(extent);
        fits
    })
}

impl Element {
    /// From a scalar's name, `record`, or any other.
    fn named(name: &str) -> Element {
        match Scalar::ALL.into_iter().find(|scalar| scalar.name() == name && *scalar != Scalar::Bool) {
            Some(scalar) => Element::Scalar(scalar),
            None if name == "record" => Element::Record,
            None => Element::Other(name.into()),
        }
    }
}

/// An [`Array`] as Python holds it. `kiln.Buffer` is one.
#[pyclass(frozen, subclass, module = "kiln._native")]
pub struct View(pub Arc<Array>);

#[pymethods]
impl View {
    #[new]
    fn copy(other: &View) -> View {
        View(other.0.clone())
    }

    /// Of a NumPy array, whose elements have this name.
    #[staticmethod]
    fn _of_ndarray(array: &Bound<PyAny>, element: String) -> Result<View> {
        let interface = array.getattr("__array_interface__")?;
        let (address, is_read_only): (u64, bool) = interface.get_item("data")?.extract()?;
        let tensor = Tensor {
            address,
            place: Place::Host,
            scalar: Err(element),
            item_bytes: array.getattr("itemsize")?.extract()?,
            shape: array.getattr("shape")?.extract::<Vec<u64>>()?.into(),
            strides: Some(array.getattr("strides")?.extract::<Vec<i64>>()?.into()),
            is_writable: !is_read_only,
        };
        Ok(View(Arc::new(Array::new(tensor, Queue::Unknown, Producer::Plain, array, Keeper::None)?)))
    }

    /// Of what `owner` has exported. Without a `stream` of its own, it has made its work visible to the default one.
    #[staticmethod]
    fn _of_dlpack(
        owner: &Bound<PyAny>,
        capsule: Bound<PyCapsule>,
        stream: Option<usize>,
        library: &str,
    ) -> Result<View> {
        let producer = match stream {
            _ if library == "torch" => Producer::Torch,
            Some(_) => Producer::Plain,
            None => Producer::Foreign,
        };
        let mut tensor = Tensor::of_capsule(&capsule)?;
        // Its arrays are constants that may share their memory, though not every version of it says so.
        tensor.is_writable &= !matches!(library, "jax" | "jaxlib");
        let keeper = Keeper::Capsule { _capsule: capsule.unbind() };
        Ok(View(Arc::new(Array::new(tensor, Queue::Stream(stream.unwrap_or(0)), producer, owner, keeper)?)))
    }

    /// Of a new buffer of zeros. `like` is a NumPy array of its dtype.
    #[staticmethod]
    fn _allocate(like: &Bound<PyAny>, element: &str, shape: Vec<u64>, device: &str) -> Result<View> {
        let (py, name, item_bytes) =
            (like.py(), DeviceName::parse(device)?, like.getattr("itemsize")?.extract()?);
        let bytes = shape.iter().fold(item_bytes, |bytes: u64, &extent| bytes.saturating_mul(extent));
        let device = name.open(py)?;
        let buffer = py.detach(|| Buffer::new(&device, bytes, &[]))?;
        Ok(View(Arc::new(Array {
            // SAFETY: the array keeps the buffer, which waits for the device before it is freed.
            memory: unsafe { Memory::of(&buffer) },
            address: buffer.cuda_address().unwrap_or(0),
            element: Element::named(element),
            item_bytes,
            shape: shape.into(),
            strides: None,
            is_writable: true,
            producer: Producer::Plain,
            queue: Queue::Unknown,
            owner: like.clone().unbind(),
            keeper: Keeper::Buffer(buffer),
        })))
    }

    /// Copies the bytes of a contiguous view of the same size into this one.
    fn _copy_from(&self, py: Python, source: &View) -> Result<()> {
        let (to, from) = (&self.0, &source.0);
        assert!(
            to.is_writable
                && to.strides.is_none()
                && from.strides.is_none()
                && to.memory.bytes == from.memory.bytes
        );
        Ok(py.detach(|| to.memory.write(&from.memory.read()?))?)
    }

    fn _export<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyCapsule>>> {
        let (Keeper::Buffer(buffer), &Element::Scalar(scalar)) = (&self.0.keeper, &self.0.element) else {
            return Ok(None);
        };
        buffer
            .device()
            .cuda_ordinal()
            .map(|ordinal| dlpack::export(py, buffer, ordinal, scalar, &self.0.shape))
            .transpose()
    }

    #[getter]
    fn _shape(&self) -> Vec<u64> {
        self.0.shape.to_vec()
    }

    #[getter]
    fn _owner(&self) -> &Py<PyAny> {
        &self.0.owner
    }

    #[getter]
    fn _interface<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.interface(py)
    }
}
