// Builds elements. Every string goes in as text, with what is invisible in it made visible.

/** @typedef {Node | string | false | null | undefined} Child */

// Controls, and the format characters that reorder or hide text.
const INVISIBLE = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/gu;
const SHORT_ESCAPES = new Map([["\n", "\\n"], ["\r", "\\r"], ["\t", "\\t"]]);

/** @param {string} character */
const escaped = (character) => SHORT_ESCAPES.get(character) ?? `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** For places that take a string and no elements. @param {string} text */
export const printable = (text) => text.replace(INVISIBLE, escaped);

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (typeof child !== "string") return child ? [child] : [];
  return child.split(INVISIBLE).map((part, at) => (at % 2 ? el("span", "escape", escaped(part)) : part));
}

/** @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap(nodes));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  return fill(element, ...children);
}

/** Text whose line breaks are shown as line breaks. @param {string} text */
export const lines = (text) =>
  el("span", "lines", ...text.split(/\r?\n/).flatMap((line, at) => [at > 0 && el("br", ""), line]));

/** @param {string} classes @param {string} label @param {(event: MouseEvent) => unknown} press */
export function button(classes, label, press) {
  const element = el("button", classes, label);
  element.type = "button";
  element.addEventListener("click", press);
  return element;
}

/** A link within the console. The page never links to a URL from traffic.
 * @param {Record<string, string>} params @param {Child[]} children */
export function link(params, ...children) {
  const element = el("a", "", ...children);
  element.href = `#${new URLSearchParams(params)}`;
  return element;
}

/** @param {string} tone @param {string} text */
export const pill = (tone, text) => el("span", `pill ${tone}`, text);

/** Names and values, leaving out those with no value. @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  el("dl", "facts", ...pairs.map(([name, value]) => value && el("div", "", el("dt", "", name), el("dd", "", value))));

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/** Draws only when the data has changed, so that focus and selected text survive other updates.
 * @param {Element} element @param {unknown} data @param {() => Child[]} draw */
export function redraw(element, data, draw) {
  const now = JSON.stringify(data);
  if (drawnFrom.get(element) === now) return;
  drawnFrom.set(element, now);
  const controls = () => [...element.querySelectorAll("a, button")];
  const focused = controls().findIndex((control) => control === document.activeElement);
  fill(element, ...draw());
  /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });
}
