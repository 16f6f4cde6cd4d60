// A plain text area over coloured lines, so that selection, undo and input methods are the browser's own.

import { find } from "../dom.js";
import { Lines } from "./lines.js";

/** @import { Message } from "../messages.js" */

const INDENT = "    ";

export class Editor {
  #area = find("textarea", "text");
  #scroller = find("div", "editor");
  #rows = find("div", "lines");
  #lines = new Lines(this.#rows);
  /** @type {Message[]} */
  #messages = [];
  /** After Escape, Tab moves the focus on. */
  #releasesTab = false;

  /** @param {(text: string) => void} onEdit */
  constructor(onEdit) {
    this.#area.addEventListener("keydown", (event) => this.#press(event));
    this.#area.addEventListener("input", () => {
      // The messages would stand at the wrong lines until the next ones come.
      const hasMovedLines = this.#area.value.split("\n").length !== this.#rows.childElementCount;
      this.mark(hasMovedLines ? [] : this.#messages);
      onEdit(this.#area.value);
    });
    // The area follows its caret before the lines under it have grown. Only they may scroll.
    this.#area.addEventListener("scroll", () => this.#area.scrollTo(0, 0));
  }

  /**
   * @param {string} text
   * @param {boolean} isReadOnly
   */
  open(text, isReadOnly) {
    this.#area.value = text;
    this.#area.readOnly = isReadOnly;
    this.#area.setSelectionRange(0, 0);
    this.mark([]);
    this.#scroller.scrollTo(0, 0);
  }

  /** @param {Message[]} messages */
  mark(messages) {
    this.#messages = messages;
    this.#lines.show(this.#area.value, messages);
  }

  /** @param {{ line: number, column: number }} place */
  goTo({ line, column }) {
    const before = this.#area.value.split("\n").slice(0, line - 1);
    const index = before.reduce((sum, text) => sum + text.length + 1, column - 1);
    this.#area.setSelectionRange(index, index);
    this.#area.focus({ preventScroll: true });
    this.#rows.children[line - 1]?.scrollIntoView({ block: "center", inline: "start" });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const wasReleased = this.#releasesTab;
    if (event.key !== "Shift") this.#releasesTab = event.key === "Escape";
    if (this.#area.readOnly || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    const { value, selectionStart: start, selectionEnd: end } = this.#area;
    const lineStart = start && value.lastIndexOf("\n", start - 1) + 1;
    if (event.key === "Enter") {
      const before = value.slice(lineStart, start);
      insert(`\n${before.match(/^\s*/)?.[0]}${/[{(]\s*$/.test(before) ? INDENT : ""}`);
    } else if (event.key !== "Tab" || wasReleased) {
      return;
    } else if (start === end && !event.shiftKey) {
      insert(INDENT);
    } else {
      this.#shift(lineStart, end, event.shiftKey);
    }
    event.preventDefault();
  }

  /**
   * @param {number} start
   * @param {number} end
   * @param {boolean} isOutward
   */
  #shift(start, end, isOutward) {
    const text = this.#area.value.slice(start, end);
    const shifted = isOutward ? text.replace(/^(?: {1,4}|\t)/gm, "") : text.replace(/^(?=.)/gm, INDENT);
    if (shifted === text) return;
    this.#area.setSelectionRange(start, end);
    insert(shifted);
    this.#area.setSelectionRange(start, start + shifted.length);
  }
}

/**
 * No other way to change a text area keeps its undo history.
 * @param {string} text
 */
function insert(text) {
  document.execCommand("insertText", false, text);
}
