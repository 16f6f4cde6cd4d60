//! A subgroup's registers: for each, a row with one scalar for each lane.
//!
//! The low and the high words of the scalars lie apart, so that ops on 32 bits run over dense rows, which the host's
//! compiler vectorises.

use std::ops::Range;

use crate::program::Reg;
use crate::rows::RowKernel;

#[derive(Default)]
pub struct Registers {
    low: Vec<u32>,
    /// A row counts as zeros, whatever it holds, unless its register `is_wide`.
    high: Vec<u32>,
    is_wide: Vec<bool>,
    width: usize,
    pinned: Reg,
}

impl Registers {
    /// Registers from `-pinned` to just below `others`, all zero.
    pub fn new(pinned: usize, others: usize, width: usize) -> Registers {
        let (count, width) = (pinned + others, width.next_multiple_of(4));
        Registers {
            low: vec![0; count * width],
            high: vec![0; count * width],
            is_wide: vec![false; count],
            width,
            pinned: pinned as Reg,
        }
    }

    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        let row = self.number(reg);
        let at = row * self.width + lane;
        let high = if self.is_wide[row] { self.high[at] } else { 0 };
        u64::from(high) << 32 | u64::from(self.low[at])
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, lane: usize, bits: u64) {
        let row = self.number(reg);
        let (at, high) = (row * self.width + lane, (bits >> 32) as u32);
        self.low[at] = bits as u32;
        if self.is_wide[row] {
            self.high[at] = high;
        } else if high != 0 {
            self.widen(row);
            self.high[at] = high;
        }
    }

    /// The low words of a register's lanes.
    #[inline]
    pub fn row(&self, reg: Reg) -> &[u32] {
        &self.low[self.number(reg) * self.width..][..self.width]
    }

    /// The value that all of `lanes` hold, if they agree.
    pub fn uniform(&self, reg: Reg, lanes: Range<usize>) -> Option<u64> {
        let row = self.number(reg);
        let agree = |words: &[u32]| {
            let words = &words[row * self.width..][lanes.clone()];
            words.iter().fold(0, |differences, word| differences | (word ^ words[0])) == 0
        };
        (agree(&self.low) && (!self.is_wide[row] || agree(&self.high))).then(|| self.get(reg, lanes.start))
    }

    /// Gives `lanes` one value. The other lanes become unspecified.
    pub fn fill(&mut self, reg: Reg, lanes: Range<usize>, bits: u64) {
        let (row, high) = (self.number(reg), (bits >> 32) as u32);
        self.low[row * self.width..][lanes.clone()].fill(bits as u32);
        self.is_wide[row] = high != 0;
        if high != 0 {
            self.high[row * self.width..][lanes].fill(high);
        }
    }

    /// Copies `lanes`. The other lanes of `to` become unspecified.
    #[inline]
    pub fn copy(&mut self, to: Reg, from: Reg, lanes: Range<usize>) {
        let [to, from] = [to, from].map(|reg| self.number(reg));
        let source = from * self.width + lanes.start..from * self.width + lanes.end;
        self.low.copy_within(source.clone(), to * self.width + lanes.start);
        self.is_wide[to] = self.is_wide[from];
        if self.is_wide[from] {
            self.high.copy_within(source, to * self.width + lanes.start);
        }
    }

    /// Copies the lanes of `lanes` for which `chosen` is all ones, and keeps the others. It has a word for each.
    #[inline]
    pub fn merge(&mut self, to: Reg, from: Reg, lanes: Range<usize>, chosen: &[u32]) {
        let [to, from] = [to, from].map(|reg| self.number(reg));
        let [target, start] = [to, from].map(|row| row * self.width + lanes.start);
        let merge = |words: &mut [u32]| {
            let (target, source) = split_rows(words, target, lanes.len());
            for ((target, source), chosen) in target.iter_mut().zip(source(start)).zip(chosen) {
                *target = *target & !chosen | source & chosen;
            }
        };
        merge(&mut self.low);
        if self.is_wide[to] || self.is_wide[from] {
            self.widen(to);
            self.widen(from);
            merge(&mut self.high);
        }
    }

    /// Runs `kernel` on `lanes`. The other lanes of `out`, which is none of `args`, become unspecified.
    #[inline]
    pub fn apply(&mut self, kernel: RowKernel, out: Reg, args: [Reg; 3], lanes: Range<usize>) {
        let (row, pinned, width) = (self.number(out), self.pinned, self.width);
        self.is_wide[row] = false;
        let (out, source) = split_rows(&mut self.low, row * width + lanes.start, lanes.len());
        let arg = |at: usize| source((args[at] + pinned) as usize * width + lanes.start);
        kernel(out, [arg(0), arg(1), arg(2)]);
    }

    #[inline]
    fn number(&self, reg: Reg) -> usize {
        (reg + self.pinned) as usize
    }

    fn widen(&mut self, row: usize) {
        if !std::mem::replace(&mut self.is_wide[row], true) {
            self.high[row * self.width..][..self.width].fill(0);
        }
    }
}

/// The `length` words from `out` on, and a way to read as many from any other place.
#[inline(always)]
fn split_rows<'w>(
    words: &'w mut [u32],
    out: usize,
    length: usize,
) -> (&'w mut [u32], impl Fn(usize) -> &'w [u32]) {
    let (before, rest) = words.split_at_mut(out);
    let (target, after) = rest.split_at_mut(length);
    let (before, after) = (&*before, &*after);
    let source = move |at: usize| {
        let (side, start) = if at < out { (before, at) } else { (after, at - out - length) };
        &side[start..start + length]
    };
    (target, source)
}
