//! Whether an array of numbers is a value of a buffer's type.

use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;
use smallvec::{SmallVec, smallvec};

use crate::data::layout::{self, Run, display_shape};

/// How the numbers of an array lie, beside where the type has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// The array lacks the type's padding, as one of shape (n, 3) does for `vec3`.
    Unpadded,
}

/// Checks a row-major array of `scalar`. Bytes stand for any struct. The error is a clause without a subject.
pub fn fit(ty: &DataType, scalar: Scalar, shape: &[u64]) -> Result<Fit, String> {
    let body = layout::unwrapped(ty);
    let count: u64 = shape.iter().product();
    let (element, stride, length) = match Run::of(body) {
        Some(run) if matches!(body, DataType::Array { .. }) => (run.part, run.stride as u64, run.length),
        _ => (std::borrow::Cow::Borrowed(body), body.size(), Some(1)),
    };
    let is_record = matches!(layout::unwrapped(&element), DataType::Struct { .. });
    let wanted = only_scalar(body);
    if is_record && scalar == Scalar::U8 {
        return layout::length_of_bytes(ty, count).map(|_| Fit::Exact);
    }
    if !wanted.is_some_and(|wanted| holds(scalar, wanted)) {
        let expected = wanted.map_or("records or bytes", Scalar::name);
        return Err(format!("expected {expected} for {}, found {}", layout::display(body), scalar.name()));
    }

    let misfit = |expected: String| {
        format!("expected {expected} for {}, found the shape {}", layout::display(body), display_shape(shape))
    };
    let size = u64::from(scalar.bytes());
    if layout::runtime_array(body).is_some() && !matches!(body, DataType::Array { .. }) {
        // A header and then an array.
        let is_flat =
            shape.len() == 1 && layout::runtime_array(body).is_some_and(|it| it.element.size() == it.stride);
        return if is_flat {
            layout::length_of_bytes(ty, count * size).map(|_| Fit::Exact)
        } else {
            Err(misfit("its members".into()))
        };
    }
    let (numbers, padded) = (layout::scalar_count(&element), stride / size);
    // Inline, as are all lists on the path of a launch: to compare an empty `Vec` stalls some processors for 100 ns.
    let (mut axes, last) = (SmallVec::new(), shape.last().copied().unwrap_or(1));
    if padded != 1 {
        add_axes(&element, &mut axes);
    }
    // Padded numbers have no axes of their own, and rows of them could be taken for numbers with their padding.
    let has_axes =
        !is_record && shape.ends_with(&axes) && (!axes.is_empty() || padded == 1 || shape.len() <= 1);
    let fit = if numbers == padded {
        let ends_with_one = || (0..shape.len()).any(|axis| shape[axis..].iter().product::<u64>() == numbers);
        (shape.len() <= 1 || last.is_multiple_of(numbers.max(1)) || has_axes || is_record && ends_with_one())
            .then_some(Fit::Exact)
    } else if has_padded_axes(shape, &element, padded) && (shape.len() > 1 || length == Some(1)) {
        Some(Fit::Exact)
    } else {
        has_axes.then_some(Fit::Unpadded)
    };
    let each = if fit == Some(Fit::Unpadded) { numbers } else { padded }.max(1);
    let has_length = length.map_or(count.is_multiple_of(each), |length| count == u64::from(length) * each);
    fit.filter(|_| has_length).ok_or_else(|| {
        let mut expected = vec![length.map_or("n".into(), |length| length.to_string())];
        expected.retain(|_| matches!(body, DataType::Array { .. }));
        expected.extend(if is_record { smallvec![padded] } else { axes }.iter().map(u64::to_string));
        misfit(format!("the shape {}", display_shape(&expected)))
    })
}

/// Whether `scalar` is how an array holds `wanted`.
pub fn holds(scalar: Scalar, wanted: Scalar) -> bool {
    match wanted {
        Scalar::Bool => matches!(scalar, Scalar::U32 | Scalar::I32),
        Scalar::Address => matches!(scalar, Scalar::U64 | Scalar::I64),
        _ => scalar == wanted,
    }
}

/// The scalar of all the numbers in `ty`, if they have but one.
pub fn only_scalar(ty: &DataType) -> Option<Scalar> {
    match ty {
        DataType::Scalar { scalar } | DataType::Vector { scalar, .. } | DataType::Matrix { scalar, .. } => {
            Some(*scalar)
        }
        DataType::Array { element, .. } => only_scalar(element),
        DataType::Struct { members, .. } => {
            let first = only_scalar(&members.first()?.ty)?;
            members[1..].iter().all(|member| only_scalar(&member.ty) == Some(first)).then_some(first)
        }
        _ => None,
    }
}

/// The bytes of the widest number in `ty`.
pub fn alignment(ty: &DataType) -> u64 {
    match ty {
        DataType::Array { element, .. } => alignment(element),
        DataType::Struct { members, .. } => {
            members.iter().map(|member| alignment(&member.ty)).fold(1, u64::max)
        }
        _ => only_scalar(ty).map_or(1, |scalar| scalar.bytes().into()),
    }
}

fn add_axes(ty: &DataType, axes: &mut SmallVec<[u64; 4]>) {
    if let Some(run) = Run::of(layout::unwrapped(ty)) {
        axes.push(run.length.unwrap_or(0).into());
        add_axes(&run.part, axes);
    }
}

/// Whether `shape` ends with the `padded` numbers of one element: in a row, or in a row for each column.
fn has_padded_axes(shape: &[u64], element: &DataType, padded: u64) -> bool {
    let columns = Run::of(layout::unwrapped(element))
        .filter(|run| Run::of(&run.part).is_some())
        .and_then(|run| run.length);
    shape.ends_with(&[padded])
        || columns.is_some_and(|columns| shape.ends_with(&[columns.into(), padded / u64::from(columns)]))
}
