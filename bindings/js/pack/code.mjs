// Finds the calls in a function's code. It knows the instructions that Rust's target uses, and refuses any other.

import { Reader, shortestSigned, unsigned } from "./leb.mjs";
import { groupLocals } from "./locals.mjs";

const CALL = 0x10;
const BRANCH_TABLE = 0x0e;
const PREFIX = 0xfc;

/** @typedef {"unsigned" | "signed" | "local" | "alignment" | 4 | 8} Immediate A number in LEB128, or so many bytes. */

/** @type {[first: number, last: number, Immediate[]][]} An opcode after the prefix has 0xfc00 added. */
const IMMEDIATES = [
  [0x00, 0x01, []], // unreachable, nop
  [0x02, 0x04, ["signed"]], // block, loop, if
  [0x05, 0x05, []], // else
  [0x0b, 0x0b, []], // end
  [0x0c, 0x0d, ["unsigned"]], // br, br_if
  [0x0f, 0x0f, []], // return
  [0x11, 0x11, ["unsigned", "unsigned"]], // call_indirect
  [0x1a, 0x1b, []], // drop, select
  [0x20, 0x22, ["local"]], // local.get, local.set, local.tee
  [0x23, 0x24, ["unsigned"]], // global.get, global.set
  [0x28, 0x3e, ["alignment", "unsigned"]], // loads and stores
  [0x3f, 0x40, ["unsigned"]], // memory.size, memory.grow
  [0x41, 0x42, ["signed"]], // integer constants
  [0x43, 0x43, [4]], // f32.const
  [0x44, 0x44, [8]], // f64.const
  [0x45, 0xc4, []], // arithmetic
  [0xfc00, 0xfc07, []], // saturating conversions
  [0xfc0a, 0xfc0a, ["unsigned", "unsigned"]], // memory.copy
  [0xfc0b, 0xfc0b, ["unsigned"]], // memory.fill
];

/** @type {Immediate[][]} */
const BY_OPCODE = Array(0x10000);
for (const [first, last, immediates] of IMMEDIATES) BY_OPCODE.fill(immediates, first, last + 1);

/**
 * Cuts a body at each callee's index, and spells its other numbers as briefly and as uniformly as it can.
 * @param {Buffer} body
 * @param {number} params How many its function has.
 * @returns {{ runs: Buffer[], callees: number[] }} A callee stands between each two runs.
 */
export function splitAtCalls(body, params) {
  const reader = new Reader(body);
  const { declarations, renumber } = groupLocals(reader, params);
  let run = declarations;
  const runs = [];
  const callees = [];
  while (!reader.isDone) {
    let opcode = reader.byte();
    run.push(opcode);
    if (opcode === CALL) {
      callees.push(reader.unsigned());
      runs.push(Buffer.from(run));
      run = [];
      continue;
    }
    if (opcode === BRANCH_TABLE) {
      const labels = reader.list(() => reader.unsigned());
      run.push(...[labels.length, ...labels, reader.unsigned()].flatMap(unsigned));
      continue;
    }
    if (opcode === PREFIX) {
      run.push(reader.byte());
      opcode = (PREFIX << 8) | run[run.length - 1];
    }
    if (!BY_OPCODE[opcode]) throw new Error(`the opcode 0x${opcode.toString(16)} is not in the table of code.mjs`);
    for (const immediate of BY_OPCODE[opcode]) run.push(...respell(immediate, reader, renumber));
  }
  return { runs: [...runs, Buffer.from(run)], callees };
}

/**
 * @param {Immediate} immediate
 * @param {Reader} reader
 * @param {(index: number) => number} renumberLocal
 */
function respell(immediate, reader, renumberLocal) {
  switch (immediate) {
    case "unsigned":
      return unsigned(reader.unsigned());
    case "signed":
      return shortestSigned(reader.digits());
    case "local":
      return unsigned(renumberLocal(reader.unsigned()));
    case "alignment":
      // It is only a hint, and one byte is right for every access.
      reader.unsigned();
      return [0];
    default:
      return reader.take(immediate);
  }
}
