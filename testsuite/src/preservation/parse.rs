//! Reads a module as a flat list. rspirv's own loader has no place for `OpExecutionModeId` or debug information.

use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader};
use rspirv::spirv::Op;

const HEADER_WORDS: usize = 5;

/// `bytes` must be valid and little-endian.
pub fn instructions(bytes: &[u8]) -> Result<Vec<Instruction>, String> {
    let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let mut list = List(Vec::new());
    rspirv::binary::parse_words(without_constant_expressions(&words), &mut list)
        .map_err(|cause| format!("rspirv: {cause}"))?;
    Ok(list.0)
}

/// Makes each `OpSpecConstantOp` an `OpUndef`: rspirv cannot parse all of them, and no fact needs their operands.
fn without_constant_expressions(words: &[u32]) -> Vec<u32> {
    let (header, mut rest) = words.split_at(HEADER_WORDS.min(words.len()));
    let mut kept = header.to_vec();
    while let Some(&first) = rest.first() {
        let (inst, after) = rest.split_at((first as usize >> 16).clamp(1, rest.len()));
        match *inst {
            [_, ty, id, ..] if first & 0xffff == Op::SpecConstantOp as u32 => {
                kept.extend([3 << 16 | Op::Undef as u32, ty, id])
            }
            _ => kept.extend(inst),
        }
        rest = after;
    }
    kept
}

struct List(Vec<Instruction>);

impl Consumer for List {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: Instruction) -> ParseAction {
        self.0.push(inst);
        ParseAction::Continue
    }
}
