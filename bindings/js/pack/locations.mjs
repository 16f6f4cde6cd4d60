// Sets the column of each place that may panic to 1. A report needs only the file and the line.

import { Reader } from "./leb.mjs";

/** Rust's `Location` is four words: the address of a path, its length, a line and a column. */
const WORD = 4;
const LOCATION_BYTES = 4 * WORD;
const LONGEST_PATH = 300;
const LAST_COLUMN = 1000;
/** A zero follows each path. */
const PATH_END = Buffer.from(".rs\0");

/** @param {Buffer} section The data section, which is changed in place. */
export function dropColumns(section) {
  const reader = new Reader(section);
  const segments = reader.list(() => {
    // The plainest kind of segment, and its address: `i32.const`, a number, `end`.
    if (reader.byte() !== 0 || reader.byte() !== 0x41) throw new Error("a segment of data is not at a constant address");
    const [address] = [reader.unsigned(), reader.byte()];
    return { address, bytes: reader.sized() };
  });
  for (const { address, bytes } of segments) {
    for (let at = -address & (WORD - 1); at + LOCATION_BYTES <= bytes.length; at += WORD) {
      const [path, length, , column] = [0, 1, 2, 3].map((word) => bytes.readUInt32LE(at + word * WORD));
      const start = path - address;
      if (start < 0 || length > LONGEST_PATH || column > LAST_COLUMN) continue;
      if (bytes.subarray(start, start + length + 1).subarray(-PATH_END.length).equals(PATH_END)) bytes.writeUInt32LE(1, at + 3 * WORD);
    }
  }
}
