//! The value of a numeric literal.

use kiln_ir::Scalar;

use super::tree::Lane;

/// `li`, `lu` and `lf` are wgpu's. Longer ones come first.
const SUFFIXES: [(&str, Scalar); 7] = [
    ("li", Scalar::I64),
    ("lu", Scalar::U64),
    ("lf", Scalar::F64),
    ("i", Scalar::I32),
    ("u", Scalar::U32),
    ("f", Scalar::F32),
    ("h", Scalar::F16),
];

/// What is wrong with a literal.
#[derive(Debug, PartialEq)]
pub enum Flaw {
    Malformed,
    LeadingZero,
    TooLarge(Lane),
    /// A hexadecimal float with a suffix has more digits than its type.
    Inexact(Lane),
}

/// The type and the bits of `text`, which starts with a digit or a point.
pub fn parse(text: &str) -> Result<(Lane, u64), Flaw> {
    let (is_hex, text) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (true, &text[2..]),
        _ => (false, text),
    };
    let has_exponent = text.contains(if is_hex { ['p', 'P'] } else { ['e', 'E'] });
    // Without an exponent, the `f` of a hexadecimal number is a digit.
    let suffixes = SUFFIXES.iter().filter(|(_, scalar)| !is_hex || has_exponent || scalar.is_integer());
    let (digits, suffix) = suffixes
        .into_iter()
        .find_map(|&(suffix, scalar)| Some((text.strip_suffix(suffix)?, Some(scalar))))
        .unwrap_or((text, None));
    let is_whole = !has_exponent && !digits.contains('.');
    if is_whole && !is_hex && matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return Err(Flaw::LeadingZero);
    }
    let lane = suffix.map_or(if is_whole { Lane::AbstractInt } else { Lane::AbstractFloat }, Lane::Of);
    let bits = match (lane.scalar().is_float(), is_hex) {
        (false, _) => integer(digits, if is_hex { 16 } else { 10 }, lane),
        (true, false) => decimal_float(digits, lane),
        (true, true) => hexadecimal_float(digits, lane),
    };
    Ok((lane, bits?))
}

fn integer(digits: &str, radix: u32, lane: Lane) -> Result<u64, Flaw> {
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(Flaw::Malformed);
    }
    let number = u64::from_str_radix(digits, radix).ok();
    number.and_then(|number| lane.scalar().fit_integer(number.into())).ok_or(Flaw::TooLarge(lane))
}

fn decimal_float(digits: &str, lane: Lane) -> Result<u64, Flaw> {
    let number = match lane {
        // By way of `f64` it would be rounded twice.
        Lane::F32 => digits.parse::<f32>().map(f64::from),
        _ => digits.parse(),
    };
    fit(number.map_err(|_| Flaw::Malformed)?, lane)
}

fn hexadecimal_float(text: &str, lane: Lane) -> Result<u64, Flaw> {
    let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let power_digits = exponent.trim_start_matches(['+', '-']);
    if whole.len() + fraction.len() == 0
        || power_digits.is_empty()
        || !power_digits.bytes().all(|digit| digit.is_ascii_digit())
    {
        return Err(Flaw::Malformed);
    }
    // Past this, any digits that fit in a file give zero or infinity.
    let magnitude = power_digits.parse().unwrap_or(i32::MAX).min(1 << 28);
    let mut power =
        if exponent.starts_with('-') { -magnitude } else { magnitude } - 4 * fraction.len() as i32;
    let mut mantissa = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16).ok_or(Flaw::Malformed)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // A digit that has no room still breaks a tie.
            mantissa |= u64::from(digit != 0);
            power += 4;
        }
    }
    let number = libm::scalbn(mantissa as f64, power);
    let bits = fit(number, lane)?;
    let is_exact = libm::scalbn(lane.scalar().decode(bits), -power) as u128 == mantissa.into();
    if is_exact || lane == Lane::AbstractFloat { Ok(bits) } else { Err(Flaw::Inexact(lane)) }
}

fn fit(number: f64, lane: Lane) -> Result<u64, Flaw> {
    lane.scalar().fit_float(number).filter(|_| number.is_finite()).ok_or(Flaw::TooLarge(lane))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<(Lane, f64), Flaw> {
        parse(text).map(|(lane, bits)| (lane, lane.scalar().decode(bits)))
    }

    #[test]
    fn suffixes_and_hexadecimal_digits_stay_apart() {
        assert_eq!(value("0x1f"), Ok((Lane::AbstractInt, 31.0)));
        assert_eq!(value("0x1.f"), Ok((Lane::AbstractFloat, 1.9375)));
        assert_eq!(value("0x1p1f"), Ok((Lane::F32, 2.0)));
        assert_eq!(value("0x1.8p1h"), Ok((Lane::Of(Scalar::F16), 3.0)));
        assert_eq!(value("0xEu"), Ok((Lane::U32, 14.0)));
        assert_eq!(value("1f"), Ok((Lane::F32, 1.0)));
        assert_eq!(value("01.5e1"), Ok((Lane::AbstractFloat, 15.0)));
    }

    #[test]
    fn a_float_is_rounded_once() {
        assert_eq!(value("1.00000005960464477539062501f"), Ok((Lane::F32, 1.0 + 2f64.powi(-23))));
        assert_eq!(value("0x1.00000000000008000001"), Ok((Lane::AbstractFloat, 1.0 + f64::EPSILON)));
    }

    #[test]
    fn flaws_are_named() {
        assert_eq!(value("007"), Err(Flaw::LeadingZero));
        assert_eq!(value("2147483648i"), Err(Flaw::TooLarge(Lane::I32)));
        assert_eq!(value("1e39f"), Err(Flaw::TooLarge(Lane::F32)));
        assert_eq!(value("0x1p99999999999"), Err(Flaw::TooLarge(Lane::AbstractFloat)));
        assert_eq!(value("0x1.000001p0f"), Err(Flaw::Inexact(Lane::F32)));
        assert_eq!(value("0x1p-150f"), Err(Flaw::Inexact(Lane::F32)));
        for text in ["1.5u", "0x", "1e", "1_000", "0x.p1", "12px"] {
            assert_eq!(value(text), Err(Flaw::Malformed), "{text}");
        }
    }
}
