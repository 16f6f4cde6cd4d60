import type { Position, PrintSite } from "./reflection.js";

/** How many bytes at the start of the print buffer the host must zero before each submission. */
export const PRINT_HEADER_BYTES: 16;

export interface PrintedLine {
  /** Plain text, which may hold anything: never show it as HTML. */
  text: string;
  /** Whether it is a failed assert. */
  isAssert: boolean;
  position: Position | null;
  /** A workgroup's z, y and x and an index in it; or a pixel's y and x. */
  invocation: number[];
}

export interface Prints {
  /** By stage, then invocation, then program order. */
  lines: PrintedLine[];
  /** How many lines found the buffer full. */
  dropped: number;
  /** How many of those were failed asserts. */
  droppedAsserts: number;
}

/**
 * Turns the print buffer into the lines that `krun` would show.
 * @param buffer All of the buffer that was bound at the resource whose role is `"PrintBuffer"`.
 * @param sites The reflection's `print_sites`.
 */
export function decodePrints(buffer: ArrayBuffer | ArrayBufferView, sites: PrintSite[]): Prints;
