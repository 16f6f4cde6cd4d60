// Makes and finds elements. Strings only ever become text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [id]
 */
export function find(tag, id) {
  const element = document.querySelector(id ? `${tag}#${id}` : tag);
  if (!element) throw new Error(`the page has no ${tag} ${id}`);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * @param {HTMLElement} list
 * @param {string[]} names
 * @param {number} selected
 * @param {(index: number) => void} select
 */
export function showTabs(list, names, selected, select) {
  const hadFocus = list.contains(document.activeElement);
  const tabs = names.map((name, index) =>
    make("button", { role: "tab", ariaSelected: String(index === selected), onclick: () => select(index) }, name),
  );
  list.replaceChildren(...tabs);
  if (hadFocus) tabs[selected].focus();
}

/**
 * @param {HTMLElement} line
 * @param {string} text
 */
export function showStatus(line, text, hasFailed = false) {
  // A screen reader would say it again.
  if (line.textContent !== text) line.textContent = line.title = text;
  line.classList.toggle("failed", hasFailed);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
