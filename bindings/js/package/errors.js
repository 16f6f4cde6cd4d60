// What the compiler throws.

/** @import { Diagnostic } from "./types/index.js" */

export class CompileError extends Error {
  name = "CompileError";

  /**
   * @param {string} message
   * @param {Diagnostic[]} diagnostics
   */
  constructor(message, diagnostics) {
    super(message);
    this.diagnostics = diagnostics;
  }
}

export class InternalError extends Error {
  name = "InternalError";
}
