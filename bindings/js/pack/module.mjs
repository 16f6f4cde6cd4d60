// Reads a module's functions, and writes it with others in their place. It refuses what Rust's linker does not write.

import { splitAtCalls } from "./code.mjs";
import { Reader, list, sized, unsigned } from "./leb.mjs";
import { dropColumns } from "./locations.mjs";

/**
 * @typedef {{ index: number, type: number, runs: Buffer[], callees: number[] }} Func
 * @typedef {{ header: Buffer, sections: Map<number, Buffer>, imported: number, functions: Func[] }} Module
 * @typedef {(index: number) => number} Renumber
 */

const SECTION = { custom: 0, types: 1, imports: 2, functions: 3, exports: 7, start: 8, elements: 9, code: 10, data: 11 };
const HEADER_BYTES = 8;
/** The kind of an import or an export. */
const FUNCTION = 0;

/**
 * @param {Buffer} bytes
 * @returns {Module}
 */
export function readModule(bytes) {
  const reader = new Reader(bytes);
  const header = reader.take(HEADER_BYTES);
  const sections = new Map();
  while (!reader.isDone) sections.set(reader.byte(), reader.sized());
  sections.delete(SECTION.custom);
  if (sections.has(SECTION.start)) throw new Error("the module has a start function");
  dropColumns(sections.get(SECTION.data));

  const [imports, types, code] = [SECTION.imports, SECTION.functions, SECTION.code].map((id) => new Reader(sections.get(id)));
  const imported = imports.list(() => {
    const name = `${imports.sized()}.${imports.sized()}`;
    if (imports.byte() !== FUNCTION) throw new Error(`the import ${name} is no function`);
    imports.unsigned();
  }).length;
  const signatures = new Reader(sections.get(SECTION.types));
  const paramsOf = signatures.list(() => {
    const [, params] = [signatures.byte(), signatures.sized(), signatures.sized()];
    return params.length;
  });
  const typeOf = types.list(() => types.unsigned());
  const functions = code.list((place) => {
    const type = typeOf[place];
    return { index: imported + place, type, ...splitAtCalls(code.sized(), paramsOf[type]) };
  });
  return { header, sections, imported, functions };
}

/**
 * @param {Module} module
 * @param {Func[]} functions
 * @param {Renumber} renumber From an index in `module` to the new one.
 */
export function writeModule(module, functions, renumber) {
  const number = (/** @type {number} */ index) => Buffer.from(unsigned(renumber(index)));
  /** @type {Record<number, (old: Reader) => Buffer>} */
  const rewrites = {
    [SECTION.functions]: () => list(functions.map((func) => Buffer.from(unsigned(func.type)))),
    [SECTION.code]: () => list(functions.map((func) => sized(bodyOf(func, renumber)))),
    [SECTION.exports]: (old) => list(old.list(() => {
      const name = sized(old.sized());
      const kind = old.byte();
      return Buffer.concat([name, Buffer.of(kind), kind === FUNCTION ? number(old.unsigned()) : old.digits()]);
    })),
    [SECTION.elements]: (old) => list(old.list(() => {
      // The plainest kind of segment, and its offset: `i32.const`, a number, `end`.
      const head = Buffer.concat([old.take(2), old.digits(), old.take(1)]);
      if (head[0] !== 0 || head[1] !== 0x41) throw new Error("a table's segment is not at a constant offset");
      return Buffer.concat([head, list(old.list(() => number(old.unsigned())))]);
    })),
  };
  const sections = [...module.sections].flatMap(([id, old]) => [Buffer.of(id), sized(rewrites[id]?.(new Reader(old)) ?? old)]);
  return Buffer.concat([module.header, ...sections]);
}

/**
 * @param {Func} func
 * @param {Renumber} renumber
 */
export function bodyOf({ runs, callees }, renumber) {
  return Buffer.concat(runs.flatMap((run, at) => (at ? [Buffer.from(unsigned(renumber(callees[at - 1]))), run] : [run])));
}
