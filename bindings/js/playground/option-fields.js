// A field for each option, override, flag and constant of the shader.

import { find, make } from "./dom.js";

/** @import { ShaderOption } from "./package/types/index.js" */

export class OptionFields {
  #parent = find("div", "options");
  #shown = "";
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  clear() {
    this.#shown = "";
    this.#parent.replaceChildren();
  }

  /**
   * @param {ShaderOption[]} options
   * @param {Record<string, string>} defines The fields change it. An empty field sets nothing.
   */
  show(options, defines) {
    // New fields would take the focus from one that is being typed in.
    const key = JSON.stringify(options);
    if (key === this.#shown) return;
    this.#shown = key;
    const distinct = options.filter((option, index) => options.findIndex(({ name }) => name === option.name) === index);
    this.#parent.replaceChildren(...distinct.map((option) => {
      const set = (/** @type {string} */ value) => {
        if (value) defines[option.name] = value;
        else delete defines[option.name];
        this.#onChange();
      };
      const field = fieldOf(option, Object.hasOwn(defines, option.name) ? defines[option.name] : "", set);
      return make("label", { title: `${option.kind} ${option.type ?? ""}` }, option.name, field);
    }));
  }
}

/**
 * @param {ShaderOption} option
 * @param {string} value
 * @param {(value: string) => void} set
 */
function fieldOf(option, value, set) {
  const fallback = String(option.default ?? "");
  if (option.type === "bool" && typeof option.default === "boolean") {
    const box = make("input", { type: "checkbox", checked: (value || fallback) === "true" });
    box.onchange = () => set(String(box.checked));
    return box;
  }
  const choices = option.type === "bool" ? ["true", "false"] : option.variants;
  const field = choices.length
    ? make("select", {}, new Option(fallback ? `default (${fallback})` : "unset", ""), ...choices.map((choice) => new Option(choice)))
    : make("input", { placeholder: fallback, spellcheck: false });
  field.value = value;
  field.oninput = () => set(field.value.trim());
  return field;
}
