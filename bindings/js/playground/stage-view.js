// The tabs of the stages, and the chosen one's output.

import { find, make, showTabs } from "./dom.js";
import { nodeOf, tokenize } from "./editor/colours.js";
import { STAGES } from "./stages.js";

/** @import { Product } from "./stages.js" */

/** Past these lengths, laying the text out would hold up typing. Saving gives all of it. */
const MOST_COLOURED = 60_000;
const MOST_SHOWN = 400_000;

export class StageView {
  stage = STAGES.findIndex(({ name }) => name === "WGSL");
  #output = find("pre", "output");
  #save = find("button", "save");
  #shown = "";

  /** @param {() => void} onChange */
  constructor(onChange) {
    const showChoice = () => showTabs(find("div", "stages"), STAGES.map(({ name }) => name), this.stage, (stage) => {
      this.stage = stage;
      showChoice();
      this.clear();
      onChange();
    });
    showChoice();
  }

  clear() {
    this.#shown = "";
    this.#output.replaceChildren();
    this.#save.disabled = true;
  }

  /**
   * @param {Product | undefined} product Without one, the last stays, dimmed.
   * @param {string} source The name of the file that it was made from.
   */
  show(product, source) {
    this.#output.classList.toggle("stale", !product);
    this.#save.disabled = !product;
    if (!product) {
      if (!this.#shown) this.#output.textContent = "There is no output. The messages say why.";
      return;
    }
    this.#save.onclick = () => save(`${source.replace(/\.\w+$/, "")}.${STAGES[this.stage].extension}`, product.bytes ?? product.text);
    if (product.text !== this.#shown) this.#output.replaceChildren(nodesOf(product.text));
    this.#shown = product.text;
  }
}

/** @param {string} text */
function nodesOf(text) {
  if (text.length > MOST_SHOWN) return `${text.slice(0, MOST_SHOWN)}\n… Save it to see the rest.`;
  if (text.length > MOST_COLOURED) return text;
  const nodes = new DocumentFragment();
  for (const line of text.split("\n")) nodes.append(...tokenize(line, false).tokens.map(nodeOf), "\n");
  return nodes;
}

/**
 * @param {string} name
 * @param {BlobPart} content
 */
function save(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
