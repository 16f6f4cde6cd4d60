import { Compiler } from "./compiler.js";
import { compileWasm } from "./wasm.js";

export { CompileError, InternalError } from "./errors.js";
export { PRINT_HEADER_BYTES, decodePrints } from "./kiln-print.js";

/** @type {typeof import("./types/index.js").load} */
export async function load(wasm) {
  return new Compiler(await compileWasm(wasm));
}
