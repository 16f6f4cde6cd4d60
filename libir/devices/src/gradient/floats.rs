//! The floats in a buffer, as one vector.

use kiln_ir::reflect::DataType;
use kiln_ir::{Name, Scalar};

use crate::data::json;
use crate::data::layout::{self, LaneSpelling};
use crate::{Data, Value};

/// A buffer or a parameter with its value. Its gradient has the same layout.
pub struct Floats {
    pub name: Name,
    pub values: Vec<f64>,
    ty: DataType,
    bytes: Vec<u8>,
    /// The type and the offset of each of `values`.
    places: Vec<(Scalar, usize)>,
}

impl Floats {
    pub fn new(name: &Name, value: Value) -> Floats {
        let Value::Buffer(ty, bytes) = value else { unreachable!("only buffers have gradients") };
        let mut places = Vec::new();
        layout::visit_scalars(&ty, 0, bytes.len(), &mut |scalar, offset| {
            if scalar.is_float() {
                places.push((scalar, offset));
            }
        });
        let mut floats = Floats { name: name.clone(), values: Vec::new(), ty, bytes, places };
        floats.values = floats.read(&floats.bytes);
        floats
    }

    pub fn scalar(&self, index: usize) -> Scalar {
        self.places[index].0
    }

    pub fn scalars(&self) -> impl Iterator<Item = Scalar> {
        self.places.iter().map(|&(scalar, _)| scalar)
    }

    /// Such as `w[3].color.y`.
    pub fn path(&self, index: usize) -> String {
        format!("{}{}", self.name, layout::path_to(&self.ty, self.places[index].1, LaneSpelling::Letter))
    }

    /// The floats in other bytes of this layout.
    pub fn read(&self, bytes: &[u8]) -> Vec<f64> {
        let read =
            |&(scalar, offset): &(Scalar, usize)| scalar.decode(json::load_bits(scalar, &bytes[offset..]));
        self.places.iter().map(read).collect()
    }

    /// The nearest value that the float at `index` can have.
    pub fn round(&self, index: usize, value: f64) -> f64 {
        self.scalar(index).decode(self.scalar(index).encode(value))
    }

    /// The buffer with these floats changed.
    pub fn changed(&self, changes: impl IntoIterator<Item = (usize, f64)>) -> Data {
        self.write(self.bytes.clone(), changes)
    }

    /// A gradient that is zero but for these floats.
    pub fn gradient(&self, values: impl IntoIterator<Item = (usize, f64)>) -> Data {
        self.write(vec![0; self.bytes.len()], values)
    }

    fn write(&self, mut bytes: Vec<u8>, values: impl IntoIterator<Item = (usize, f64)>) -> Data {
        for (index, value) in values {
            let (scalar, offset) = self.places[index];
            let size = scalar.bytes() as usize;
            bytes[offset..][..size].copy_from_slice(&scalar.encode(value).to_le_bytes()[..size]);
        }
        Data::Bytes(bytes)
    }
}

/// The bits after the point in a float's significand.
pub fn fraction_bits(scalar: Scalar) -> i32 {
    scalar.float_format().expect("a float").fraction_bits as i32
}

/// The distance between neighbouring floats near `value`, or up to twice that.
pub fn spacing(scalar: Scalar, value: f64) -> f64 {
    let least = scalar.decode(1);
    (value.abs() * 0.5f64.powi(fraction_bits(scalar))).max(least)
}

/// Of the values that are finite and not zero.
pub fn median_magnitude(values: &[f64]) -> Option<f64> {
    let mut magnitudes: Vec<f64> = values.iter().filter(|it| it.is_normal()).map(|it| it.abs()).collect();
    let middle = magnitudes.len().checked_sub(1)? / 2;
    Some(*magnitudes.select_nth_unstable_by(middle, f64::total_cmp).1)
}
