// Has the worker compile the latest job, and only that.

import { compileWasm } from "./package/wasm.js";

/** @import { Job, Outcome } from "./worker.js" */

/** How long a job may go on once a newer one waits. */
const PATIENCE_MS = 3000;

export class BackgroundCompiler {
  #module = compileWasm();
  /** @type {Worker | null} */
  #worker = null;
  /** @type {Job | null} */
  #waiting = null;
  #isBusy = false;
  #deadline = 0;
  #listeners;

  /** @param {{ onOutcome: (outcome: Outcome) => void, onFailure: (error: unknown) => void }} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
  }

  /** @param {Job} job */
  submit(job) {
    this.#waiting = job;
    if (!this.#isBusy) this.#start().catch((error) => this.#fail(error));
    else if (this.#worker) this.#deadline ||= window.setTimeout(() => this.#abandon(), PATIENCE_MS);
  }

  async #start() {
    this.#isBusy = true;
    this.#worker ??= this.#hire(await this.#module);
    this.#worker.postMessage(this.#waiting);
    this.#waiting = null;
  }

  /** @param {WebAssembly.Module} module */
  #hire(module) {
    const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
    worker.onerror = (event) => this.#fail(event.message ?? "its worker does not start");
    worker.onmessage = ({ data }) => {
      if (!this.#waiting) this.#listeners.onOutcome(data);
      this.#next();
    };
    worker.postMessage(module);
    return worker;
  }

  #next() {
    clearTimeout(this.#deadline);
    this.#deadline = 0;
    this.#isBusy = false;
    if (this.#waiting) this.submit(this.#waiting);
  }

  #abandon() {
    this.#worker?.terminate();
    this.#worker = null;
    this.#next();
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#waiting = null;
    this.#abandon();
    this.#listeners.onFailure(error);
  }
}
