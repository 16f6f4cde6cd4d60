//! Scalar and vector constants as words: `true`, `-3i32`, `0.5f32`, `0x7fc00000_f32`, `(1, 2, 3)u32`.

use kiln_ir::{ConstId, Constant, ConstantKind, Module, Scalar, Type};

/// `None` for a constant of another type.
pub fn spell(module: &Module, id: ConstId) -> Option<String> {
    let Constant { ty, kind } = &module.constants[id];
    let (scalar, _) = ty.as_lanes()?;
    let lane = |id: &ConstId| module.as_bits((*id).into()).map(|bits| spell_number(scalar, bits));
    let lanes = match kind {
        ConstantKind::Parts(parts) => {
            format!("({})", parts.iter().map(lane).collect::<Option<Vec<_>>>()?.join(", "))
        }
        _ => lane(&id)?,
    };
    Some(if scalar == Scalar::Bool { lanes } else { lanes + scalar.name() })
}

pub fn parse(module: &mut Module, word: &str) -> Option<ConstId> {
    let suffixed = |scalar: Scalar| Some((scalar, word.strip_suffix(scalar.name())?));
    // `bf16` ends in `f16`. The bits of an `f16` may end in `b` too, but `_` follows them.
    let longest = Scalar::ALL.into_iter().filter_map(suffixed).min_by_key(|(_, lanes)| lanes.len());
    let (scalar, lanes) = longest.unwrap_or((Scalar::Bool, word));
    let mut lane = |text: &str| Some(module.const_bits(scalar.ty(), parse_number(scalar, text.trim())?));
    let Some(list) = lanes.strip_prefix('(') else { return lane(lanes) };
    let parts = list.strip_suffix(')')?.split(',').map(lane).collect::<Option<Vec<_>>>()?;
    (2..=4)
        .contains(&parts.len())
        .then(|| module.const_parts(Type::vector(scalar, parts.len() as u8), &parts))
}

fn spell_number(scalar: Scalar, bits: u64) -> String {
    let number = scalar.decode(bits);
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        _ if scalar.is_integer() => scalar.integer(bits).to_string(),
        _ if !number.is_finite() || scalar == Scalar::Address => format!("{bits:#x}_"),
        Scalar::F64 => format!("{number:?}"),
        _ => format!("{:?}", number as f32),
    }
}

fn parse_number(scalar: Scalar, text: &str) -> Option<u64> {
    let text = text.trim_end_matches('_');
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= scalar.mask());
    }
    match scalar {
        Scalar::Bool => text.parse::<bool>().ok().map(u64::from),
        Scalar::F32 => text.parse::<f32>().ok().map(|number| number.to_bits().into()),
        _ if scalar.is_float() => text.parse().ok().map(|number| scalar.encode(number)),
        _ => {
            let number: i128 = text.parse().ok()?;
            let bits = number as u64 & scalar.mask();
            (scalar.integer(bits) == number).then_some(bits)
        }
    }
}
