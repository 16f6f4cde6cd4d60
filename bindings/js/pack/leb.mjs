// WebAssembly's numbers, in LEB128.

export class Reader {
  at = 0;

  /** @param {Buffer} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  byte() {
    return this.bytes[this.at++];
  }

  /** @param {number} length */
  take(length) {
    return this.bytes.subarray(this.at, (this.at += length));
  }

  /** The bytes of one number, of either sign. */
  digits() {
    const start = this.at;
    while (this.byte() & 0x80);
    return this.bytes.subarray(start, this.at);
  }

  unsigned() {
    return this.digits().reduceRight((value, digit) => value * 0x80 + (digit & 0x7f), 0);
  }

  /** Bytes that follow their length. */
  sized() {
    return this.take(this.unsigned());
  }

  /**
   * @template T
   * @param {(index: number) => T} read
   */
  list(read) {
    return Array.from({ length: this.unsigned() }, (_, index) => read(index));
  }
}

/**
 * @param {number} value
 * @returns {number[]}
 */
export function unsigned(value) {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...unsigned(value >>> 7)];
}

/**
 * A signed number without the digits that only repeat its sign.
 * @param {Buffer} digits
 */
export function shortestSigned(digits) {
  const kept = [...digits];
  while (kept.length > 1 && kept[kept.length - 1] === (kept[kept.length - 2] & 0x40 ? 0x7f : 0)) {
    kept.pop();
    kept[kept.length - 1] &= 0x7f;
  }
  return kept;
}

/** @param {Uint8Array} bytes */
export function sized(bytes) {
  return Buffer.concat([Buffer.from(unsigned(bytes.length)), bytes]);
}

/** @param {Uint8Array[]} items */
export function list(items) {
  return Buffer.concat([Buffer.from(unsigned(items.length)), ...items]);
}
