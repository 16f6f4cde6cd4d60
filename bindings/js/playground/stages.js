// What the page can show of a compilation. This runs in the worker, but for the names.

/**
 * @import { Compiler, Diagnostic, Settings, Source } from "./package/types/index.js"
 * @typedef {{ text: string, diagnostics?: Diagnostic[], bytes?: Uint8Array<ArrayBuffer> }} Product
 * @typedef {(kiln: Compiler, sources: Source[], settings: Settings) => Product} Make
 */

const STAGE_FLAGS = /** @type {const} */ ({ Vertex: "vert", Fragment: "frag", Compute: "comp" });

/** @type {{ name: string, extension: string, make: Make }[]} */
export const STAGES = [
  { name: "Parsed", extension: "ron", make: (kiln, sources, settings) => ({ text: sources.map((source) => kiln.parse(source, settings)).join("\n") }) },
  { name: "Resolved", extension: "ron", make: text("ir", { optimize: 0 }) },
  { name: "Optimised", extension: "ron", make: text("ir") },
  { name: "WGSL", extension: "wgsl", make: text("wgsl") },
  { name: "SPIR-V", extension: "spv", make: spirv },
  { name: "PTX", extension: "ptx", make: text("ptx") },
  { name: "GLSL", extension: "glsl", make: glsl },
  { name: "Reflection", extension: "json", make: reflection },
];

/**
 * @param {"ir" | "wgsl" | "ptx"} emit
 * @param {Settings} own
 * @returns {Make}
 */
function text(emit, own = {}) {
  return (kiln, sources, settings) => {
    const { code, diagnostics } = kiln.compile(sources, { ...settings, ...own, emit });
    return { text: code, diagnostics };
  };
}

/** @type {Make} */
function spirv(kiln, sources, settings) {
  const { code, diagnostics } = kiln.compile(sources, { ...settings, emit: "spirv" });
  return { text: kiln.disassemble(code), diagnostics, bytes: code };
}

/** @type {Make} A file of GLSL holds one entry point, so this has one after another. */
function glsl(kiln, sources, settings) {
  const entries = kiln.compile(sources, { ...settings, emit: "json" }).reflection.entry_points;
  const choices = entries.length > 1 ? entries.map(({ name, stage }) => ({ entry: name, stage: STAGE_FLAGS[stage] })) : [{}];
  const outputs = choices.map((choice) => kiln.compile(sources, { ...settings, ...choice, emit: "glsl" }));
  const texts = outputs.map(({ code }, index) => (entries.length > 1 ? `// The file for ${entries[index].name}\n${code}` : code));
  return { text: texts.join("\n"), diagnostics: outputs.flatMap((output) => output.diagnostics) };
}

/** @type {Make} That of the WGSL, by which the page runs it. */
function reflection(kiln, sources, settings) {
  return { text: `${JSON.stringify(kiln.compile(sources, settings).reflection, null, 2)}\n` };
}
