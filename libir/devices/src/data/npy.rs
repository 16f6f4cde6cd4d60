//! NumPy's arrays, and how their numbers map to the scalars of a type.

use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;
use npyz::{DType, Field, NpyHeader, Order, WriteOptions, WriterBuilder};

use super::layout::{self, Run};
use super::number::Number;
use super::record::{check_axes, leaves};

const HEADER_STACK_BYTES: usize = 64 << 20;

/// An array in C order and little-endian, whatever its file had.
#[derive(Clone, Debug, PartialEq)]
pub struct NdArray {
    pub(super) shape: Vec<u64>,
    dtype: DType,
    pub(super) bytes: Vec<u8>,
}

impl NdArray {
    pub fn new(shape: Vec<u64>, number: Number, bytes: Vec<u8>) -> NdArray {
        NdArray { shape, dtype: number.dtype(), bytes }
    }

    pub fn read(mut file: &[u8]) -> Result<NdArray, String> {
        // The header's parser asks `stacker` how much stack is left, which sees none on Kiln's own.
        let header = stacker::grow(HEADER_STACK_BYTES, || NpyHeader::from_reader(&mut file))
            .map_err(|error| error.to_string())?;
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
        let leaves = leaves(&dtype, None)?;
        if leaves.is_empty() {
            return Err("its elements hold no numbers".into());
        }
        for leaf in leaves.iter().filter(|leaf| leaf.is_big_endian) {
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

    /// The same numbers as `scalar`, if each fits.
    pub fn converted(&self, scalar: Scalar) -> Result<NdArray, String> {
        let ty = layout::array_of(&DataType::Scalar { scalar }, scalar.bytes());
        let mut bytes = vec![0; layout::size_with(&ty, self.runtime_length(&ty)?) as usize];
        self.scatter(&ty, &mut bytes)?;
        Ok(NdArray::new(self.shape.clone(), Number::of(scalar), bytes))
    }

    pub fn display_shape(&self) -> String {
        layout::display_shape(&self.shape)
    }

    /// How many elements this array has for the run-time array of `ty`. It fits if it is flat, or if its last
    /// axes make up one element.
    pub fn runtime_length(&self, ty: &DataType) -> Result<u64, String> {
        let in_item = leaves(&self.dtype, Some(ty))?.len() as u64;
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
            check_axes(&self.shape, ty)?;
            let in_part = Run::of(layout::unwrapped(ty)).map_or(fixed, |run| layout::scalar_count(&run.part));
            return match (found == fixed, ends_with(in_part)) {
                (true, true) => Ok(0),
                (true, false) => Err(mismatch(format!("rows of {in_part} numbers"))),
                (false, _) => Err(mismatch(format!("{fixed} numbers"))),
            };
        };
        if fixed == 0 {
            check_axes(&self.shape, array.element)?;
        } else if self.number().is_none() && found > in_item {
            let (ty, shape) = (layout::display(ty), self.display_shape());
            return Err(format!("expected one record for {ty}, found shape {shape}"));
        }
        let each = layout::scalar_count(array.element).max(1);
        let rest = found.checked_sub(fixed).filter(|rest| rest % each == 0 && (fixed > 0 || ends_with(each)));
        let header = if fixed == 0 { String::new() } else { format!("{fixed} numbers and then ") };
        rest.map(|rest| rest / each).ok_or_else(|| mismatch(format!("{header}rows of {each} numbers")))
    }

    /// Stores the numbers in the scalars of the `ty` that fills `bytes`, if each fits.
    pub fn scatter(&self, ty: &DataType, bytes: &mut [u8]) -> Result<(), String> {
        if layout::dense_scalar(ty).is_some_and(|scalar| self.number() == Some(Number::of(scalar)))
            && self.bytes.len() == bytes.len()
        {
            bytes.copy_from_slice(&self.bytes);
            return Ok(());
        }
        let leaves = leaves(&self.dtype, Some(ty))?;
        let items = self.bytes.chunks_exact(self.dtype.num_bytes().unwrap_or(1));
        let mut numbers =
            items.flat_map(|item| leaves.iter().map(move |leaf| (leaf.number, &item[leaf.offset..])));
        let (mut stored, mut count) = (Ok(()), 0);
        layout::visit_scalars(ty, 0, bytes.len(), &mut |scalar, offset| {
            if let (Ok(()), Some((number, source))) = (&stored, numbers.next()) {
                stored = number.store(source, scalar, &mut bytes[offset..]);
                count += 1;
            }
        });
        stored
            .map_err(|problem| format!("at `{}`, {problem}", self.display_index((count - 1) / leaves.len())))
    }

    /// Where the `item`th item is, as `[2, 0]`.
    fn display_index(&self, mut item: usize) -> String {
        let mut index = vec![0; self.shape.len()];
        for (place, &extent) in index.iter_mut().zip(&self.shape).rev() {
            *place = item % extent as usize;
            item /= extent as usize;
        }
        format!("{index:?}")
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
