// Sources and modules, from the forms in which a caller may give them.

/**
 * @import { Content, Settings, Source } from "./types/index.js"
 * @typedef {{ name: string, content: Content, bytes: Uint8Array }} File
 */

/** In either byte order. */
const SPIRV_MAGICS = ["3,2,35,7", "7,35,2,3"];

/**
 * @param {string} name
 * @param {unknown} content
 * @returns {File}
 */
export function fileOf(name, content) {
  if (typeof content === "string") return { name, content, bytes: new TextEncoder().encode(content) };
  const view = content instanceof ArrayBuffer ? new Uint8Array(content) : content;
  if (ArrayBuffer.isView(view)) return { name, content: view, bytes: new Uint8Array(view.buffer, view.byteOffset, view.byteLength) };
  const advice = content instanceof Promise ? "; compiling cannot wait for a promise, so fetch it first" : "";
  throw new TypeError(`the content of \`${name}\` must be a string or bytes${advice}`);
}

/** @param {Uint8Array} bytes */
export function isSpirv(bytes) {
  return SPIRV_MAGICS.includes(bytes.subarray(0, 4).join());
}

/**
 * As the compiler reads a file: UTF-8, or UTF-16 after its byte order mark.
 * @param {Uint8Array} bytes
 */
export function textOf(bytes) {
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()] ?? "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

/**
 * @param {Source | readonly Source[]} given
 * @param {Settings} [settings]
 */
export function sourcesOf(given, settings) {
  const sources = [given].flat();
  if (!sources.length) throw new TypeError("there is no source");
  return sources.map((source, index) => {
    if (typeof source !== "object" || source === null || !("name" in source)) {
      // Without an extension, `--stage` would make it GLSL.
      const file = fileOf(`shader${sources.length > 1 ? index + 1 : ""}`, source);
      return { ...file, name: `${file.name}.${isSpirv(file.bytes) ? "spv" : (settings?.lang ?? "nzsl")}` };
    }
    if (typeof source.name !== "string") throw new TypeError("the name of a source must be a string");
    return fileOf(source.name, source.content);
  });
}

/** @param {Settings} settings */
export function modulesOf(settings) {
  return entriesOf(settings.modules, "modules").map(([name, content]) => fileOf(name, content));
}

/**
 * @param {unknown} table
 * @param {string} setting
 * @returns {[string, unknown][]}
 */
export function entriesOf(table = {}, setting) {
  if (table instanceof Map) return [...table].map(([name, value]) => [String(name), value]);
  if (typeof table === "object" && table && !Array.isArray(table)) return Object.entries(table);
  throw new TypeError(`\`${setting}\` must be an object or a Map, by name`);
}
