//! The print buffer's layout, and the host's decoder.
//!
//! The buffer is `u32` words: four of header, which the host zeroes before each launch, and then records. A
//! record is its site's index with the stage in the top two bits, four words that say who printed it, and each
//! scalar of the arguments: two words if it has 64 bits, low first, and else one. Only the first word is written
//! of a record that runs past the end.

use kiln_ir::Stage;
use kiln_ir::reflect::{Invocation, Line, PrintSite, Printed};

pub const PRINT_HEADER_BYTES: usize = 4 * HEADER.len();

/// The header's words: how many words the records have asked for, how many lines found no room, how many of
/// those were asserts, and one more than the site of one of them.
pub(super) const HEADER: [&str; 4] = ["used", "dropped", "dropped_asserts", "dropped_site"];
/// The words of a record before its arguments.
pub(super) const RECORD_PREFIX: u32 = 5;
pub(super) const STAGE_SHIFT: u32 = 30;

/// How much of a print buffer that starts with `header` is in use. May be more than the buffer holds.
pub fn used_print_bytes(header: &[u8]) -> usize {
    PRINT_HEADER_BYTES + 4 * header.first_chunk().map_or(0, |&used| u32::from_le_bytes(used)) as usize
}

/// What a launch left in the print buffer.
pub fn decode_prints(buffer: &[u8], sites: &[PrintSite]) -> Printed {
    let used = &buffer[..used_print_bytes(buffer).min(buffer.len())];
    let words: Vec<u32> = used.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let Some((&[_, dropped, dropped_asserts, dropped_site], mut records)) = words.split_first_chunk() else {
        return Printed::default();
    };
    let mut spellings = vec![None; sites.len()];
    let mut lines = Vec::new();
    while let Some((&[first, a, b, c, d], rest)) = records.split_first_chunk() {
        let index = (first & ((1 << STAGE_SHIFT) - 1)) as usize;
        let Some(site) = sites.get(index) else { break };
        let (scalars, fields) = spellings[index].get_or_insert_with(|| (site.scalars(), site.fields()));
        let mut rest = rest.iter();
        let mut word = || rest.next().map(|&word| u64::from(word));
        let bits =
            scalars.iter().map(|scalar| Some(word()? | if scalar.bytes() == 8 { word()? << 32 } else { 0 }));
        let Some(bits) = bits.collect::<Option<Vec<u64>>>() else { break };
        let invocation = match first >> STAGE_SHIFT {
            stage if stage == Stage::Vertex as u32 => Invocation::Vertex { instance: a, vertex: b },
            stage if stage == Stage::Fragment as u32 => Invocation::Fragment { y: a, x: b },
            _ => Invocation::Compute { z: a, y: b, x: c, index: d },
        };
        lines.push(site.line(fields, &bits, invocation));
        records = rest.as_slice();
    }
    // One invocation's records lie in program order, and the sort is stable.
    lines.sort_by_key(|line| line.invocation);
    if let Some(site) = dropped_site.checked_sub(1).and_then(|index| sites.get(index as usize)) {
        lines.push(Line::of_dropped_assert(site));
    }
    Printed { lines, dropped: dropped.into(), dropped_asserts: dropped_asserts.into() }
}
