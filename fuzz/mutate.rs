//! Mutations that keep an input's shape. Random bytes seldom get past a reader; these reach the stages behind it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use fastrand::Rng;

/// MessagePack's first byte for a string, to which its length is added.
const SHORT_STRING: u8 = 0xa0;
const MOST_WORDS_OF_A_KIND: usize = 2000;
const EDGE_NUMBERS: [u32; 10] = [0, 1, 2, 3, 5, 64, 255, 65_536, i32::MAX as u32, u32::MAX];

/// Words of one kind can often stand for each other: they start alike, and the same byte follows them.
type Kind = (bool, bool, u8);

static VOCABULARY: LazyLock<Mutex<HashMap<Kind, Vec<Vec<u8>>>>> = LazyLock::new(Mutex::default);

/// `None` if `input` has too little to work on.
pub fn reshape(input: &[u8], is_spirv: bool, rng: &mut Rng) -> Option<Vec<u8>> {
    match rng.u8(..5) {
        _ if is_spirv => replace_spirv_word(input, rng),
        0 if input.is_ascii() => move_line(input, rng),
        _ => replace_word(input, rng),
    }
}

/// Replaces one use of a name or a number, or all its uses, which keeps types in agreement.
fn replace_word(input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let words = words_in(input);
    let kind_of = |word: &Range<usize>| {
        let (first, after) = (input[word.start], input.get(word.end).copied().filter(u8::is_ascii));
        (first.is_ascii_uppercase(), first.is_ascii_digit(), after.unwrap_or(0))
    };
    let mut vocabulary = VOCABULARY.lock().expect("no panic under the lock");
    let sample = rng.choice(&words)?;
    let known = vocabulary.entry(kind_of(sample)).or_default();
    if known.len() < MOST_WORDS_OF_A_KIND && !known.iter().any(|word| *word == input[sample.clone()]) {
        known.push(input[sample.clone()].to_vec());
    }

    let old = rng.choice(&words)?;
    let new = match rng.bool() {
        true if kind_of(old).1 => rng.choice(EDGE_NUMBERS)?.to_string().into_bytes(),
        true => rng.choice(vocabulary.get(&kind_of(old))?)?.clone(),
        false => {
            let alike: Vec<_> = words.iter().filter(|word| kind_of(word) == kind_of(old)).collect();
            input[rng.choice(alike)?.clone()].to_vec()
        }
    };
    let (replaces_all, mut output) = (rng.bool(), input.to_vec());
    for word in words.iter().rev() {
        if word == old || replaces_all && input[word.clone()] == input[old.clone()] {
            output.splice(word.clone(), new.iter().copied());
            if let Some(length) = output[..word.start].last_mut().filter(|byte| **byte & 0xe0 == SHORT_STRING)
            {
                *length = length.wrapping_add(new.len() as u8).wrapping_sub(word.len() as u8);
            }
        }
    }
    Some(output)
}

fn words_in(input: &[u8]) -> Vec<Range<usize>> {
    let mut start = 0;
    let pieces = input.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').map(|piece| {
        start += piece.len() + 1;
        start - piece.len() - 1..start - 1
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// Drops, moves or copies a line, which is mostly one statement.
fn move_line(input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut lines: Vec<&[u8]> = input.split_inclusive(|&byte| byte == b'\n').collect();
    let from = rng.choice(0..lines.len())?;
    let line = if rng.bool() { lines.remove(from) } else { lines[from] };
    if rng.u8(..4) > 0 {
        lines.insert((from + rng.usize(..16)).saturating_sub(8).min(lines.len()), line);
    }
    Some(lines.concat())
}

/// A neighbouring number is often the id of a like value, or a like opcode.
fn replace_spirv_word(input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let mut words: Vec<u32> = input.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let position = rng.choice(0..words.len())?;
    words[position] = match rng.u8(..4) {
        0 => *rng.choice(&words)?,
        1 => rng.choice(EDGE_NUMBERS)?,
        _ => words[position].wrapping_add_signed(rng.i32(-4..=4)),
    };
    Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
}
