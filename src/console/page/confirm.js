// Asks before a change that does more than its button says.
/** @import {Child} from "./dom.js" */
import { showLive } from "./dialog.js";
import { button, el } from "./dom.js";

/** Gives whether the person agreed. The focus starts on Close, so a stray Enter agrees to nothing.
 * @param {string} title @param {string} label @param {() => Child[]} content @returns {Promise<boolean>} */
export function confirmed(title, label, content) {
  const agree = () => dialog.close("agreed");
  const dialog = showLive(title, () => [el("div", "confirm", ...content(), button("solid", label, agree))], "");
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "agreed")));
}
