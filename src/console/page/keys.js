// Shortcuts. Approving takes two keys at once, on a card that the person has selected.
import { show } from "./dialog.js";
import { byId } from "./dom.js";
import { clearDecided, selectNext } from "./queue.js";

/** @param {string} selector */
function pressOnCard(selector) {
  const button = document.activeElement?.closest(".card")?.querySelector(selector);
  if (button instanceof HTMLElement && getComputedStyle(button).visibility === "visible") button.click();
}

const showKeys = () => show("Keys", /** @type {HTMLTemplateElement} */ (byId("keys")).content.cloneNode(true));

/** @type {Record<string, (() => void) | undefined>} */
const IN_QUEUE = {
  j: () => selectNext(1),
  k: () => selectNext(-1),
  s: () => pressOnCard(".skip"),
  p: () => pressOnCard(".ask"),
  x: () => pressOnCard(".cancel"),
  r: () => pressOnCard(".request"),
  c: clearDecided,
};

/** @param {KeyboardEvent} event @returns {(() => unknown) | undefined} */
function actionFor({ key, ctrlKey, metaKey, altKey }) {
  const inQueue = !byId("queue").hidden;
  if (ctrlKey || metaKey || altKey) {
    return inQueue && key === "Enter" && !altKey ? () => pressOnCard(".approve") : undefined;
  }
  if (key === "?") return showKeys;
  if (/^[1-5]$/.test(key)) return () => document.querySelector("nav")?.querySelectorAll("a")[Number(key) - 1].click();
  return inQueue ? IN_QUEUE[key.toLowerCase()] : undefined;
}

addEventListener("keydown", (event) => {
  if (byId("console").hidden || document.querySelector("dialog, input:focus, select:focus")) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});

byId("show-keys").addEventListener("click", showKeys);
