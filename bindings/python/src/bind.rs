//! Checks keyword arguments against a kernel's signature.

use std::sync::Arc;

use kiln_devices::data::{NdArray, Number, layout, texture};
use kiln_devices::kernel::{
    Argument, Arguments, Block, Fit, Parameter, Pointee, PointeeAccess, Signature, Target, TextureArgument,
    fit, holds, only_scalar,
};
use kiln_devices::{Data, error, parse_sampler};
use kiln_ir::reflect::DataType;
use kiln_ir::{Scalar, Space};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};
use serde_json::json;
use smallvec::SmallVec;

use crate::failure::{Failure, Result, bad_value};
use crate::helpers::helper;
use crate::pack::{Packer, describe};
use crate::view::{Array, Element, View};

/// An array that a launch uses.
pub struct Used<'a> {
    pub name: &'a str,
    pub array: Arc<Array>,
    pub is_written: bool,
    /// A copy on the host that stands in for it, as a `_layout.Staged`.
    staged: Option<Py<PyAny>>,
}

pub struct Binder<'a> {
    signature: &'a Signature,
    pub arguments: Arguments,
    pub arrays: SmallVec<[Used<'a>; 8]>,
    /// The members that have been given by themselves, each with its resource.
    members: SmallVec<[(usize, usize); 8]>,
}

impl<'a> Binder<'a> {
    pub fn new(signature: &'a Signature) -> Binder<'a> {
        let buffers = signature.resources.iter().map(|_| None).collect();
        Binder {
            signature,
            arguments: Arguments { buffers, ..Arguments::default() },
            arrays: SmallVec::new(),
            members: SmallVec::new(),
        }
    }

    pub fn bind(&mut self, parameter: &'a Parameter, value: &Bound<PyAny>) -> Result<()> {
        let name = parameter.name.as_str();
        match &parameter.target {
            &Target::Buffer(resource) => self.bind_buffer(name, resource, value),
            &Target::Member { resource, member } => self.bind_member(name, resource, member, value),
            Target::Buffers(resources) => {
                let values = elements(name, value, Some(resources.len()))?;
                resources.iter().zip(&values).try_for_each(|(&resource, value)| {
                    self.bind_buffer(&self.signature.resources[resource].resource.name, resource, value)
                })
            }
            Target::Handle(path) => self.bind_handle(parameter, path.clone(), &parameter.ty, value),
            Target::Pipe => {
                let mut bytes = Vec::new();
                match as_array(name, value)? {
                    Some(array) => bytes = self.conform(name, array, &parameter.ty, false)?.memory.read()?,
                    None => Packer { bytes: &mut bytes, pointees: Vec::new() }
                        .pack(value, &parameter.ty, 0)
                        .map_err(|it| it.of(name))?,
                }
                self.arguments.pipes.push((name.into(), bytes));
                Ok(())
            }
            Target::Unused => Ok(()),
        }
    }

    fn bind_buffer(&mut self, name: &'a str, resource: usize, value: &Bound<PyAny>) -> Result<()> {
        let usage = &self.signature.resources[resource];
        let (ty, space) = (&usage.resource.ty, usage.resource.space);
        self.refuse_second(name, resource, true)?;
        if let (Ok(fields), DataType::Struct { members, .. }, true) =
            (value.cast::<PyDict>(), ty, space.is_storage())
        {
            for (key, value) in fields {
                let member = members.iter().position(|member| key.eq(member.name.as_str()).unwrap_or(false));
                let lacking =
                    || Failure::misfit(name, format!("{} has no member `{key}`", layout::display(ty)));
                let member = member.ok_or_else(lacking)?;
                self.bind_member(&members[member].name, resource, member, &value)?;
            }
            return Ok(());
        }
        match as_array(name, value)? {
            // Values go with the launch, whatever holds them.
            Some(array)
                if space.is_storage() || space == Space::Uniform && array.memory.device().is_some() =>
            {
                let array = self.conform(name, array, ty, usage.is_written)?;
                self.arguments.buffers[resource] = Some(Argument::Memory(array.memory.clone()));
                Ok(())
            }
            Some(array) if array.memory.device().is_none() && has_bytes_of(&array, ty) => {
                let bytes = self.conform(name, array, ty, false)?.memory.read()?;
                self.block(resource).bytes.splice(..bytes.len().min(ty.size() as usize), bytes);
                Ok(())
            }
            Some(array) if array.memory.device().is_none() => {
                self.pack(name, resource, (ty, 0), array.owner.bind(value.py()))
            }
            None if usage.is_written => Err(lost(name, value)),
            _ => self.pack(name, resource, (ty, 0), value),
        }
    }

    fn bind_member(
        &mut self,
        name: &'a str,
        resource: usize,
        member: usize,
        value: &Bound<PyAny>,
    ) -> Result<()> {
        let usage = &self.signature.resources[resource];
        let DataType::Struct { members, .. } = &usage.resource.ty else { unreachable!("a block") };
        let (ty, offset) = (&members[member].ty, members[member].offset as usize);
        let is_first = !self.members.iter().any(|&(other, _)| other == resource);
        self.refuse_second(name, resource, is_first)?;
        if self.members.contains(&(resource, member)) {
            return Err(Failure::misfit(name, "it has a value already"));
        }
        self.members.push((resource, member));
        let takes_array =
            usage.resource.space.is_storage() && *ty != DataType::Scalar { scalar: Scalar::Address };
        match if takes_array { as_array(name, value)? } else { None } {
            Some(array) => {
                let array = self.conform(name, array, ty, usage.is_written)?;
                let block = self.block(resource);
                block.bytes.resize(block.bytes.len().max(offset + array.memory.bytes as usize), 0);
                block.parts.push((offset, array.memory.clone()));
                Ok(())
            }
            None if usage.is_written && matches!(ty, DataType::Array { .. }) => Err(lost(name, value)),
            None => self.pack(name, resource, (ty, offset), value),
        }
    }

    /// Fails if another view of the binding has a value or, if it `must_be_new`, the resource itself.
    fn refuse_second(&self, name: &str, resource: usize, must_be_new: bool) -> Result<()> {
        let is_taken =
            |&&view: &&usize| self.arguments.buffers[view].is_some() && (must_be_new || view != resource);
        match self.signature.resources[resource].views.iter().find(is_taken) {
            None => Ok(()),
            Some(&view) if view == resource => {
                Err(Failure::misfit(name, "it has a value already, under another name"))
            }
            Some(&view) => {
                let other = &self.signature.resources[view].resource.name;
                Err(Failure::misfit(
                    name,
                    format!("it is one buffer with `{other}`, so give only one of them"),
                ))
            }
        }
    }

    fn block(&mut self, resource: usize) -> &mut Block {
        let size = layout::size_with(&self.signature.resources[resource].resource.ty, 0) as usize;
        let zeros = || Argument::Block(Block { bytes: vec![0; size], ..Block::default() });
        let Argument::Block(block) = self.arguments.buffers[resource].get_or_insert_with(zeros) else {
            unreachable!("a second value is refused")
        };
        block
    }

    fn pack(
        &mut self,
        name: &'a str,
        resource: usize,
        (ty, offset): (&DataType, usize),
        value: &Bound<PyAny>,
    ) -> Result<()> {
        let mut packer = Packer { bytes: &mut self.block(resource).bytes, pointees: Vec::new() };
        packer.pack(value, ty, offset).map_err(|misfit| misfit.of(name))?;
        for (index, (offset, array)) in packer.pointees.into_iter().enumerate() {
            if array.strides.is_some() {
                return Err(Failure::misfit(name, "an address cannot lead to a strided array"));
            }
            let access = match self.signature.writes_by_address {
                false => PointeeAccess::Read,
                true if array.is_writable => PointeeAccess::Write,
                true => PointeeAccess::Guarded,
            };
            let pointee = Pointee {
                name: if index == 0 { name.into() } else { format!("{name}, address {index}") },
                offset,
                memory: array.memory.clone(),
                scalar: self.pointee_scalar(&array).map_err(|problem| Failure::misfit(name, problem))?,
                access,
            };
            self.arrays.push(Used { name, array, is_written: access == PointeeAccess::Write, staged: None });
            self.block(resource).pointees.push(pointee);
        }
        Ok(())
    }

    /// An address has no type, so any scalar will do that the kernel reaches through one. So will bytes and records.
    fn pointee_scalar(&self, array: &Array) -> Result<Scalar, String> {
        let wanted = &self.signature.addressed_scalars;
        match array.element {
            Element::Record | Element::Scalar(Scalar::U8) => Ok(Scalar::U8),
            Element::Scalar(found)
                if wanted.is_empty() || wanted.iter().any(|&it| holds(array.standing_for(found, it), it)) =>
            {
                Ok(found)
            }
            ref other => {
                let wanted = error::list(wanted.iter().map(|scalar| scalar.name()));
                Err(format!(
                    "the kernel's addresses lead to {wanted}, and this is an array of {}",
                    element_name(other)
                ))
            }
        }
    }

    fn bind_handle(
        &mut self,
        parameter: &'a Parameter,
        path: String,
        ty: &DataType,
        value: &Bound<PyAny>,
    ) -> Result<()> {
        if let DataType::Array { element, length, .. } = ty {
            for (index, value) in
                elements(&path, value, length.map(|length| length as usize))?.iter().enumerate()
            {
                self.bind_handle(parameter, format!("{path}[{index}]"), element, value)?;
            }
            return Ok(());
        }
        let parts = helper!(value.py(), "_textures", "parts")?.call1((value,))?;
        let (texels, settings, sampler): (Bound<PyAny>, String, Option<String>) = parts.extract()?;
        let misfit = |problem: String| Failure::misfit(&path, problem);
        let kind = layout::texture_of(ty);
        if let Some(words) = &sampler {
            if matches!(ty, DataType::Texture { .. }) {
                return Err(misfit(
                    "this texture has no sampler of its own, so give the `Sampler` by its name".into(),
                ));
            }
            self.arguments.samplers.push((path.clone(), parse_sampler(words).map_err(misfit)?));
        }
        let Some(kind) = kind else {
            let is_sampler = sampler.is_some() && texels.is_none();
            return if is_sampler {
                Ok(())
            } else {
                Err(misfit(format!("expected a `Sampler`, found {}", describe(value))))
            };
        };

        let expected = || misfit(format!("expected an array or a `Texture`, found {}", describe(value)));
        let array = as_array(&path, &texels)?.ok_or_else(expected)?;
        let number = match &array.element {
            &Element::Scalar(scalar)
                if !scalar.is_float() || scalar.float_format().is_some_and(|it| it.has_arithmetic) =>
            {
                Number::of(scalar)
            }
            other => return Err(misfit(format!("a texture cannot be made of {}", element_name(other)))),
        };
        if parameter.is_written && !texture::holds_texels(number, kind.scalar()) {
            return Err(misfit(format!(
                "the kernel writes texels of {}, which {number} cannot take",
                kind.scalar().name()
            )));
        }
        let array = self.stage(&parameter.name, array, None, parameter.is_written)?;
        self.arguments.textures.push(TextureArgument {
            texels: Data::Array(NdArray::new(array.shape.to_vec(), number, array.memory.read()?)),
            settings: if settings.is_empty() {
                Default::default()
            } else {
                settings.parse().map_err(misfit)?
            },
            written_to: parameter.is_written.then(|| array.memory.clone()),
            name: path,
        });
        Ok(())
    }

    /// `array`, or a copy of it, with exactly the layout of a `ty`.
    fn conform(
        &mut self,
        name: &'a str,
        array: Arc<Array>,
        ty: &DataType,
        is_written: bool,
    ) -> Result<Arc<Array>> {
        let fit = match &array.element {
            &Element::Scalar(found) => {
                let scalar = only_scalar(ty).map_or(found, |wanted| array.standing_for(found, wanted));
                fit(ty, scalar, &array.shape).map_err(|problem| Failure::misfit(name, problem))?
            }
            Element::Record => Fit::Unpadded,
            other => {
                let (ty, found) = (layout::display(layout::unwrapped(ty)), element_name(other));
                return Err(Failure::misfit(name, format!("expected {ty}, found an array of {found}")));
            }
        };
        let array = self.stage(name, array, (fit == Fit::Unpadded).then_some(ty), is_written)?;
        let size = array.memory.bytes;
        layout::length_of_bytes(ty, size).map_err(|problem| Failure::misfit(name, problem))?;
        if array.memory.device().is_some() && size < layout::size_with(ty, 0) {
            return Err(Failure::misfit(
                name,
                format!("expected {} bytes for {}, found {size}", ty.size(), layout::display(ty)),
            ));
        }
        Ok(array)
    }

    /// Counts `array` as used. Gives a contiguous copy of it if it is strided, or does not have the `layout`.
    fn stage(
        &mut self,
        name: &'a str,
        array: Arc<Array>,
        layout: Option<&DataType>,
        is_written: bool,
    ) -> Result<Arc<Array>> {
        if is_written && (!array.is_writable || array.is_broadcast()) {
            let what = if array.is_writable { "a broadcast" } else { "read-only" };
            let error = bad_value(name, format!("the kernel writes it, and the array is {what}"));
            return Err(error.help("give a copy, or a buffer from `kiln.zeros`, which DLPack shares").into());
        }
        if array.strides.is_some() && array.memory.device().is_some() {
            let error = bad_value(name, "the tensor is strided, and a kernel reads its memory in order");
            return Err(error.help("make it contiguous first").into());
        }
        let (mut bound, mut staged) = (array.clone(), None);
        if array.strides.is_some() || layout.is_some() {
            Python::attach(|py| -> Result<()> {
                let layout = layout.map(|ty| json!(ty).to_string());
                let arguments = (
                    name,
                    View(array.clone()),
                    layout,
                    array.element == Element::Record,
                    array.memory.device().is_none(),
                );
                let copy = helper!(py, "_layout", "stage")?.call1(arguments)?;
                if !copy.is_none() {
                    bound = copy.getattr("view")?.cast::<View>().map_err(PyErr::from)?.get().0.clone();
                    staged = Some(copy.unbind());
                }
                Ok(())
            })?;
        }
        self.arrays.push(Used { name, array, is_written, staged });
        Ok(bound)
    }

    /// Fails unless all that the kernel uses has a value, and no copy hides an overlap.
    pub fn finish(&self, py: Python, kernel: &str) -> Result<()> {
        let mut lacking =
            self.signature.parameters.iter().filter_map(|parameter| self.lacking_part(parameter)).peekable();
        if lacking.peek().is_some() {
            return Err(
                error::unbound(format!("`{kernel}` needs a value for {}", error::list(lacking))).into()
            );
        }
        if self.arrays.iter().any(|used| used.staged.is_some()) {
            let on_host = self.arrays.iter().filter(|used| used.array.memory.device().is_none());
            let describe = |used: &Used| {
                Ok((used.name.to_owned(), used.array.interface(py)?, used.is_written, used.staged.is_some()))
            };
            let described = on_host.map(describe).collect::<PyResult<Vec<_>>>()?;
            helper!(py, "_layout", "refuse_overlaps")?.call1((described,))?;
        }
        Ok(())
    }

    fn lacking_part(&self, parameter: &Parameter) -> Option<String> {
        let is_given = |resource: usize| {
            self.signature.resources[resource]
                .views
                .iter()
                .any(|&view| self.arguments.buffers[view].is_some())
        };
        let is_in_parts = |resource: usize| self.members.iter().any(|&(other, _)| other == resource);
        let has_value = match &parameter.target {
            &Target::Buffer(resource) if is_in_parts(resource) => {
                let DataType::Struct { members, .. } = &parameter.ty else { unreachable!("a block") };
                let lacking =
                    (0..members.len()).find(|&member| !self.members.contains(&(resource, member)))?;
                let declared = &self.signature.resources[resource].resource;
                let is_named_apart = self.signature.named(&members[lacking].name).any(|it| it.is_canonical);
                return (parameter.name == declared.name && !is_named_apart)
                    .then(|| format!("{}.{}", parameter.name, members[lacking].name));
            }
            _ if !parameter.is_canonical => true,
            &Target::Member { resource, member } if is_in_parts(resource) => {
                self.members.contains(&(resource, member))
            }
            &Target::Buffer(resource) | &Target::Member { resource, .. } => is_given(resource),
            Target::Buffers(resources) => is_given(resources[0]),
            Target::Handle(path) => {
                let is_own = |name: &str| {
                    name.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
                };
                layout::texture_of(&parameter.ty).is_none()
                    || self.arguments.textures.iter().any(|it| is_own(&it.name))
            }
            Target::Pipe | Target::Unused => true,
        };
        (!has_value).then(|| parameter.name.clone())
    }

    /// Brings what a launch has written to the user's arrays, and tells their producers.
    pub fn write_back(&self, py: Python) -> PyResult<()> {
        for used in self.arrays.iter().filter(|used| used.is_written) {
            if let Some(staged) = &used.staged {
                staged.call_method0(py, "write_back")?;
            }
            used.array.mark_written(py)?;
        }
        Ok(())
    }
}

/// Whether `array` is taken for its bytes, and not number by number.
fn has_bytes_of(array: &Array, ty: &DataType) -> bool {
    array.element == Element::Record
        || matches!(array.element, Element::Scalar(scalar) if fit(ty, scalar, &array.shape) == Ok(Fit::Exact))
}

fn as_array(name: &str, value: &Bound<PyAny>) -> Result<Option<Arc<Array>>> {
    let is_plain = value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyDict>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PyList>()
        || value.is_exact_instance_of::<PyFloat>();
    if is_plain {
        return Ok(None);
    }
    Array::of(value).map_err(|failure| match failure {
        Failure::Kiln(error) if error.diagnostics()[0].code != error::bad_data("").code.as_str() => {
            error.into()
        }
        Failure::Kiln(error) => Failure::misfit(name, &error.diagnostics()[0].message),
        Failure::Python(cause) => {
            let error = PyErr::from(Failure::misfit(name, "the array cannot be shared through DLPack"));
            error.set_cause(value.py(), Some(cause));
            error.into()
        }
    })
}

/// The values for an array of buffers, textures or samplers.
fn elements<'py>(
    name: &str,
    value: &Bound<'py, PyAny>,
    count: Option<usize>,
) -> Result<Vec<Bound<'py, PyAny>>> {
    let is_sequence = value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>();
    let values: Vec<_> = if is_sequence { value.extract()? } else { Vec::new() };
    if values.is_empty() || count.is_some_and(|count| count != values.len()) {
        let count = count.map_or("some".into(), |count| count.to_string());
        return Err(Failure::misfit(name, format!("expected a list of {count} values")));
    }
    Ok(values)
}

fn element_name(element: &Element) -> &str {
    match element {
        Element::Scalar(scalar) => scalar.name(),
        Element::Record => "records",
        Element::Other(name) => name,
    }
}

fn lost(name: &str, value: &Bound<PyAny>) -> Failure {
    Failure::misfit(name, format!("the kernel writes it, so expected an array, found {}", describe(value)))
}
