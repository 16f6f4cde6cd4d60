//! NumPy's arrays, and how their numbers map to the scalars of a type.

use std::fmt;

use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;
use npyz::{DType, Endianness, Field, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::layout::{self, Run};

/// An array in C order and little-endian, whatever its file had.
#[derive(Clone, Debug, PartialEq)]
pub struct NdArray {
    pub(super) shape: Vec<u64>,
    dtype: DType,
    pub(super) bytes: Vec<u8>,
}

/// The type of one number in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    pub kind: TypeChar,
    pub bytes: usize,
}

impl Number {
    pub fn of(scalar: Scalar) -> Number {
        let kind = match scalar {
            Scalar::Bool => return Number { kind: TypeChar::Bool, bytes: 1 },
            Scalar::I32 | Scalar::I64 => TypeChar::Int,
            Scalar::U32 | Scalar::U64 => TypeChar::Uint,
            Scalar::F16 | Scalar::F32 | Scalar::F64 => TypeChar::Float,
        };
        Number { kind, bytes: scalar.bytes() as usize }
    }

    fn dtype(self) -> DType {
        let order = if self.bytes == 1 { '|' } else { '<' };
        DType::Plain(
            format!("{order}{}{}", self.kind.to_str(), self.bytes).parse().expect("a type of NumPy's"),
        )
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            TypeChar::Bool => f.write_str("bool"),
            TypeChar::Int => write!(f, "int{}", self.bytes * 8),
            TypeChar::Uint => write!(f, "uint{}", self.bytes * 8),
            _ => write!(f, "float{}", self.bytes * 8),
        }
    }
}

/// One number of an array's item, which may be a record.
struct Leaf {
    number: Number,
    offset: usize,
    is_big_endian: bool,
}

impl NdArray {
    pub fn new(shape: Vec<u64>, number: Number, bytes: Vec<u8>) -> NdArray {
        NdArray { shape, dtype: number.dtype(), bytes }
    }

    pub fn read(mut file: &[u8]) -> Result<NdArray, String> {
        let header = NpyHeader::from_reader(&mut file).map_err(|error| error.to_string())?;
        let (shape, dtype) = (header.shape().to_vec(), header.dtype());
        let item = dtype.num_bytes().filter(|&size| size > 0).ok_or("its elements are not numbers")?;
        let size = shape.iter().fold(item as u64, |size, &extent| size.saturating_mul(extent));
        if size != file.len() as u64 {
            return Err(format!("its header promises {size} bytes of data, and it has {}", file.len()));
        }
        if item as u64 > kiln_ir::limits::TYPE_BYTES {
            return Err(format!("its elements, of {item} bytes, are larger than any type"));
        }
        let mut bytes =
            if header.order() == Order::Fortran { transposed(file, &shape, item) } else { file.to_vec() };
        for leaf in leaves(&dtype)?.iter().filter(|leaf| leaf.is_big_endian) {
            bytes.chunks_exact_mut(item).for_each(|item| item[leaf.offset..][..leaf.number.bytes].reverse());
        }
        Ok(NdArray { shape, dtype, bytes })
    }

    pub fn write(&self) -> Result<Vec<u8>, String> {
        let options = WriteOptions::new_header_only().dtype(self.dtype.clone()).shape(&self.shape);
        let mut file = options.writer(Vec::new()).write_header_only().map_err(|error| error.to_string())?;
        file.extend_from_slice(&self.bytes);
        Ok(file)
    }

    /// `None` for records.
    pub fn number(&self) -> Option<Number> {
        let DType::Plain(plain) = &self.dtype else { return None };
        Some(Number { kind: plain.type_char(), bytes: plain.size_field() as usize })
    }

    pub fn display_shape(&self) -> String {
        let extents: Vec<String> = self.shape.iter().map(u64::to_string).collect();
        format!("({}{})", extents.join(", "), if extents.len() == 1 { "," } else { "" })
    }

    /// How many elements this array has for the run-time array of `ty`. It fits if it is flat, or if its last
    /// axes make up one element.
    pub fn runtime_length(&self, ty: &DataType) -> Result<u64, String> {
        let in_item = leaves(&self.dtype)?.len() as u64;
        let found = in_item * self.shape.iter().product::<u64>();
        let fixed = layout::scalar_count(ty);
        let mismatch = |expected: String| {
            let (ty, shape) = (layout::display(ty), self.display_shape());
            format!("expected {expected} for {ty}, found {found} in shape {shape}")
        };
        let ends_with = |numbers: u64| {
            self.shape.len() <= 1
                || (0..=self.shape.len())
                    .any(|axis| in_item * self.shape[axis..].iter().product::<u64>() == numbers)
        };
        let Some(array) = layout::runtime_array(ty) else {
            let in_part = Run::of(layout::unwrapped(ty)).map_or(fixed, |run| layout::scalar_count(&run.part));
            return match (found == fixed, ends_with(in_part)) {
                (true, true) => Ok(0),
                (true, false) => Err(mismatch(format!("rows of {in_part} numbers"))),
                (false, _) => Err(mismatch(format!("{fixed} numbers"))),
            };
        };
        let each = layout::scalar_count(array.element).max(1);
        let rest = found.checked_sub(fixed).filter(|rest| rest % each == 0 && (fixed > 0 || ends_with(each)));
        let header = if fixed == 0 { String::new() } else { format!("{fixed} numbers and then ") };
        rest.map(|rest| rest / each).ok_or_else(|| mismatch(format!("{header}rows of {each} numbers")))
    }

    /// Stores the numbers, in order, in the scalars of the `ty` that fills `bytes`.
    pub fn scatter(&self, ty: &DataType, bytes: &mut [u8]) -> Result<(), String> {
        if layout::dense_scalar(ty).is_some_and(|scalar| self.number() == Some(Number::of(scalar)))
            && self.bytes.len() == bytes.len()
        {
            bytes.copy_from_slice(&self.bytes);
            return Ok(());
        }
        let leaves = leaves(&self.dtype)?;
        let items = self.bytes.chunks_exact(self.dtype.num_bytes().unwrap_or(1));
        let mut numbers =
            items.flat_map(|item| leaves.iter().map(move |leaf| (leaf.number, &item[leaf.offset..])));
        let mut mismatch = None;
        layout::visit_scalars(ty, 0, bytes.len(), &mut |scalar, offset| match numbers.next() {
            Some((number, source)) if number == Number::of(scalar) => {
                bytes[offset..][..number.bytes].copy_from_slice(&source[..number.bytes]);
            }
            other => mismatch = mismatch.or(other.map(|(number, _)| (Number::of(scalar), number))),
        });
        mismatch.map_or(Ok(()), |(expected, found)| {
            Err(format!("expected {expected} for {}, found {found}", layout::display(ty)))
        })
    }

    /// The `ty` that fills `bytes`, without its padding. Arrays, columns and lanes are axes; structs are records.
    pub fn gather(ty: &DataType, bytes: &[u8]) -> NdArray {
        let length = layout::length_of_bytes(ty, bytes.len() as u64).unwrap_or(0);
        let mut dtype = dtype_of(layout::unwrapped(ty), length);
        let mut shape = Vec::new();
        while let DType::Array(extent, inner) = dtype {
            shape.push(extent);
            dtype = *inner;
        }
        if layout::dense_scalar(ty).is_some_and(|scalar| scalar != Scalar::Bool) {
            return NdArray { shape, dtype, bytes: bytes.to_vec() };
        }
        let mut packed = Vec::new();
        layout::visit_scalars(ty, 0, bytes.len(), &mut |scalar, offset| {
            let value = &bytes[offset..][..scalar.bytes() as usize];
            if scalar == Scalar::Bool {
                packed.push(u8::from(value != [0; 4]))
            } else {
                packed.extend_from_slice(value)
            }
        });
        NdArray { shape, dtype, bytes: packed }
    }
}

fn dtype_of(ty: &DataType, runtime_length: u64) -> DType {
    match (ty, Run::of(ty)) {
        (DataType::Scalar { scalar }, _) => Number::of(*scalar).dtype(),
        (_, Some(run)) => {
            DType::Array(run.length.map_or(runtime_length, u64::from), Box::new(dtype_of(&run.part, 0)))
        }
        (DataType::Struct { members, .. }, _) => DType::Record(
            members
                .iter()
                .map(|member| Field {
                    name: member.name.to_string(),
                    dtype: dtype_of(&member.ty, runtime_length),
                })
                .collect(),
        ),
        _ => unreachable!("a buffer holds no handle"),
    }
}

fn leaves(dtype: &DType) -> Result<Vec<Leaf>, String> {
    fn collect(dtype: &DType, offset: &mut usize, leaves: &mut Vec<Leaf>) -> Result<(), String> {
        let plain = match dtype {
            DType::Plain(plain) => plain,
            DType::Array(length, _) if *length == 0 || dtype.num_bytes() == Some(0) => return Ok(()),
            DType::Array(length, inner) => {
                return (0..*length).try_for_each(|_| collect(inner, offset, leaves));
            }
            DType::Record(fields) => {
                return fields.iter().try_for_each(|field| collect(&field.dtype, offset, leaves));
            }
        };
        let number = Number { kind: plain.type_char(), bytes: plain.size_field() as usize };
        match number.kind {
            TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float => {
                leaves.push(Leaf {
                    number,
                    offset: *offset,
                    is_big_endian: plain.endianness() == Endianness::Big,
                });
            }
            // The padding of an aligned record.
            TypeChar::RawData => {}
            _ => return Err(format!("its elements, of type `{plain}`, are not real numbers")),
        }
        *offset += number.bytes;
        Ok(())
    }
    let mut leaves = Vec::new();
    collect(dtype, &mut 0, &mut leaves)?;
    Ok(leaves)
}

/// Fortran order to C order.
fn transposed(bytes: &[u8], shape: &[u64], item: usize) -> Vec<u8> {
    let mut ordered = vec![0; bytes.len()];
    for (mut from, value) in bytes.chunks_exact(item).enumerate() {
        let mut to = 0;
        for &extent in shape {
            to = to * extent as usize + from % extent as usize;
            from /= extent as usize;
        }
        ordered[to * item..][..item].copy_from_slice(value);
    }
    ordered
}
