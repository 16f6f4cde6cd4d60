// Turns Kiln's print buffer into lines of text, the same that `krun` shows. It stands alone: copy it freely.
//
//   const { lines, dropped } = decodePrints(mappedBytes, reflection.print_sites);
//
// Bind a storage buffer at the resource whose role is "PrintBuffer", and zero its first 16 bytes before each
// submission. The lines are plain text: show them with `textContent`, never as HTML.

/**
 * @typedef {"Bool" | `${"I" | "U"}${8 | 16 | 32 | 64}` | "F16" | "F32" | "F64" | "BF16" | "F8E4M3" | "F8E5M2" | "Address"} Scalar
 * @typedef {{ kind: "scalar", scalar: Scalar }
 *   | { kind: "vector", scalar: Scalar, lanes: number }
 *   | { kind: "matrix", scalar: Scalar, columns: number, rows: number }
 *   | { kind: "array", element: DataType, length: number | null }
 *   | { kind: "struct", name: string, members: { name: string, type: DataType }[] }} DataType
 * @typedef {{ file: string, line: number, column: number }} Position
 * @typedef {{ is_assert: boolean, format: string, arguments: DataType[], position: Position | null }} PrintSite
 * @typedef {{ text: string, isAssert: boolean, position: Position | null, invocation: number[] }} Line
 *   `invocation` is a workgroup's z, y and x and an index in it; or a pixel's y and x.
 * @typedef {{ width: number, zeroFill: boolean, precision: number | null, notation: string }} Style
 * @typedef {string | { scalar: Scalar, bits: bigint }} Piece
 */

export const PRINT_HEADER_BYTES = 16;
const RECORD_PREFIX_WORDS = 5;
const STAGE_SHIFT = 30;
/** @type {Record<string, number>} */
const RADIXES = { x: 16, X: 16, o: 8, b: 2 };
/** @type {Record<string, [number, number]>} The bits of the exponent and of the fraction. */
const SMALL_FLOATS = { F16: [5, 10], BF16: [8, 7], F8E4M3: [4, 3], F8E5M2: [5, 2] };

/**
 * @param {ArrayBuffer | ArrayBufferView} buffer The whole print buffer.
 * @param {PrintSite[]} sites The reflection's `print_sites`.
 * @returns {{ lines: Line[], dropped: number, droppedAsserts: number }} Lines by stage, then invocation, then
 *   program order; and how many lines, and asserts among them, found the buffer full.
 */
export function decodePrints(buffer, sites) {
  // A view need not start at a whole word.
  const bytes = ArrayBuffer.isView(buffer) ? buffer.buffer.slice(buffer.byteOffset, buffer.byteOffset + buffer.byteLength) : buffer;
  const all = new Uint32Array(bytes, 0, bytes.byteLength >>> 2);
  const [used = 0, dropped = 0, droppedAsserts = 0] = all;
  const words = all.subarray(PRINT_HEADER_BYTES / 4, PRINT_HEADER_BYTES / 4 + used);
  const records = [];
  for (let at = 0; at + RECORD_PREFIX_WORDS <= words.length; ) {
    const [first, ...invocation] = words.subarray(at, (at += RECORD_PREFIX_WORDS));
    const site = sites[first & ((1 << STAGE_SHIFT) - 1)];
    const nextWord = () => BigInt(words[at++] ?? 0);
    const values = site?.arguments.map((type) => readValue(type, nextWord));
    if (!values || at > words.length) break;
    const line = { text: fill(site.format, values), isAssert: site.is_assert, position: site.position, invocation };
    records.push({ line, order: [first >>> STAGE_SHIFT, ...invocation] });
  }
  records.sort((a, b) => a.order.map((word, index) => word - b.order[index]).find(Boolean) ?? 0);
  return { lines: records.map((record) => record.line), dropped, droppedAsserts };
}

/**
 * A value's scalars, with the punctuation around them.
 * @param {DataType} type
 * @param {() => bigint} nextWord
 * @returns {Piece[]}
 */
function readValue(type, nextWord) {
  /** @type {(open: string, length: number, part: DataType, close: string) => Piece[]} */
  const list = (open, length, part, close) => {
    const parts = Array.from({ length }, (_, index) => [index ? ", " : "", ...readValue(part, nextWord)]);
    return [open, ...parts.flat(), close];
  };
  switch (type.kind) {
    case "scalar":
      return [{ scalar: type.scalar, bits: nextWord() | (/64|Address/.test(type.scalar) ? nextWord() << 32n : 0n) }];
    case "vector":
      return list("(", type.lanes, { kind: "scalar", scalar: type.scalar }, ")");
    case "matrix":
      return list("(", type.columns, { kind: "vector", scalar: type.scalar, lanes: type.rows }, ")");
    case "array":
      return list("[", type.length ?? 0, type.element, "]");
    case "struct": {
      const members = type.members.flatMap((member, index) => [
        `${index ? "," : " {"} ${member.name}: `,
        ...readValue(member.type, nextWord),
      ]);
      return [type.name, ...members, members.length ? " }" : ""];
    }
  }
}

/**
 * @param {string} format
 * @param {Piece[][]} values
 */
function fill(format, values) {
  let next = 0;
  const placeholder = /\{\{|\}\}|\{(\d*)(?::(\d*)(?:\.(\d+))?([xXobe]?))?\}/g;
  return format.replace(placeholder, (whole, position, width = "", precision, notation = "") => {
    if (position === undefined) return whole[0];
    const zeroFill = width.length > 1 && width.startsWith("0");
    const style = { width: Number(width), zeroFill, precision: precision ? Number(precision) : null, notation };
    const pieces = values[position ? Number(position) : next++];
    return pieces.map((piece) => (typeof piece === "string" ? piece : show(piece.scalar, piece.bits, style))).join("");
  });
}

/**
 * @param {Scalar} scalar
 * @param {bigint} bits
 * @param {Style} style
 */
function show(scalar, bits, style) {
  if (scalar === "Bool") return String(bits !== 0n).padEnd(style.width);
  const text = spell(scalar, bits, style);
  const sign = style.zeroFill && text.startsWith("-") ? "-" : "";
  return sign + text.slice(sign.length).padStart(style.width - sign.length, style.zeroFill ? "0" : " ");
}

/**
 * @param {Scalar} scalar
 * @param {bigint} bits
 * @param {Style} style
 */
function spell(scalar, bits, { precision, notation }) {
  if (notation in RADIXES) {
    const digits = bits.toString(RADIXES[notation]);
    return notation === "X" ? digits.toUpperCase() : digits;
  }
  if (scalar === "Address") return `0x${bits.toString(16)}`;
  if (/^[IU]/.test(scalar)) {
    const integer = scalar.startsWith("I") ? BigInt.asIntN(Number(scalar.slice(1)), bits) : bits;
    if (notation !== "e") return String(integer);
    return integer < 0n ? `-${scientific(-integer, 0, precision)}` : scientific(integer, 0, precision);
  }
  const number = toNumber(scalar, bits);
  if (Number.isNaN(number)) return "NaN";
  const sign = number < 0 || Object.is(number, -0) ? "-" : "";
  const size = Math.abs(number);
  if (size === Infinity) return `${sign}inf`;
  const [digits, power] = precision === null ? shortestDecimal(scalar, size) : exactDecimal(size);
  const magnitude = Number(`${digits}e${power}`);
  const isExtreme = precision === null && magnitude !== 0 && (magnitude < 1e-4 || magnitude >= 1e16);
  if (notation === "e" || isExtreme) return sign + scientific(digits, power, precision);
  const decimals = precision ?? Math.max(1, -power);
  const text = String(shift(digits, power + decimals)).padStart(decimals + 1, "0");
  return sign + (decimals ? `${text.slice(0, -decimals)}.${text.slice(-decimals)}` : text);
}

/**
 * @param {Scalar} scalar
 * @param {bigint} bits
 */
function toNumber(scalar, bits) {
  if (!(scalar in SMALL_FLOATS)) {
    const view = new DataView(new ArrayBuffer(8));
    view.setBigUint64(0, bits, true);
    return scalar === "F32" ? view.getFloat32(0, true) : view.getFloat64(0, true);
  }
  const [exponents, fractions] = SMALL_FLOATS[scalar].map((count) => 2 ** count);
  const [fraction, exponent] = [Number(bits) % fractions, Math.floor(Number(bits) / fractions) % exponents];
  const sign = Number(bits) < exponents * fractions ? 1 : -1;
  // F8E4M3 has no infinity, and only one NaN of each sign.
  const isFinite = exponent < exponents - 1 || (scalar === "F8E4M3" && fraction < fractions - 1);
  if (!isFinite) return fraction ? NaN : sign * Infinity;
  return sign * (Math.sign(exponent) + fraction / fractions) * 2 ** (Math.max(exponent, 1) - exponents / 2 + 1);
}

/**
 * The fewest digits that read back as `size`, and the power of ten that scales them.
 * @param {Scalar} scalar
 * @param {number} size
 * @returns {[bigint, number]}
 */
function shortestDecimal(scalar, size) {
  const round = scalar === "F16" ? roundToHalf : scalar === "F64" ? Number : Math.fround;
  const [digits, power] = exactDecimal(size);
  for (let dropped = String(digits).length - 1; ; dropped--) {
    // As in Rust, a tie rounds up here; `krun` finds the digits of an f16 in another way.
    const rounded = shift(scalar === "F16" ? digits * 10n : digits * 10n + 1n, -dropped - 1);
    if (round(Number(`${rounded}e${power + dropped}`)) === size) return withoutZeros(rounded, power + dropped);
  }
}

/** @param {number} size */
function roundToHalf(size) {
  // The sum has the unit of an f16 of this size, so the addition does the rounding.
  const bias = 2 ** (Math.max(Math.floor(Math.log2(size)), -14) + 42);
  return size + bias - bias;
}

/**
 * @param {number} size
 * @returns {[bigint, number]}
 */
function exactDecimal(size) {
  let halvings = 0;
  for (; !Number.isInteger(size); halvings++) size *= 2;
  return [BigInt(size) * 5n ** BigInt(halvings), -halvings];
}

/**
 * @param {bigint} digits
 * @param {number} power
 * @returns {[bigint, number]}
 */
function withoutZeros(digits, power) {
  return digits !== 0n && digits % 10n === 0n ? withoutZeros(digits / 10n, power + 1) : [digits, power];
}

/**
 * `digits` times ten to the `power`, rounded to an integer with ties to even.
 * @param {bigint} digits
 * @param {number} power
 */
function shift(digits, power) {
  if (power >= 0) return digits * 10n ** BigInt(power);
  const unit = 10n ** BigInt(-power);
  const [quotient, twiceRest] = [digits / unit, 2n * (digits % unit)];
  return twiceRest > unit || (twiceRest === unit && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/**
 * @param {bigint} digits
 * @param {number} power
 * @param {number | null} precision
 */
function scientific(digits, power, precision) {
  const length = String(digits).length;
  const kept = 1 + (precision ?? String(withoutZeros(digits, 0)[0]).length - 1);
  const text = String(shift(digits, kept - length)).padStart(kept, "0");
  // Rounding up may add a digit.
  const exponent = power + length - 1 + text.length - kept;
  return `${text[0]}${kept > 1 ? "." : ""}${text.slice(1, kept)}e${exponent}`;
}
