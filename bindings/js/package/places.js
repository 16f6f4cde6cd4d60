// The compiler counts characters, in text without its byte order mark. JavaScript counts UTF-16 units in the string as it is.

import { textOf } from "./files.js";

/**
 * @import { Diagnostic, Place } from "./types/index.js"
 * @import { File } from "./files.js"
 */

/**
 * Changes the places of `diagnostics` to count as JavaScript does.
 * @param {Diagnostic[]} diagnostics
 * @param {File[]} files Of two with one name, the first counts.
 */
export function placeInStrings(diagnostics, files) {
  const places = diagnostics.flatMap((diagnostic) => [diagnostic, ...diagnostic.notes].flatMap(({ place }) => place ?? []));
  /** @type {Map<string, Lines | undefined>} */
  const texts = new Map();
  for (const place of places) {
    if (!texts.has(place.file)) texts.set(place.file, linesOf(place.file, files));
    convert(place, texts.get(place.file));
  }
}

/** @typedef {{ text: string, starts: number[] }} Lines */

/**
 * @param {string} name
 * @param {File[]} files
 * @returns {Lines | undefined}
 */
function linesOf(name, files) {
  const file = files.find((file) => file.name === name) ?? files.find((file) => tidy(file.name) === tidy(name));
  if (!file) return undefined;
  const text = typeof file.content === "string" ? file.content : textOf(file.bytes);
  return { text, starts: [0, ...Array.from(text.matchAll(/\r\n|\r|\n/g), (end) => end.index + end[0].length)] };
}

/**
 * The compiler names a module by its path without `./`.
 * @param {string} path
 */
function tidy(path) {
  return path.split("/").filter((part) => part && part !== ".").join("/");
}

/**
 * @param {Place} place
 * @param {Lines | undefined} lines None for a built-in module.
 */
function convert(place, lines) {
  place.start = place.end = null;
  if (!lines || place.end_line > lines.starts.length) return;
  place.start = indexOf(lines, place.line, place.column);
  place.end = indexOf(lines, place.end_line, place.end_column);
  place.column = place.start - lines.starts[place.line - 1] + 1;
  place.end_column = place.end - lines.starts[place.end_line - 1] + 1;
}

/**
 * @param {Lines} lines
 * @param {number} line
 * @param {number} column
 */
function indexOf({ text, starts }, line, column) {
  let index = line === 1 && text.startsWith("\ufeff") ? 1 : starts[line - 1];
  for (let passed = 1; passed < column; passed++) index += (text.codePointAt(index) ?? 0) > 0xffff ? 2 : 1;
  return index;
}
