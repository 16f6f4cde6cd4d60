//! Lays Python's numbers, sequences and mappings out as a type says.

use std::sync::Arc;

use kiln_devices::data::layout::{self, Run};
use kiln_devices::error;
use kiln_ir::Scalar;
use kiln_ir::reflect::{DataType, Member};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyTuple};

use crate::failure::Failure;
use crate::helpers::helper;
use crate::view::Array;

/// Why a value does not fit, and the members and indices that lead to it.
pub struct Misfit {
    path: String,
    cause: Cause,
}

enum Cause {
    Problem(String),
    Failure(Failure),
}

impl Misfit {
    pub fn of(self, name: &str) -> Failure {
        match self.cause {
            Cause::Problem(problem) => Failure::misfit(&format!("{name}{}", self.path), problem),
            Cause::Failure(failure) => failure,
        }
    }

    fn within(mut self, step: std::fmt::Arguments) -> Misfit {
        self.path.insert_str(0, &step.to_string());
        self
    }
}

impl From<String> for Misfit {
    fn from(problem: String) -> Misfit {
        Misfit { path: String::new(), cause: Cause::Problem(problem) }
    }
}

impl From<PyErr> for Misfit {
    fn from(error: PyErr) -> Misfit {
        Misfit { path: String::new(), cause: Cause::Failure(error.into()) }
    }
}

pub struct Packer<'a> {
    /// It grows to hold a run-time array.
    pub bytes: &'a mut Vec<u8>,
    /// The arrays that were given as addresses, each with the offset of its address.
    pub pointees: Vec<(usize, Arc<Array>)>,
}

impl Packer<'_> {
    pub fn pack(&mut self, value: &Bound<PyAny>, ty: &DataType, offset: usize) -> Result<(), Misfit> {
        if let &DataType::Scalar { scalar } = ty {
            let bits =
                if scalar == Scalar::Address { self.address(value, offset)? } else { number(value, scalar)? };
            let size = scalar.bytes() as usize;
            self.bytes[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            return Ok(());
        }
        let is_builtin = value.is_instance_of::<PyTuple>()
            || value.is_instance_of::<PyList>()
            || value.is_instance_of::<PyDict>();
        let value =
            if is_builtin { value } else { &helper!(value.py(), "_layout", "plain")?.call1((value,))? };
        match (ty, Run::of(ty)) {
            (DataType::Struct { members, .. }, _) => self.pack_struct(value, ty, members, offset),
            (_, Some(Run { part, length, stride })) => {
                let items = sequence(value, ty, length.map(|length| length as usize))?;
                let end = offset + items.len() * stride;
                if length.is_none() && end > self.bytes.len() {
                    self.bytes.resize(end, 0);
                }
                for (index, item) in items.iter().enumerate() {
                    self.pack(item, &part, offset + index * stride)
                        .map_err(|it| it.within(format_args!("[{index}]")))?;
                }
                Ok(())
            }
            _ => unreachable!("a buffer holds no handle"),
        }
    }

    /// From a mapping, or a tuple with the members in their order. A block with one member takes that member's value too.
    fn pack_struct(
        &mut self,
        value: &Bound<PyAny>,
        ty: &DataType,
        members: &[Member],
        offset: usize,
    ) -> Result<(), Misfit> {
        let values = match (value.cast::<PyDict>(), members) {
            (Ok(fields), _) => {
                let found =
                    members.iter().filter_map(|member| fields.get_item(member.name.as_str()).transpose());
                let found: Vec<_> = found.collect::<PyResult<_>>()?;
                if found.len() != members.len() || fields.len() != members.len() {
                    return Err(wrong_keys(fields, ty, members).into());
                }
                found
            }
            (_, [only])
                if !matches!(only.ty, DataType::Scalar { .. }) || !value.is_instance_of::<PyTuple>() =>
            {
                vec![value.clone()]
            }
            _ => sequence(value, ty, Some(members.len()))?,
        };
        for (member, value) in members.iter().zip(&values) {
            let packed = self.pack(value, &member.ty, offset + member.offset as usize);
            packed.map_err(|it| it.within(format_args!(".{}", member.name)))?;
        }
        Ok(())
    }

    /// A number, `None` for null, or an array.
    fn address(&mut self, value: &Bound<PyAny>, offset: usize) -> Result<u64, Misfit> {
        if value.is_none() {
            return Ok(0);
        }
        let array = if value.is_instance_of::<PyInt>() { Ok(None) } else { Array::of(value) };
        match array.map_err(|failure| Misfit { path: String::new(), cause: Cause::Failure(failure) })? {
            Some(array) => self.pointees.push((offset, array)),
            None => return number(value, Scalar::U64),
        }
        Ok(0)
    }
}

fn wrong_keys(fields: &Bound<PyDict>, ty: &DataType, members: &[Member]) -> String {
    let keys: Vec<String> = fields.iter().map(|(key, _)| key.to_string()).collect();
    if let Some(key) = keys.iter().find(|&key| members.iter().all(|member| member.name != *key)) {
        return format!("{} has no member `{key}`", layout::display(ty));
    }
    let lacking =
        members.iter().map(|member| &member.name).filter(|&name| keys.iter().all(|key| key != name));
    format!("it lacks {}", error::list(lacking))
}

/// A float may round. Any other value must stay what it is.
fn number(value: &Bound<PyAny>, scalar: Scalar) -> Result<u64, Misfit> {
    let expected = || format!("expected {}, found {}", scalar.name(), describe(value));
    let bits = if scalar.is_float() {
        scalar.fit_float(value.extract().map_err(|_| expected())?)
    } else if let Ok(truth) = value.extract::<bool>() {
        Some(truth.into())
    } else {
        let integer =
            value.extract::<i64>().map(i128::from).or_else(|_| value.extract()).map_err(|_| expected())?;
        if scalar == Scalar::Bool {
            u64::try_from(integer).ok().filter(|&it| it <= 1)
        } else {
            scalar.fit_integer(integer)
        }
    };
    Ok(bits.ok_or_else(|| format!("{value} does not fit {}", scalar.name()))?)
}

fn sequence<'py>(
    value: &Bound<'py, PyAny>,
    ty: &DataType,
    length: Option<usize>,
) -> Result<Vec<Bound<'py, PyAny>>, Misfit> {
    let items: Vec<_> = match (value.cast::<PyTuple>(), value.cast::<PyList>()) {
        (Ok(tuple), _) => tuple.iter().collect(),
        (_, Ok(list)) => list.iter().collect(),
        _ => return Err(format!("expected {}, found {}", layout::display(ty), describe(value)).into()),
    };
    match length {
        Some(length) if length != items.len() => {
            Err(format!("expected {length} values for {}, found {}", layout::display(ty), items.len()).into())
        }
        _ => Ok(items),
    }
}

/// A number as itself, and anything else by its type.
pub fn describe(value: &Bound<PyAny>) -> String {
    if value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>() || value.is_none() {
        return value.to_string();
    }
    value.get_type().name().map_or("an object".into(), |name| format!("a value of type {name}"))
}
