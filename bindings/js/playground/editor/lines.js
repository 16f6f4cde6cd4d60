// The coloured lines under the text area, with the messages that belong to them.

import { make } from "../dom.js";
import { nodeOf, tokenize } from "./colours.js";

/**
 * @import { Message } from "../messages.js"
 * @import { Token } from "./colours.js"
 * @typedef {{ key: string, endsInComment: boolean, element: HTMLElement }} Row
 */

/** A line shows the first of these kinds that it has. */
const URGENCY = ["error", "assert", "warning", "print", "remark"];
const LONGEST_ASIDE = 160;

export class Lines {
  #parent;
  /** @type {Row[]} */
  #rows = [];

  /** @param {HTMLElement} parent */
  constructor(parent) {
    this.#parent = parent;
  }

  /**
   * Makes only the rows that have changed, so that a key costs little in a long file.
   * @param {string} text
   * @param {Message[]} messages Those of this file.
   */
  show(text, messages) {
    const byLine = Map.groupBy(messages, (message) => message.place?.line);
    const spare = Map.groupBy(this.#rows, (row) => row.key);
    let isInComment = false;
    const rows = text.split("\n").map((line, index) => {
      const own = (byLine.get(index + 1) ?? []).toSorted((a, b) => URGENCY.indexOf(a.kind) - URGENCY.indexOf(b.kind));
      const key = `${isInComment} ${own.length && JSON.stringify([own[0], own.length, own.map(rangeOf)])} ${line}`;
      const row = spare.get(key)?.shift() ?? { key, ...makeRow(line, isInComment, own) };
      isInComment = row.endsInComment;
      return row;
    });

    const old = this.#rows;
    const shared = Math.min(old.length, rows.length);
    let [before, after] = [0, 0];
    while (before < shared && old[before].key === rows[before].key) before++;
    while (before + after < shared && old.at(-1 - after)?.key === rows.at(-1 - after)?.key) after++;
    // A row that is reused may be one of those that stay, so the changed ones are copies.
    const changed = rows.slice(before, rows.length - after).map((row) => ({
      ...row,
      element: /** @type {HTMLElement} */ (row.element.isConnected ? row.element.cloneNode(true) : row.element),
    }));
    const tail = old.slice(old.length - after);
    for (const row of old.slice(before, old.length - after)) row.element.remove();
    for (const row of changed) this.#parent.insertBefore(row.element, tail[0]?.element ?? null);
    this.#rows = [...old.slice(0, before), ...changed, ...tail];
  }
}

/**
 * @param {string} line
 * @param {boolean} startsInComment
 * @param {Message[]} messages The most urgent first.
 */
function makeRow(line, startsInComment, messages) {
  const { tokens, endsInComment } = tokenize(line, startsInComment);
  const [first] = messages;
  const element = make("div", {}, ...messages.map(rangeOf).reduce(underline, tokens).map(nodeOf));
  if (first) {
    const more = messages.length > 1 ? ` (and ${messages.length - 1} more)` : "";
    element.className = `marked ${first.kind}`;
    element.append(make("span", { className: "aside" }, first.text.replaceAll("\n", " ").slice(0, LONGEST_ASIDE) + more));
  }
  return { element, endsInComment };
}

/**
 * The indices in its first line that a message marks.
 * @param {Message} message
 */
function rangeOf({ kind, place }) {
  if (kind === "remark" || !place?.end_column) return [0, 0];
  return [place.column - 1, place.end_line === place.line ? Math.max(place.end_column - 1, place.column) : Infinity];
}

/**
 * @param {Token[]} tokens
 * @param {number[]} range
 */
function underline(tokens, [start, end]) {
  let at = 0;
  return tokens.flatMap(({ text, kind }) => {
    const [from, to] = [start, end].map((index) => Math.max(index - at, 0));
    at += text.length;
    const marked = { text: text.slice(from, to), kind: `${kind} underlined` };
    return [{ text: text.slice(0, from), kind }, marked, { text: text.slice(to), kind }].filter((token) => token.text);
  });
}
