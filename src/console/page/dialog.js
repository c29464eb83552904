// Dialogs and toasts. They open above the page, so they move no card.
/** @import {Child} from "./dom.js" */
import { layoutChanged } from "./click_guard.js";
import { button, byId, el, fill } from "./dom.js";

const TOAST_MS = 8000;
let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  fill(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/** @param {string} classes @param {string} title @param {Child[]} content */
function open(classes, title, ...content) {
  const close = button("plain", "Close", () => dialog.close());
  const dialog = el("dialog", classes, el("header", "heading", el("h2", "", title), close), ...content);
  dialog.ariaLabel = title;
  dialog.addEventListener("close", () => {
    dialog.remove();
    layoutChanged();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {Child[]} content */
export const show = (title, ...content) => open("wide", title, ...content);

/**
 * Asks for a line of text. The dialog stays, with what was typed, if `act` fails.
 * @param {{title: string, about: string, effect: string, label: string, confirm: string, danger?: boolean}} prompt
 * @param {(text: string | undefined) => Promise<unknown>} act
 */
export function ask({ title, about, effect, label, confirm, danger }, act) {
  const input = Object.assign(el("input", ""), { maxLength: 1000 });
  const submit = el("button", danger ? "danger solid" : "solid", confirm);
  const error = Object.assign(el("p", "error"), { role: "alert" });
  const form = el("form", "", el("p", "about", about), el("p", "quiet", effect), el("label", "", label, input), error, submit);
  const dialog = open("", title, form);
  input.focus();
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await act(input.value.trim() || undefined);
      dialog.close();
    } catch (failure) {
      fill(error, /** @type {Error} */ (failure).message);
      submit.disabled = false;
    }
  });
}
