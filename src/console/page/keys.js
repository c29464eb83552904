// Shortcuts. Approving takes two keys at once, on the open card, once the person has selected it.
// A shortcut that cannot act says why.
import { show, toast } from "./dialog.js";
import { byId } from "./dom.js";
import { clearDecided, selectNext } from "./queue.js";
import { viewName } from "./view.js";

/** @param {string} selector @returns {string | undefined} Why nothing was pressed. */
function pressOnCard(selector) {
  const focused = document.activeElement;
  const card = focused?.closest(".card");
  if (!card) return "No card is selected. Press J, or click a card.";
  const button = card.querySelector(selector);
  if (!(button instanceof HTMLElement)) return card.matches(".ended") ? "This card is decided. J opens the next." : "This card has no such button.";
  if (button.ariaBusy) return "That is on its way already.";
  const meansOther = focused !== button && focused?.matches(".choices button, .always");
  if (selector === ".approve" && meansOther) return `Nothing was approved, because the focus is on “${focused?.firstChild?.textContent}”.`;
  button.click();
}

const showKeys = () => void show("Keys", /** @type {HTMLTemplateElement} */ (byId("keys")).content.children[0].cloneNode(true));

/** @type {Record<string, (() => string | void) | undefined>} */
const IN_QUEUE = {
  j: () => selectNext(1),
  k: () => selectNext(-1),
  s: () => pressOnCard(".skip"),
  p: () => pressOnCard(".ask"),
  x: () => pressOnCard(".cancel"),
  r: () => pressOnCard(".request"),
  c: clearDecided,
};

/** On a layout without Latin letters, or with digits that need Shift, a key is known by its place.
 * @param {KeyboardEvent} event */
function nameOf({ key, code, shiftKey }) {
  if (code.startsWith("Digit") && !shiftKey) return code.slice(-1);
  if (code.startsWith("Key") && !/^[!-~]$/.test(key)) return code.slice(-1).toLowerCase();
  return key.toLowerCase();
}

/** @param {KeyboardEvent} event @returns {(() => string | void) | undefined} */
function actionFor(event) {
  const inQueue = viewName() === "queue";
  const inDialog = document.querySelector("dialog[open]");
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (!inQueue || event.key !== "Enter" || event.altKey) return;
    return inDialog ? () => "Nothing was approved, because a dialog is open." : () => pressOnCard(".approve");
  }
  if (inDialog) return;
  const name = nameOf(event);
  if (name === "?") return showKeys;
  if (/^[1-9]$/.test(name)) return () => byId("top").querySelector("nav")?.querySelectorAll("a")[Number(name) - 1]?.click();
  return inQueue ? IN_QUEUE[name] : undefined;
}

addEventListener("keydown", (event) => {
  const isTyping = document.activeElement?.matches("input, select, textarea") && event.key !== "Enter";
  const action = !byId("console").hidden && !isTyping && actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (event.repeat) return;
  toast();
  const refusal = action();
  if (refusal) toast(refusal);
});

byId("show-keys").addEventListener("click", showKeys);
