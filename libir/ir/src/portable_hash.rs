//! A 64-bit hash that is the same on every platform, for hashes that bear on the output. That of the hash tables is
//! as wide as a pointer, and so has 32 bits in WebAssembly.

use std::hash::{Hash, Hasher};

/// `key` must hold no slice of `usize`, which is hashed as bytes.
pub fn portable_hash(key: impl Hash) -> u64 {
    let mut state = State(0);
    key.hash(&mut state);
    state.finish()
}

/// A polynomial in an odd number, with a term for each word.
struct State(u64);

impl Hasher for State {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.write_u64(u64::from_le_bytes(word));
            // A product carries only upwards, so changes in the top bits of two words could cancel.
            self.0 = self.finish();
        }
    }

    #[inline]
    fn write_u8(&mut self, word: u8) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u16(&mut self, word: u16) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.0 = self.0.wrapping_add(word).wrapping_mul(0xf135_7aea_2e62_a9c5);
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    #[inline]
    fn write_isize(&mut self, word: isize) {
        self.write_u64(word as u64);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }
}
