// Dialogs and toasts.
/** @import {Child} from "./dom.js" */
import { post } from "./api.js";
import { button, byId, el, fill, lines, patch, set } from "./dom.js";
import { render } from "./view.js";

const TOAST_MS = 8000;
let toastTimer = 0;

/** With no text, takes the toast away. @param {string} [text] */
export function toast(text) {
  fill(byId("toast"), text);
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(toast, TOAST_MS);
}

/** Each open dialog's way to draw itself again. @type {Set<() => void>} */
const drawings = new Set();

export const drawDialogs = () => drawings.forEach((draw) => draw());

/** A dialog that is drawn again with the page. @param {string} title @param {() => Child[]} content */
export function showLive(title, content, classes = "wide") {
  const dialog = set(el("dialog", classes), { ariaLabel: title });
  const header = el("div", "heading", el("h2", "", title), button("plain", "Close", () => dialog.close()));
  const draw = () => patch(dialog, header, ...content());
  drawings.add(draw);
  dialog.onclose = () => {
    drawings.delete(draw);
    dialog.remove();
  };
  draw();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {Child[]} content */
export const show = (title, ...content) => showLive(title, () => content);

/**
 * @typedef {object} Prompt
 * @property {string} title
 * @property {string} about
 * @property {string} effect
 * @property {string} label
 * @property {string} confirm
 * @property {boolean} [danger]
 * @property {() => string} [news] What has happened since the dialog opened, if anything.
 * @property {() => string} [tooLate] Likewise, for news that leaves nothing to confirm.
 */

/**
 * Asks for a line of text. The dialog stays, with what was typed, if `act` fails. If the gate would
 * mask a part of the text, the dialog shows the result and waits to be confirmed again.
 * @param {Prompt} prompt @param {(text: string | undefined) => Promise<unknown>} act
 */
export function ask({ title, about, effect, label, confirm, danger, news, tooLate }, act) {
  let typed = "";
  let busy = false;
  let error = "";
  let preview = { typed: "", kept: "" };

  /** @param {string} text */
  async function send(text) {
    if (text && text !== preview.typed) {
      preview = { typed: text, kept: (await post("redact", { text })).text };
      if (preview.kept !== text) return;
    }
    await act(text || undefined);
    dialog.close();
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    error = "";
    render();
    await send(typed).catch((failure) => (error = failure.message));
    busy = false;
    render();
  }

  /** @param {Event} event */
  function type(event) {
    typed = /** @type {HTMLInputElement} */ (event.target).value.trim();
    render();
  }

  function draw() {
    // While this dialog's own request is in flight, what ended the hold is probably that request.
    const over = !busy && tooLate?.();
    const notice = over || (!busy && news?.());
    const masks = !over && preview.kept !== preview.typed && preview.typed === typed;
    const warning = (/** @type {Child[]} */ ...text) => set(el("p", "warning", ...text), { role: "alert" });
    const form = el(
      "form",
      "",
      el("p", "about", about),
      notice && warning(notice),
      !over && el("p", "quiet", effect),
      el("label", "", label, set(el("input", ""), { oninput: type })),
      masks && warning("A part looks like a secret, which the gate never stores. It would be passed on as:", el("b", "masked", lines(preview.kept))),
      !over && error && set(el("p", "error", error), { role: "alert" }),
      set(el("button", danger ? "solid danger" : "solid", masks ? `${confirm} with this text` : confirm), { disabled: Boolean(over) }),
    );
    return [set(form, { onsubmit: submit })];
  }

  const dialog = showLive(title, draw, "");
  dialog.querySelector("input")?.focus();
}
