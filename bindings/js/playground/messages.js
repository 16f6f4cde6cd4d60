// The list of diagnostics and printed lines.

import { find, make } from "./dom.js";

/**
 * @import { Diagnostic, Note } from "./package/types/index.js"
 * @typedef {{ file: string, line: number, column: number, end_line?: number, end_column?: number }} Place
 * @typedef {object} Message
 * @property {Diagnostic["severity"] | "print" | "assert"} kind
 * @property {string} text
 * @property {Place | null} [place]
 * @property {string} [code]
 * @property {string | null} [explanation] Of the code.
 * @property {Note[]} [notes]
 */

const MOST_LISTED = 300;

export class MessageList {
  #list = find("ul", "log");
  #shown = "";
  #goTo;

  /** @param {(place: Place) => void} goTo */
  constructor(goTo) {
    this.#goTo = goTo;
  }

  /** @param {Message[]} messages */
  show(messages) {
    // Each frame of an animation shows them again, which must not close an explanation or end a selection.
    const listed = messages.slice(0, MOST_LISTED);
    const key = JSON.stringify([listed, messages.length]);
    if (key === this.#shown) return;
    this.#shown = key;
    this.#list.replaceChildren(...listed.map((message) => this.#item(message)));
    if (messages.length > MOST_LISTED) this.#list.append(make("li", {}, `and ${messages.length - MOST_LISTED} more`));
  }

  /** @param {Message} message */
  #item({ kind, text, place, code, explanation, notes = [] }) {
    const label = kind === "assert" ? "assertion failed" : kind;
    const item = make("li", { className: kind }, ...this.#link(place), make("b", {}, code ? `${label}[${code}]` : label));
    item.append(make("span", { className: "text" }, text));
    if (explanation) {
      const long = make("div", { className: "explanation", hidden: true }, unwrap(explanation));
      item.append(make("button", { onclick: () => (long.hidden = !long.hidden) }, "explain"), long);
    }
    for (const note of notes) {
      item.append(make("div", { className: "note" }, `${note.severity}: ${note.message} `, ...this.#link(note.place)));
    }
    return item;
  }

  /** @param {Place | null | undefined} place */
  #link(place) {
    return place ? [make("button", { onclick: () => this.#goTo(place) }, `${place.file}:${place.line}`)] : [];
  }
}

/**
 * Joins the lines of each paragraph, and takes the fences off the examples.
 * @param {string} markdown
 */
function unwrap(markdown) {
  const parts = markdown.split(/^```.*\n/m);
  return parts.map((part, index) => (index % 2 ? part : part.replace(/(?<=.)\n(?=.)/g, " "))).join("").trim();
}
