//! Checks keyword arguments against a kernel's signature.

mod arrays;
mod textures;

use std::sync::Arc;

use kiln_devices::data::layout;
use kiln_devices::error;
use kiln_devices::kernel::{
    Argument, Arguments, Block, Parameter, Pointee, PointeeAccess, Signature, Target,
};
use kiln_ir::reflect::DataType;
use kiln_ir::{Scalar, Space};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use smallvec::SmallVec;

use self::arrays::{as_array, has_bytes_of};
use crate::failure::{Failure, Result};
use crate::helpers::helper;
use crate::pack::{Packer, describe};
use crate::view::Array;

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

fn lost(name: &str, value: &Bound<PyAny>) -> Failure {
    Failure::misfit(name, format!("the kernel writes it, so expected an array, found {}", describe(value)))
}
