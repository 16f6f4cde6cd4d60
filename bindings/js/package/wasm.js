// Finds the WebAssembly, and has the engine compile it.

/** @import { Wasm } from "./types/index.js" */

const MAGIC = [0x00, 0x61, 0x73, 0x6d];

/**
 * @param {Wasm | Promise<Wasm>} given By default the file beside this one, in the spelling that bundlers follow.
 * @returns {Promise<WebAssembly.Module>}
 */
export async function compileWasm(given = new URL("./kiln.wasm", import.meta.url)) {
  const wasm = await given;
  if (wasm instanceof WebAssembly.Module) return wasm;
  if (wasm instanceof Response) return compileResponse(wasm);
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return WebAssembly.compile(/** @type {BufferSource} */ (wasm));

  // Node cannot fetch a file. An `import` of its module would stop a bundler that builds for browsers.
  const files = globalThis.process?.getBuiltinModule?.("node:fs/promises");
  if (!files || /^(https?|data|blob):/.test(String(wasm))) return compileResponse(await fetch(wasm));
  return WebAssembly.compile(await files.readFile(String(wasm).startsWith("file:") ? new URL(wasm) : wasm));
}

/** @param {Response} response */
async function compileResponse(response) {
  if (!response.ok) throw new Error(`cannot load Kiln's WebAssembly: ${response.url} gives the status ${response.status}`);
  if (response.headers.get("content-type") === "application/wasm") return WebAssembly.compileStreaming(response);
  const bytes = new Uint8Array(await response.arrayBuffer());
  // Many servers answer any unknown path with their front page.
  if (MAGIC.some((byte, at) => bytes[at] !== byte)) {
    throw new Error(`${response.url} is not WebAssembly; give \`load\` the URL at which kiln.wasm is served`);
  }
  return WebAssembly.compile(bytes);
}
