//! Compares a result with the value that it should have.

use std::borrow::Cow;

use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;

use crate::data::layout::{self, LaneSpelling};
use crate::data::{json, texture};
use crate::error::{self, Result};
use crate::job::TextureSettings;
use crate::{Data, Value};

/// What the result `name` should be.
pub struct Expectation {
    pub name: String,
    pub wanted: Wanted,
}

pub enum Wanted {
    /// From the user. It takes the type of the result.
    Data(Data),
    /// From an earlier run.
    Value(Value),
}

impl Expectation {
    /// Integers must be equal, and floats within `tolerance`, or else within the default for their type.
    pub fn check(&self, found: &Value, tolerance: Option<f64>) -> Result<()> {
        let name = &self.name;
        let wanted = match &self.wanted {
            Wanted::Value(value) => Cow::Borrowed(value),
            Wanted::Data(data) => Cow::Owned(with_type_of(found, data).map_err(|problem| {
                error::bad_data(format!("cannot take the expected value of `{name}`: {problem}"))
            })?),
        };
        let ((ty, found), (wanted_ty, wanted)) = (scalars_of(found), scalars_of(&wanted));
        if !layout::hold_alike(&ty, &wanted_ty) {
            let [found, wanted] = [&ty, &wanted_ty].map(layout::display);
            return Err(error::mismatch(format!("`{name}` is {found}, expected {wanted}")));
        }
        if layout::runtime_array(&ty).is_some() && found.len() != wanted.len() {
            let [found, wanted] =
                [&found, &wanted].map(|bytes| layout::length_of_bytes(&ty, bytes.len() as u64).unwrap_or(0));
            return Err(error::mismatch(format!("`{name}` has {found} elements, expected {wanted}")));
        }
        if found == wanted { Ok(()) } else { compare(name, &ty, &found, &wanted, tolerance) }
    }
}

fn with_type_of(model: &Value, data: &Data) -> Result<Value, String> {
    const MOST_BYTES: u64 = 1 << 32;
    let limit = MOST_BYTES.max(model.bytes().len() as u64);
    match model {
        Value::Buffer(ty, _) => Ok(Value::Buffer(ty.clone(), data.to_bytes(ty, limit)?)),
        Value::Image(kind, image) => {
            let size =
                matches!(data, Data::Bytes(_) | Data::Picture(_)).then(|| texture::extents(*kind, image));
            let settings = TextureSettings { format: Some(image.format), mipmaps: false, size };
            Ok(Value::Image(*kind, texture::to_image(data, *kind, &settings, limit)?))
        }
    }
}

fn scalars_of(value: &Value) -> (DataType, Cow<'_, [u8]>) {
    match value {
        Value::Buffer(ty, bytes) => (ty.clone(), bytes.into()),
        Value::Image(kind, image) => {
            let (ty, bytes) = texture::as_read(*kind, image);
            (ty, bytes.into())
        }
    }
}

fn compare(name: &str, ty: &DataType, found: &[u8], wanted: &[u8], tolerance: Option<f64>) -> Result<()> {
    let tolerance_of = |scalar| tolerance.unwrap_or_else(|| default_tolerance(scalar));
    // The error of a sum follows the size of its terms, even where they cancel.
    let typical = median_magnitude(ty, wanted);
    let allowance = |scalar, wanted: f64| tolerance_of(scalar) * wanted.abs().max(typical);
    let agree = |scalar: Scalar, found: u64, wanted: u64| match scalar {
        // Each run has its own.
        Scalar::Address => true,
        Scalar::Bool => (found != 0) == (wanted != 0),
        _ if !scalar.is_float() => found == wanted,
        _ => match [found, wanted].map(|bits| scalar.decode(bits)) {
            [found, wanted] if wanted.is_finite() => (found - wanted).abs() <= allowance(scalar, wanted),
            [found, wanted] => found == wanted || found.is_nan() && wanted.is_nan(),
        },
    };

    let (mut count, mut differing, mut first) = (0u64, 0u64, None);
    layout::visit_scalars(ty, 0, found.len(), &mut |scalar, offset| {
        count += 1;
        if !agree(
            scalar,
            json::load_bits(scalar, &found[offset..]),
            json::load_bits(scalar, &wanted[offset..]),
        ) {
            differing += 1;
            first.get_or_insert((scalar, offset));
        }
    });
    let Some((scalar, offset)) = first else { return Ok(()) };
    let [found_text, wanted_text] =
        [found, wanted].map(|bytes| json::decode(&DataType::Scalar { scalar }, &bytes[offset..]));
    let error = error::mismatch(format!(
        "`{name}{}` is {found_text}, expected {wanted_text}; {differing} of {count} values {}",
        layout::path_to(ty, offset, LaneSpelling::Index),
        if differing == 1 { "differs" } else { "differ" },
    ));
    if !scalar.is_float() {
        return Err(error);
    }
    Err(error.note(format!("the tolerance is {:e}; `--tolerance` sets it", tolerance_of(scalar))))
}

/// Room for sums in another order, and for a few roundings of the type.
fn default_tolerance(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F64 => 1e-10,
        Scalar::F32 => 1e-4,
        Scalar::F16 => 4e-3,
        Scalar::BF16 => 2e-2,
        // One step of the format.
        _ => scalar.float_format().map_or(0.0, |format| 0.5f64.powi(format.fraction_bits as i32)),
    }
}

/// Of the finite floats. Unlike a mean, it ignores a few huge ones.
fn median_magnitude(ty: &DataType, bytes: &[u8]) -> f64 {
    let mut magnitudes = Vec::new();
    layout::visit_scalars(ty, 0, bytes.len(), &mut |scalar, offset| {
        if scalar.is_float() {
            let number = scalar.decode(json::load_bits(scalar, &bytes[offset..]));
            magnitudes.extend(number.is_finite().then_some(number.abs()));
        }
    });
    let Some(last) = magnitudes.len().checked_sub(1) else { return 0.0 };
    *magnitudes.select_nth_unstable_by(last / 2, f64::total_cmp).1
}
