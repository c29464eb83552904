// Builds elements, and updates the page to match them. Every string goes in as text, with what is
// invisible in it made visible.

/** @typedef {Node | string | false | null | undefined} Child */

// Controls, and the format characters that reorder or hide text.
const INVISIBLE = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/gu;
const SHORT_ESCAPES = new Map([["\n", "\\n"], ["\r", "\\r"], ["\t", "\\t"]]);

/** @param {string} character */
const escaped = (character) => SHORT_ESCAPES.get(character) ?? `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** For places that take a string and no elements. @param {string} text */
export const printable = (text) => text.replace(INVISIBLE, escaped);

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (!child) return [];
  if (typeof child !== "string") return [child];
  return child.split(INVISIBLE).map((part, at) => (at % 2 ? el("span", "escape", escaped(part)) : new Text(part)));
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

/** Sets properties, such as `onsubmit` or `ariaLabel`.
 * @template {Element} E @param {E} element @param {Partial<E>} properties @returns {E} */
export const set = (element, properties) => Object.assign(element, properties);

/** Text whose line breaks are shown as line breaks. @param {string} text */
export const lines = (text) =>
  el("span", "lines", ...text.split(/\r?\n/).flatMap((line, at) => [at > 0 && el("br", ""), line]));

/** @param {string} classes @param {string} label @param {(event: MouseEvent) => unknown} press */
export const button = (classes, label, press) => set(el("button", classes, label), { type: "button", onclick: press });

/** A button that changes something. It is busy until `act` ends, and a double click acts once.
 * @param {string} classes @param {string} label @param {() => unknown} act */
export const action = (classes, label, act) =>
  button(classes, label, async (event) => {
    const pressed = /** @type {HTMLElement} */ (event.currentTarget);
    if (event.detail > 1 || pressed.ariaBusy) return;
    pressed.ariaBusy = "true";
    try {
      await act();
    } finally {
      pressed.ariaBusy = null;
    }
  });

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

/** A list in a panel. @param {string} ifEmpty @param {Child[]} children */
export const rows = (ifEmpty, children) =>
  el("div", "panel rows", ...(children.some(Boolean) ? children : [el("p", "none", ifEmpty)]));

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Names an element among its siblings, so that `patch` never turns it into another's.
 * @template {HTMLElement} E @param {string | number} key @param {E} element */
export function keyed(key, element) {
  element.dataset.key = String(key);
  return element;
}

/** A keyed element that looks after its own content: once it is in the page, `patch` leaves it as it is.
 * @template {HTMLElement} E @param {string | number} key @param {E} element */
export function kept(key, element) {
  element.dataset.kept = "";
  return keyed(key, element);
}

const HANDLERS = /** @type {const} */ (["onclick", "onsubmit", "oninput", "onchange", "onkeydown", "ontoggle"]);
/** Attributes that follow what the person does, and so are absent from a new drawing. */
const PERSONS_OWN = ["open", "aria-busy"];
/** Attributes that give a control's default. What was typed or chosen stays until the default changes. */
const DEFAULTS = ["value", "checked", "selected"];

/** @param {Node} node */
function identity(node) {
  if (!(node instanceof HTMLElement)) return node.nodeName;
  return `${node.nodeName} ${node.dataset.key ?? `.${node.classList[0]}`}`;
}

/** @param {Node} shown @param {Node} drawn */
function update(shown, drawn) {
  if (shown === drawn) return;
  if (!(shown instanceof HTMLElement && drawn instanceof HTMLElement)) {
    if (shown.nodeValue !== drawn.nodeValue) shown.nodeValue = drawn.nodeValue;
    return;
  }
  if ("kept" in shown.dataset) return;
  for (const name of new Set([...shown.getAttributeNames(), ...drawn.getAttributeNames()])) {
    const value = drawn.getAttribute(name);
    if (value === shown.getAttribute(name) || PERSONS_OWN.includes(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
    if (DEFAULTS.includes(name)) Reflect.set(shown, name, name === "value" ? (value ?? "") : value !== null);
  }
  for (const name of HANDLERS) Reflect.set(shown, name, drawn[name]);
  patch(shown, ...drawn.childNodes);
}

/**
 * Makes `parent` show `children`, changing only what differs, so that focus, scroll position and
 * typed text stay. A child is matched by its tag and its key, or failing a key its first class.
 * @param {Element} parent @param {Child[]} children
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of parent.childNodes) {
    const name = identity(node);
    if (!unused.get(name)?.push(node)) unused.set(name, [node]);
  }
  const wanted = children.flatMap(nodes).map((drawn) => {
    const shown = unused.get(identity(drawn))?.shift();
    if (shown) update(shown, drawn);
    return shown ?? drawn;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  if (focused === document.activeElement) return;
  // An element loses the focus when it changes places. If it is gone, the focus goes outward, never to a sibling.
  const heir = focused?.isConnected ? focused : parent.closest("[tabindex]");
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}
