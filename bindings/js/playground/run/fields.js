// The fields of a run, and its results.

import { find, make } from "../dom.js";
import { textOf } from "./plan.js";

/** @import { Field } from "./plan.js" */

export class RunFields {
  #inputs = find("div", "inputs");
  #results = find("dl", "results");
  #shown = "";
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * @param {Field[]} fields
   * @param {Record<string, string>} inputs The fields change it.
   */
  show(fields, inputs) {
    // New fields would take the focus from one that is being typed in.
    const key = JSON.stringify(fields);
    if (key === this.#shown) return;
    this.#shown = key;
    this.#inputs.replaceChildren(...fields.map((field) => {
      const control = field.choices
        ? make("select", {}, ...field.choices.map((choice) => new Option(choice)))
        : make("input", { placeholder: field.fallback, spellcheck: false });
      Object.assign(control, { name: field.label, title: field.hint, value: textOf(field, inputs) });
      control.oninput = () => {
        inputs[field.label] = control.value;
        this.#onChange();
      };
      return make("label", {}, make("span", { title: field.hint }, field.label), control);
    }));
  }

  /** @param {string | undefined} label The one field that is wrong. */
  blame(label) {
    for (const input of this.#inputs.querySelectorAll("input")) input.ariaInvalid = String(input.name === label);
  }

  /** @param {[label: string, value: string][]} results */
  showResults(results) {
    this.#results.replaceChildren(...results.flatMap(([label, value]) => [make("dt", {}, `${label} →`), make("dd", { ariaLabel: `result ${label}` }, value)]));
  }
}
