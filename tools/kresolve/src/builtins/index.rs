//! Finds a predeclared name. Every declaration and every use of a type asks, so the table is hashed, and made when
//! Kiln is compiled.

use super::LISTED;

const SLOTS: usize = (2 * LISTED.len()).next_power_of_two();

/// Positions in [`LISTED`], each in the first free slot from its hash on.
static TABLE: [Option<u16>; SLOTS] = {
    let mut table = [None; SLOTS];
    let mut position = 0;
    while position < LISTED.len() {
        let mut slot = hash(LISTED[position].0);
        while table[slot].is_some() {
            slot = (slot + 1) % SLOTS;
        }
        table[slot] = Some(position as u16);
        position += 1;
    }
    table
};

/// Where [`LISTED`] has `name`.
pub fn position(name: &str) -> Option<usize> {
    let candidates = (hash(name)..).map_while(|slot| TABLE[slot % SLOTS]);
    candidates.map(usize::from).find(|&position| LISTED[position].0 == name)
}

/// The length and three bytes tell these names apart well enough.
const fn hash(name: &str) -> usize {
    let bytes = name.as_bytes();
    let &[first, .., last] = bytes else { return 0 };
    let key = u32::from_le_bytes([first, bytes[bytes.len() / 2], last, bytes.len() as u8]);
    (key.wrapping_mul(0x9e37_79b1) >> 16) as usize % SLOTS
}
