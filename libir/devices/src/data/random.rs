//! `random:COUNT`: values that depend only on the name that they are bound to, and on their position.

use std::str::FromStr;

use kiln_ir::Scalar;
use kiln_ir::reflect::DataType;

use super::layout;

/// Small, so that sums and products of many do not overflow.
const INTEGER_BOUND: f64 = 100.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Random {
    /// A count of elements, or a texture's extents.
    pub extents: Vec<u64>,
    /// The least value, and the first that is too great.
    range: Option<[f64; 2]>,
    seed: u64,
}

/// From what follows `random:`.
impl FromStr for Random {
    type Err = String;

    fn from_str(text: &str) -> Result<Random, String> {
        let (extents, range) =
            text.split_once(':').map_or((text, None), |(extents, range)| (extents, Some(range)));
        let malformed = || format!("`random:{text}` is neither `random:COUNT` nor `random:COUNT:LOW..HIGH`");
        let extents =
            extents.split('x').map(str::parse).collect::<Result<_, _>>().map_err(|_| malformed())?;
        let Some(range) = range else { return Ok(Random { extents, range: None, seed: 0 }) };
        let bound =
            |text: &str| text.parse().ok().filter(|bound: &f64| bound.is_finite()).ok_or_else(malformed);
        let (low, high) = range.split_once("..").ok_or_else(malformed)?;
        let (low, high) = (bound(low)?, bound(high)?);
        if low >= high {
            return Err(format!("the range {range} is empty, since it leaves out its end"));
        }
        Ok(Random { extents, range: Some([low, high]), seed: 0 })
    }
}

impl Random {
    /// Gives each name its own values.
    pub fn seed_with(&mut self, name: &str) {
        self.seed = name.bytes().fold(0, |seed, byte| mix(seed ^ u64::from(byte)));
    }

    /// Endless values from -1 to 1, which depend only on `name`.
    pub fn signed_shares(name: &str) -> impl Iterator<Item = f64> + use<> {
        let mut random = Random { extents: Vec::new(), range: None, seed: 0 };
        random.seed_with(name);
        (0..).map(move |position| f64::from_bits(random.bits(Scalar::F64, position).expect("the range fits")))
    }

    /// Sets each scalar of the `ty` in `bytes`.
    pub fn fill(&self, ty: &DataType, bytes: &mut [u8]) -> Result<(), String> {
        let (mut position, mut outcome) = (0, Ok(()));
        layout::visit_scalars(ty, 0, bytes.len(), &mut |scalar, offset| {
            if outcome.is_ok() {
                let size = scalar.bytes() as usize;
                outcome = self
                    .bits(scalar, position)
                    .map(|bits| bytes[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]));
                position += 1;
            }
        });
        outcome
    }

    /// Sets texels whose channels are each a `scalar`. Floats are colours, from 0 to 1 by default.
    pub fn fill_texels(&self, scalar: Scalar, bytes: &mut [u8]) -> Result<(), String> {
        let range = self.range.or(scalar.is_float().then_some([0.0, 1.0]));
        let channels = layout::array_of(&DataType::Scalar { scalar }, scalar.bytes());
        Random { range, ..self.clone() }.fill(&channels, bytes)
    }

    fn bits(&self, scalar: Scalar, position: u64) -> Result<u64, String> {
        let noise = mix(self.seed.wrapping_add(position.wrapping_mul(GOLDEN_GAMMA)));
        let [low, high] = match scalar {
            Scalar::Bool => return Ok(noise & 1),
            Scalar::Address => return Err("an address cannot be random".into()),
            _ if scalar.is_float() => self.range.unwrap_or([-1.0, 1.0]),
            _ if scalar.is_signed() => self.range.unwrap_or([-INTEGER_BOUND, INTEGER_BOUND]),
            _ => self.range.unwrap_or([0.0, INTEGER_BOUND]),
        };
        let misfit = || format!("the range {low}..{high} does not fit {}", scalar.name());
        if scalar.is_float() {
            let share = (noise >> 11) as f64 / (1u64 << 53) as f64;
            return scalar.fit_float(low * (1.0 - share) + high * share).ok_or_else(misfit);
        }
        let (first, end) = (low.ceil() as i128, high.ceil() as i128);
        if first >= end || scalar.fit_integer(first).and(scalar.fit_integer(end - 1)).is_none() {
            return Err(misfit());
        }
        let step = (u128::from(noise) * (end - first) as u128) >> u64::BITS;
        scalar.fit_integer(first + step as i128).ok_or_else(misfit)
    }
}

const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// One step of SplitMix64. It is spelled out here so that no update of a library changes the values.
fn mix(state: u64) -> u64 {
    let mut bits = state.wrapping_add(GOLDEN_GAMMA);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
