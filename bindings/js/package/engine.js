// Calls the WebAssembly, whose side is `src/abi.rs`, and outlives its crashes.

import { InternalError } from "./errors.js";

/**
 * @import { ModuleRequest } from "./types/index.js"
 * @typedef {{ memory: WebAssembly.Memory, kiln_input(length: number): number, kiln_run(): void }} Exports
 * @typedef {(request: ModuleRequest) => Uint8Array | null} Load
 */

/** An instance's memory never shrinks, so one that a large shader has grown past this is let go. */
const MOST_BYTES_KEPT = 256 << 20;

export class Engine {
  #module;
  /** @type {Instance | null} */
  #idle;

  /** @param {WebAssembly.Module} module */
  constructor(module) {
    this.#module = module;
    this.#idle = new Instance(module);
  }

  get memoryBytes() {
    return this.#idle?.memoryBytes ?? 0;
  }

  /**
   * @param {Uint8Array[]} inputs
   * @param {Load} load
   */
  run(inputs, load) {
    // Only a call that ends well gives its instance back. So the call after a crash gets a new one, as does one from a loader.
    const instance = this.#idle ?? new Instance(this.#module);
    this.#idle = null;
    const reply = instance.run(inputs, load);
    if (instance.memoryBytes <= MOST_BYTES_KEPT) this.#idle = instance;
    return reply;
  }
}

class Instance {
  #exports;
  /** @type {{ load: Load, reply: Uint8Array<ArrayBuffer>[], panic?: string, isLoading?: boolean }} */
  #call = { load: () => null, reply: [] };

  /** @param {WebAssembly.Module} module */
  constructor(module) {
    /** @type {Record<string, (...words: number[]) => unknown>} */
    const host = {
      reply: (start, length) => this.#call.reply.push(this.#view(start, length).slice()),
      panicked: (start, length) => (this.#call.panic = this.#text(start, length)),
      load: (isModule, start, length) => this.#load({ kind: isModule ? "module" : "file", name: this.#text(start, length) }),
    };
    this.#exports = /** @type {Exports} */ (new WebAssembly.Instance(module, { host }).exports);
  }

  get memoryBytes() {
    return this.#exports.memory.buffer.byteLength;
  }

  /**
   * @param {Uint8Array[]} inputs
   * @param {Load} load
   */
  run(inputs, load) {
    this.#call = { load, reply: [] };
    try {
      for (const input of inputs) this.#give(input);
      this.#exports.kiln_run();
    } catch (cause) {
      throw this.#call.isLoading ? cause : new InternalError(describeCrash(cause, this.#call.panic), { cause });
    }
    return this.#call.reply.splice(0);
  }

  /** @param {ModuleRequest} request */
  #load(request) {
    this.#call.isLoading = true;
    const bytes = this.#call.load(request);
    this.#call.isLoading = false;
    if (bytes) this.#give(bytes);
  }

  /** @param {Uint8Array} bytes */
  #give(bytes) {
    this.#view(this.#exports.kiln_input(bytes.length), bytes.length).set(bytes);
  }

  /**
   * Words arrive with a sign, which addresses from 2 GiB on do not have.
   * @param {number} start
   * @param {number} length
   */
  #view(start, length) {
    return new Uint8Array(this.#exports.memory.buffer, start >>> 0, length >>> 0);
  }

  /**
   * @param {number} start
   * @param {number} length
   */
  #text(start, length) {
    return new TextDecoder().decode(this.#view(start, length));
  }
}

/**
 * @param {unknown} cause
 * @param {string | undefined} panic
 */
function describeCrash(cause, panic) {
  if (panic) return `${panic}; this is a bug in Kiln`;
  // Engines word these differently. Kiln's own stack starts its memory, so that its end is out of bounds.
  if (/call stack|recursion|out of bounds/i.test(String(cause))) {
    return "the shader nests too deeply for the stack of this JavaScript engine; the `kiln` tool has a deeper one";
  }
  // Rust's one abort that is no panic.
  if (/unreachable/i.test(String(cause))) return "the compiler ran out of memory";
  return `the compiler crashed: ${cause}`;
}
