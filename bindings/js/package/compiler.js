// The compiler's methods. `types/index.d.ts` describes them.

import { Engine } from "./engine.js";
import { CompileError, InternalError } from "./errors.js";
import { fileOf, modulesOf, sourcesOf } from "./files.js";
import { flagsOf } from "./flags.js";
import { placeInStrings } from "./places.js";

/**
 * @import { Code, Content, Diagnostic, Emit, ModuleRequest, Output, Settings, ShaderOption, Source } from "./types/index.js"
 * @import { File } from "./files.js"
 */

const BINARY_OUTPUTS = ["spirv", "binary-ir"];
/** The compiler itself says why it has not the last two. */
const OUTPUTS = ["wgsl", "glsl", "ptx", "json", "rust", "c", "ir", ...BINARY_OUTPUTS, "hlsl", "msl"];

export class Compiler {
  #engine;

  /** @param {WebAssembly.Module} module */
  constructor(module) {
    this.#engine = new Engine(module);
  }

  get memoryBytes() {
    return this.#engine.memoryBytes;
  }

  /**
   * @template {Emit} [E="wgsl"]
   * @param {Source | readonly Source[]} source
   * @param {Settings & { emit?: E }} settings
   * @returns {Output<Code<E>>}
   */
  compile(source, settings = {}) {
    const emit = settings?.emit ?? "wgsl";
    if (!OUTPUTS.includes(emit)) throw new TypeError(`\`emit\` cannot be \`${emit}\`; it may be ${OUTPUTS.slice(0, -2).join(", ")}`);
    const { product, reflection, diagnostics, text } = this.#ask({ compile: emit }, sourcesOf(source, settings), settings);
    const code = /** @type {Code<E>} */ (BINARY_OUTPUTS.includes(emit) ? product : decode(product));
    return { code, reflection: parseExactly(reflection), diagnostics, warnings: text };
  }

  /**
   * @param {Source | readonly Source[]} source
   * @param {Settings} [settings]
   * @returns {ShaderOption[]}
   */
  options(source, settings) {
    return parseExactly(decode(this.#ask("options", sourcesOf(source, settings), settings).product));
  }

  /**
   * @param {Source} source
   * @param {Settings} [settings]
   */
  parse(source, settings) {
    if (Array.isArray(source)) throw new TypeError("`parse` takes one source");
    return decode(this.#ask("parse", sourcesOf(source, settings), settings).product);
  }

  /** @param {Exclude<Content, string>} spirv */
  disassemble(spirv) {
    return decode(this.#ask("disassemble", [fileOf("SPIR-V", spirv)]).product);
  }

  /** @param {string} code */
  explain(code) {
    return decode(this.#ask({ explain: String(code) }, []).product) || null;
  }

  /**
   * @param {string | Record<string, string>} action As `Action` in `src/request.rs`.
   * @param {File[]} sources
   * @param {Settings} settings
   */
  #ask(action, sources, settings = {}) {
    const flags = flagsOf(settings);
    const { loader } = settings;
    if (loader && typeof loader !== "function") throw new TypeError("`loader` must be a function");
    const modules = modulesOf(settings);
    const files = [...sources, ...modules];
    const [sourceNames, moduleNames] = [sources, modules].map((some) => some.map((file) => file.name));
    const request = { action, flags, sources: sourceNames, modules: moduleNames, has_loader: Boolean(loader) };
    const inputs = [encode(request), ...files.map((file) => file.bytes)];

    const [json, product] = this.#engine.run(inputs, (/** @type {ModuleRequest} */ wanted) => {
      const content = loader?.(wanted);
      if (content === undefined || content === null) return null;
      const file = fileOf(wanted.name, content);
      files.push(file);
      return file.bytes;
    });
    /** @type {{ failed: boolean, text: string, diagnostics: Diagnostic[], reflection: string }} */
    const reply = JSON.parse(decode(json));
    if (reply.diagnostics.some(({ severity }) => String(severity) === "internal error")) throw new InternalError(reply.text);
    placeInStrings(reply.diagnostics, files);
    if (reply.failed) throw new CompileError(reply.text, reply.diagnostics);
    return { ...reply, product };
  }
}

/**
 * Half a surrogate pair would be an escape that the compiler's JSON refuses.
 * @param {object} request
 */
function encode(request) {
  const mend = (/** @type {string} */ _, /** @type {unknown} */ value) => (typeof value === "string" ? value.toWellFormed() : value);
  return new TextEncoder().encode(JSON.stringify(request, mend));
}

/** @param {Uint8Array} bytes */
function decode(bytes) {
  return new TextDecoder().decode(bytes);
}

/**
 * An option's integer that a JavaScript number would round stays a string.
 * @param {string} json
 */
function parseExactly(json) {
  const large = /("(?:default|value)": ?)(-?\d{16,})(?=[\s,}])/g;
  return JSON.parse(json.replace(large, (whole, key, digits) => (Number.isSafeInteger(Number(digits)) ? whole : `${key}"${digits}"`)));
}
