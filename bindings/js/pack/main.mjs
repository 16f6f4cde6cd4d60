// Makes the linker's WebAssembly smaller once it is compressed: `node main.mjs LINKED PACKED`.
//
// Generic Rust leaves thousands of functions that are equal or alike, and far apart, while gzip looks back only 32 KiB.
// This keeps one of each, puts those that are alike side by side, and spells their numbers briefly and uniformly.

import { readFileSync, writeFileSync } from "node:fs";
import { readModule, writeModule } from "./module.mjs";
import { orderByLikeness } from "./order.mjs";

/** @import { Func } from "./module.mjs" */

const [linked, packed] = process.argv.slice(2);
const module = readModule(readFileSync(linked));
const twins = findTwins(module.functions, module.imported);
const distinct = module.functions.filter((_, index) => twins[module.imported + index] === module.imported + index);
const ordered = orderByLikeness(distinct, (callee) => twins[callee]);

const places = new Map(ordered.map((func, place) => [func.index, module.imported + place]));
const bytes = writeModule(module, ordered, (index) => places.get(twins[index]) ?? index);
// This throws if the result is not valid.
new WebAssembly.Module(bytes);
writeFileSync(packed, bytes);

/**
 * For each function's index, the first with the same type and code. Two that call twins are twins too.
 * @param {Func[]} functions
 * @param {number} imported How many come before them.
 */
function findTwins(functions, imported) {
  const twins = Array.from({ length: imported + functions.length }, (_, index) => index);
  const shapes = functions.map((func) => JSON.stringify([func.type, func.runs.map((run) => run.toString("latin1"))]));
  for (let hasChanged = true; hasChanged; ) {
    hasChanged = false;
    const firsts = new Map();
    functions.forEach((func, place) => {
      const key = shapes[place] + func.callees.map((callee) => twins[callee]);
      if (!firsts.has(key)) firsts.set(key, func.index);
      hasChanged ||= twins[func.index] !== firsts.get(key);
      twins[func.index] = firsts.get(key);
    });
  }
  return twins;
}
