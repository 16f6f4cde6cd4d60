//! Cuts SPIR-V into instructions, by rspirv's grammar.
//!
//! Operands stay words, to be checked where they are read. rspirv's own parser would panic on some damaged
//! input, and cannot read an `OpSpecConstantOp` with several literals, nor source text that is not UTF-8.

use kiln_ir::{Diagnostic, Span};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{MAGIC_NUMBER, Op as Opcode};
use rustc_hash::FxHashMap;

use super::{DAMAGED, damaged};
use kiln_build::Result;

pub type Id = u32;

const HEADER_WORDS: usize = 5;
const FIRST_EXTENSION_OPCODE: u32 = 4096;
/// `SPV_VALVE_mixed_float_dot_product`, which the grammar lacks. Each is `OpDot` with a third operand to add to.
const MIXED_FLOAT_DOTS: std::ops::RangeInclusive<u32> = 6916..=6918;

#[derive(Clone, Copy, Debug)]
pub struct Inst<'w> {
    pub op: Opcode,
    /// The result's type, or 0.
    pub ty: Id,
    /// The result, or 0.
    pub id: Id,
    pub operands: &'w [u32],
    /// In words, from the start of the file.
    pub offset: usize,
    pub span: Span,
}

/// The file's words, in either byte order.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks();
    let decode = match chunks.first() {
        Some(&first) if u32::from_le_bytes(first) == MAGIC_NUMBER => u32::from_le_bytes,
        Some(&first) if u32::from_be_bytes(first) == MAGIC_NUMBER => u32::from_be_bytes,
        _ => {
            return Err(damaged("it does not start with the magic number")
                .help("assembly text goes through `spirv-as` first"));
        }
    };
    if !rest.is_empty() {
        return Err(damaged(format!("its {} bytes are no whole number of words", bytes.len())));
    }
    Ok(chunks.iter().copied().map(decode).collect())
}

pub fn instructions(words: &[u32]) -> Result<Vec<Inst<'_>>> {
    let &[_, version, _, bound, _] =
        words.first_chunk().ok_or_else(|| damaged("it ends within the header"))?;
    if !matches!(version.to_be_bytes(), [0, 1, 0..=6, 0]) {
        return Err(damaged(format!("{version:#010x} is not one of the versions 1.0 to 1.6")));
    }
    let (mut insts, mut offset) = (Vec::new(), HEADER_WORDS);
    let mut grammar = FxHashMap::default();
    while let Some(&first) = words.get(offset) {
        let (count, number) = (first as usize >> 16, first & 0xffff);
        let broken = |problem: &str| damaged(format!("the instruction at byte {:#x} {problem}", offset * 4));
        let opcode = if MIXED_FLOAT_DOTS.contains(&number) { Opcode::Dot as u32 } else { number };
        let known = *grammar.entry(opcode).or_insert_with(|| INSTRUCTION_TABLE.lookup_opcode(opcode));
        let known = known.ok_or_else(|| match number < FIRST_EXTENSION_OPCODE {
            true => broken(&format!("has the unknown opcode {number}")),
            false => unknown_extension(number, &insts),
        })?;
        let all = words.get(offset..offset + count).ok_or_else(|| broken("runs past the end of the file"))?;
        let mut operands = all.get(1..).ok_or_else(|| broken("has no words"))?;
        let mut take = |kind| match known.operands.iter().take(2).any(|operand| operand.kind == kind) {
            true => (operands.split_off_first().copied())
                .filter(|id| (1..bound).contains(id))
                .ok_or_else(|| broken("has an id that is missing or out of bounds")),
            false => Ok(0),
        };
        let (ty, id) = (take(OperandKind::IdResultType)?, take(OperandKind::IdResult)?);
        insts.push(Inst { op: known.opcode, ty, id, operands, offset, span: Span::NONE });
        offset += count;
    }
    Ok(insts)
}

/// An instruction that is newer than our grammar, with the extensions that it may belong to.
fn unknown_extension(opcode: u32, earlier: &[Inst]) -> Diagnostic {
    let extensions = earlier.iter().filter(|inst| inst.op == Opcode::Extension);
    let names: Vec<String> = extensions.map(|inst| format!("`{}`", string(inst.operands).0)).collect();
    let error = super::unsupported(format!("the extension that has the opcode {opcode}"));
    if names.is_empty() { error } else { error.note(format!("the module declares {}", names.join(", "))) }
}

impl<'w> Inst<'w> {
    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands.get(index).copied().ok_or_else(|| self.too_short())
    }

    /// The first operands.
    pub fn words<const N: usize>(&self) -> Result<[u32; N]> {
        self.operands.first_chunk().copied().ok_or_else(|| self.too_short())
    }

    /// The operands from `index` on.
    pub fn rest(&self, index: usize) -> &'w [u32] {
        self.operands.get(index..).unwrap_or(&[])
    }

    /// An operand that is an enumerant.
    pub fn known<T>(&self, index: usize, decode: fn(u32) -> Option<T>) -> Result<T> {
        let word = self.word(index)?;
        decode(word).ok_or_else(|| damaged(format!("`Op{:?}` has the unknown operand {word}", self.op)))
    }

    /// Gives an error this instruction's place.
    pub fn blame(&self, mut error: Diagnostic) -> Diagnostic {
        error.span = error.span.or(self.span);
        let is_placed = error.notes.iter().any(|note| note.message.starts_with("at `Op"));
        if is_placed || error.code != DAMAGED && !error.span.is_none() {
            return error;
        }
        error.note(format!("at `Op{:?}`, byte {:#x}", self.op, self.offset * 4))
    }

    fn too_short(&self) -> Diagnostic {
        damaged(format!("`Op{:?}` lacks an operand", self.op))
    }
}

/// The string that starts `words`, and the words after it.
pub fn string(words: &[u32]) -> (String, &[u32]) {
    let (bytes, rest) = string_bytes(words);
    (String::from_utf8_lossy(&bytes).into_owned(), rest)
}

pub fn string_bytes(words: &[u32]) -> (Vec<u8>, &[u32]) {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    let rest = words.get(bytes.len() / 4 + 1..).unwrap_or(&[]);
    (bytes, rest)
}
