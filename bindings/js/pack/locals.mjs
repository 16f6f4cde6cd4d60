// Numbers a function's locals by type, and then by first use, so that similar code is spelled alike.

import { unsigned } from "./leb.mjs";

/** @import { Reader } from "./leb.mjs" */

/**
 * Reads the declarations that start a body.
 * @param {Reader} reader
 * @param {number} params How many parameters come before the locals.
 * @returns {{ declarations: number[], renumber: (index: number) => number }} `renumber` must get the uses in order.
 */
export function groupLocals(reader, params) {
  const types = reader.list(() => Array(reader.unsigned()).fill(reader.byte())).flat();
  const distinct = [...new Set(types)].sort((a, b) => b - a);
  const declarations = unsigned(distinct.length);
  const nextOfType = new Map();
  let start = params;
  for (const type of distinct) {
    const count = types.filter((other) => other === type).length;
    declarations.push(...unsigned(count), type);
    nextOfType.set(type, start);
    start += count;
  }

  const numbers = Array.from({ length: params }, (_, index) => index);
  const renumber = (/** @type {number} */ index) => {
    if (numbers[index] === undefined) {
      const type = types[index - params];
      numbers[index] = nextOfType.get(type);
      nextOfType.set(type, numbers[index] + 1);
    }
    return numbers[index];
  };
  return { declarations, renumber };
}
