// Between the text of a field and the bytes of a buffer, by the reflection's type.

/**
 * @import { Scalar, ValueType } from "../package/types/index.js"
 * @typedef {Record<"time" | "size" | "pointer", number[]>} Live What a field may name in place of a value.
 * @typedef {{ bytes: number, range?: number[], get(view: DataView, at: number): number, set(view: DataView, at: number, value: number): void }} Codec
 */

const MOST_ELEMENTS = 1 << 22;
const MOST_SHOWN = 256;
/** @type {Record<string, (index: number, isFloat: boolean) => number>} */
const FILLS = { zeros: () => 0, ramp: (index) => index, random: (index, isFloat) => (isFloat ? scramble(index) / 2 ** 32 : scramble(index) % 100) };

/** @type {Partial<Record<Scalar, Codec>>} Those that WebGPU's buffers can hold. */
const CODECS = {
  Bool: codec("Uint32", 4, [0, 1]),
  I8: codec("Int8", 1, [-(2 ** 7), 2 ** 7 - 1]),
  U8: codec("Uint8", 1, [0, 2 ** 8 - 1]),
  I16: codec("Int16", 2, [-(2 ** 15), 2 ** 15 - 1]),
  U16: codec("Uint16", 2, [0, 2 ** 16 - 1]),
  I32: codec("Int32", 4, [-(2 ** 31), 2 ** 31 - 1]),
  U32: codec("Uint32", 4, [0, 2 ** 32 - 1]),
  F16: codec("Float16", 2),
  F32: codec("Float32", 4),
};

/** @param {string} text */
export function isLive(text) {
  return ["time", "pointer"].includes(text.trim());
}

/**
 * @param {string} text JSON; a name from `live`; or `zeros`, `ramp` or `random`, with `:COUNT` for a run-time array.
 * @param {ValueType} type
 * @param {Live} live
 */
export function encode(text, type, live) {
  const [, word, count] = text.trim().match(/^([a-z]+)(?::(\d+))?$/) ?? [];
  if (Object.hasOwn(FILLS, word)) return fill(type, FILLS[word], count === undefined ? undefined : Number(count));
  const value = Object.hasOwn(live, word) ? fit(live[/** @type {keyof Live} */ (word)], type) : parse(text);
  const length = Array.isArray(value) ? value.length : 1;
  const view = new DataView(new ArrayBuffer(sizeOf(type, length)));
  write(view, 0, type, value, length);
  return new Uint8Array(view.buffer);
}

/**
 * As JSON, but with each float's fewest digits, and with only the start of a long array.
 * @param {DataView} view It may end early.
 * @param {number} at
 * @param {ValueType} type
 * @param {number} length That of a run-time array.
 * @returns {string}
 */
export function show(view, at, type, length, budget = { left: MOST_SHOWN }) {
  if (type.kind === "scalar") {
    const { bytes, get } = codecOf(type.scalar);
    budget.left--;
    return at + bytes > view.byteLength ? "…" : spell(get(view, at), type.scalar);
  }
  const shown = [];
  for (const part of partsOf(type, length)) {
    const text = budget.left > 0 && show(view, at + part.offset, part.type, 0, budget);
    shown.push(!text ? "…" : type.kind === "struct" ? `"${part.key}": ${text}` : text);
    if (!text) break;
  }
  return type.kind === "struct" ? `{${shown.join(", ")}}` : `[${shown.join(", ")}]`;
}

/**
 * @param {ValueType} type
 * @param {number} length That of a run-time array.
 */
export function sizeOf(type, length) {
  switch (type.kind) {
    case "scalar":
      return codecOf(type.scalar).bytes;
    case "vector":
      return codecOf(type.scalar).bytes * type.lanes;
    case "matrix":
      return type.columns * type.stride;
    case "array":
      return (type.length ?? length) * type.stride;
    case "struct":
      return type.size;
  }
}

/**
 * As NZSL spells it.
 * @param {ValueType} type
 * @returns {string}
 */
export function nameOf(type) {
  if (type.kind === "struct") return type.name;
  if (type.kind === "array") return type.length === null ? `dyn_array[${nameOf(type.element)}]` : `array[${nameOf(type.element)}, ${type.length}]`;
  const scalar = type.scalar.toLowerCase();
  return type.kind === "scalar" ? scalar : `${type.kind === "vector" ? `vec${type.lanes}` : `mat${type.columns}x${type.rows}`}[${scalar}]`;
}

/**
 * @param {ValueType} type
 * @param {number} length That of a run-time array.
 * @returns {Generator<{ key: string | number, offset: number, type: ValueType }>}
 */
function* partsOf(type, length) {
  if (type.kind === "struct") {
    for (const member of type.members) yield { ...member, key: member.name };
  } else if (type.kind === "array") {
    for (let key = 0; key < (type.length ?? length); key++) yield { key, offset: key * type.stride, type: type.element };
  } else if (type.kind === "matrix") {
    const { scalar, rows: lanes } = type;
    for (let key = 0; key < type.columns; key++) yield { key, offset: key * type.stride, type: { kind: "vector", scalar, lanes } };
  } else if (type.kind === "vector") {
    const { scalar } = type;
    for (let key = 0; key < type.lanes; key++) yield { key, offset: key * codecOf(scalar).bytes, type: { kind: "scalar", scalar } };
  }
}

/**
 * @param {DataView} view
 * @param {number} at
 * @param {ValueType} type
 * @param {any} value Any JSON, which this checks. A struct's members may be left out.
 * @param {number} length That of a run-time array.
 */
function write(view, at, type, value, length) {
  const refuse = (why = "") => new Error(`${JSON.stringify(value).slice(0, 40)} is no ${nameOf(type)}${why}`);
  if (type.kind === "scalar") {
    const { range, set } = codecOf(type.scalar);
    const number = type.scalar === "Bool" && typeof value === "boolean" ? Number(value) : value;
    if (typeof number !== "number" || (range && !(Number.isInteger(number) && range[0] <= number && number <= range[1]))) throw refuse();
    return set(view, at, number);
  }
  const parts = [...partsOf(type, length)];
  if (type.kind === "struct") {
    if (typeof value !== "object" || !value || Array.isArray(value)) throw refuse();
    const stray = Object.keys(value).find((name) => !parts.some((part) => part.key === name));
    if (stray) throw refuse(`, which has no member ${stray}`);
  } else if (!Array.isArray(value) || value.length !== parts.length) {
    throw refuse();
  }
  for (const part of parts) if (Object.hasOwn(value, part.key)) write(view, at + part.offset, part.type, value[part.key], 0);
}

/**
 * @param {ValueType} type
 * @param {typeof FILLS[string]} valueAt
 * @param {number | undefined} length
 */
function fill(type, valueAt, length) {
  const isOpen = type.kind === "array" && type.length === null;
  if (isOpen && length === undefined) throw new Error("give the length, as in ramp:64");
  if (!isOpen && length !== undefined) throw new Error(`${nameOf(type)} has its own length`);
  if (sizeOf(type, length ?? 0) > 4 * MOST_ELEMENTS) throw new Error(`the playground makes at most ${(4 * MOST_ELEMENTS) >> 20} MiB`);
  const view = new DataView(new ArrayBuffer(sizeOf(type, length ?? 0)));
  let index = 0;
  /** @type {(at: number, type: ValueType) => void} */
  const visit = (at, type) => {
    if (type.kind === "scalar") codecOf(type.scalar).set(view, at, valueAt(index++, !codecOf(type.scalar).range));
    else for (const part of partsOf(type, length ?? 0)) visit(at + part.offset, part.type);
  };
  if (valueAt !== FILLS.zeros) visit(0, type);
  return new Uint8Array(view.buffer);
}

/**
 * As many of `lanes` as the type has, and then zeros.
 * @param {number[]} lanes
 * @param {ValueType} type
 */
function fit(lanes, type) {
  const own = "scalar" in type && codecOf(type.scalar).range ? lanes.map(Math.floor) : lanes;
  return type.kind === "vector" ? Array.from({ length: type.lanes }, (_, lane) => own[lane] ?? 0) : own[0];
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("write JSON, or one of time, size, pointer, zeros, ramp and random");
  }
}

/**
 * @param {number} value
 * @param {Scalar} scalar
 */
function spell(value, scalar) {
  if (scalar === "Bool") return String(value !== 0);
  if (!scalar.startsWith("F") || !Number.isFinite(value)) return String(value);
  const round = scalar === "F32" ? Math.fround : Math.f16round;
  let digits = 1;
  while (round(Number(value.toPrecision(digits))) !== value) digits++;
  return Object.is(value, -0) ? "-0" : String(Number(value.toPrecision(digits)));
}

/** @param {Scalar} scalar */
function codecOf(scalar) {
  const found = CODECS[scalar];
  if (!found) throw new Error(`the playground has no values of ${scalar.toLowerCase()}; krun has`);
  return found;
}

/**
 * @param {"Int8" | "Uint8" | "Int16" | "Uint16" | "Int32" | "Uint32" | "Float16" | "Float32"} name
 * @param {number} bytes
 * @param {number[]} [range]
 * @returns {Codec}
 */
function codec(name, bytes, range) {
  return { bytes, range, get: (view, at) => view[`get${name}`](at, true), set: (view, at, value) => view[`set${name}`](at, value, true) };
}

/**
 * The same in every run, so that only an edit changes a result.
 * @param {number} index
 */
function scramble(index) {
  let bits = Math.imul(index + 1, 0x9e3779b1);
  for (const shift of [16, 13]) bits = Math.imul(bits ^ (bits >>> shift), 0x85ebca6b);
  return (bits ^ (bits >>> 16)) >>> 0;
}
