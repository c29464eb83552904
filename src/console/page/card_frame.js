// What all cards share. The title and the buttons stay in place, and only what is between them scrolls.
/** @import {Child} from "./dom.js" */
import { toast } from "./dialog.js";
import { action, el, set } from "./dom.js";

/** A longer title may need to scroll, which takes the focus. */
const LONG_TITLE = 80;

/** @param {{labels: Child[], title: string, body: Child[], footer: Child[], ended: boolean}} parts */
export function cardFrame({ labels, title, body, footer, ended }) {
  const heading = set(el("h2", "", title), { id: "card-title", tabIndex: title.length > LONG_TITLE ? 0 : -1 });
  const card = el(
    "article",
    ended ? "card ended" : "card",
    el("header", "", el("div", "labels", ...labels), heading),
    set(el("div", "what", ...body), { tabIndex: 0, role: "group", ariaLabel: "Details" }),
    el("footer", "", ...footer),
  );
  card.setAttribute("aria-labelledby", heading.id);
  return set(card, { tabIndex: -1 });
}

/** Takes the place of the buttons. @param {[tone: string, headline: string, detail?: string]} outcome @param {Child} next */
export function ending([tone, headline, detail], next) {
  const outcome = set(el("p", `outcome ${tone}`, el("b", "", headline), " ", detail), { role: "status" });
  return el("div", "ending", outcome, next);
}

/** A button that lets something be sent. It acts only while the card's title is in view.
 * @param {string} classes @param {string} label @param {() => unknown} decide */
export const decision = (classes, label, decide) =>
  action(classes, label, () => {
    const title = /** @type {HTMLElement} */ (document.getElementById("card-title"));
    const { top, bottom } = title.getBoundingClientRect();
    if (top >= 0 && bottom <= innerHeight) return decide();
    title.scrollIntoView({ block: "center" });
    toast("Nothing was done, because the card's title was out of view. Read it, then try again.");
  });
