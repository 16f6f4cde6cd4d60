// The project's files: which one the editor has, and adding, renaming and removing them.

import { find, showTabs } from "./dom.js";
import { Editor } from "./editor/editor.js";

/**
 * @import { Message, Place } from "./messages.js"
 * @import { File } from "./project.js"
 */

export class FileTabs {
  #tabs = find("div", "files");
  #remove = find("button", "remove-file");
  #editor;
  #onChange;
  /** @type {File[]} */
  #files = [];
  #current = 0;
  /** @type {Message[]} */
  #messages = [];
  /** @type {WeakMap<File, string>} */
  #listings = new WeakMap();

  /** @param {() => void} onChange Is told once the files that `show` was given have changed. */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#editor = new Editor((text) => {
      this.#files[this.#current].content = text;
      onChange();
    });
    find("button", "add-file").onclick = () => this.#add();
    find("button", "rename-file").onclick = () => this.#rename();
    this.#remove.onclick = () => {
      if (confirm(`Remove ${this.#files[this.#current].name}?`)) this.#change(() => this.#files.splice(this.#current, 1), 0);
    };
  }

  /** @param {File[]} files */
  show(files) {
    this.#files = files;
    this.#messages = [];
    this.#select(0);
  }

  /** @param {(string | undefined)[]} listings What to show for each file that is no text. */
  list(listings) {
    this.#files.forEach((file, index) => {
      if (typeof file.content === "string" || this.#listings.has(file)) return;
      this.#listings.set(file, listings[index] ?? "; This is not well-formed SPIR-V.");
      if (index === this.#current) this.#select(index);
    });
  }

  /** @param {Message[]} messages */
  mark(messages) {
    this.#messages = messages;
    const ofFile = (/** @type {File} */ file) => messages.filter((message) => message.place?.file === file.name);
    this.#editor.mark(ofFile(this.#files[this.#current]));
    this.#files.forEach((file, index) => {
      this.#tabs.children[index].classList.toggle("error", ofFile(file).some((message) => message.kind === "error"));
    });
  }

  /** @param {Place} place */
  goTo(place) {
    const index = this.#files.findIndex((file) => file.name === place.file);
    if (index < 0) return;
    if (index !== this.#current) this.#select(index);
    this.#editor.goTo(place);
  }

  /** @param {number} index */
  #select(index) {
    this.#current = index;
    const file = this.#files[index];
    showTabs(this.#tabs, this.#files.map(({ name }) => name), index, (chosen) => this.#select(chosen));
    this.#remove.disabled = this.#files.length === 1;
    if (typeof file.content === "string") this.#editor.open(file.content, false);
    else this.#editor.open(this.#listings.get(file) ?? "", true);
    this.mark(this.#messages);
  }

  #add() {
    const isNzsl = this.#files[0].name.endsWith(".nzsl");
    const name = this.#askName("A name for the new module:", isNzsl ? "Library.nzsl" : "library.wesl");
    if (!name) return;
    const header = `[nzsl_version("1.1")]\nmodule ${name.replace(/\.nzsl$/, "").replaceAll("/", ".")};\n\n`;
    this.#change(() => this.#files.push({ name, content: name.endsWith(".nzsl") ? header : "" }), this.#files.length);
  }

  #rename() {
    const file = this.#files[this.#current];
    const name = this.#askName("The file's name, whose extension tells its language:", file.name, file);
    if (name) this.#change(() => (file.name = name), this.#current);
  }

  /**
   * @param {string} question
   * @param {string} proposal
   * @param {File} [owner] The file that may have the name already.
   * @returns {string | undefined}
   */
  #askName(question, proposal, owner) {
    const name = prompt(question, proposal)?.trim();
    const isTaken = this.#files.some((file) => file !== owner && file.name === name);
    return name && isTaken ? this.#askName(`There is a ${name} already. Another name:`, name, owner) : name;
  }

  /**
   * @param {() => void} change
   * @param {number} selected
   */
  #change(change, selected) {
    change();
    this.#select(selected);
    this.#onChange();
  }
}
