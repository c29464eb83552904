// The four things that a person can do with a pending hold.
/** @import {Hold} from "./types.js" */
import { post } from "./api.js";
import { guardedButton } from "./click_guard.js";
import { ask } from "./dialog.js";
import { button, el } from "./dom.js";
import { titleOf } from "./format.js";

/** @param {Hold} hold @param {(hold: Hold) => void} changed */
export function choices(hold, changed) {
  /** The digest is that of the request on this card. @param {string} choice @param {object} [body] */
  const choose = async (choice, body) => changed(await post(`holds/${hold.id}/${choice}`, { digest: hold.digest, ...body }));
  const about = titleOf(hold);

  let approving = false;
  const approve = guardedButton("primary approve", "Approve and send", async () => {
    if (approving) return;
    approving = true;
    await choose("approve").finally(() => (approving = false));
  });
  const skip = button("skip", "Skip this step", () => {
    const effect = "Nothing is sent. The task goes on, and the client gets your reason.";
    const prompt = { title: "Skip this step", about, effect, label: "Reason (optional)", confirm: "Skip" };
    ask(prompt, (reason) => choose("deny", { reason }));
  });
  const screenshot = button("ask", "Ask for a screenshot", () => {
    const effect = "The request stays held. A client that answers attaches its image to this card.";
    const prompt = { title: "Ask for a screenshot", about, effect, label: "What should it show? (optional)", confirm: "Ask" };
    ask(prompt, (message) => choose("ask-screenshot", { message }));
  });
  const cancel = button("danger cancel", "Cancel task", () => {
    ask(cancelPrompt(hold.task), (reason) => choose("cancel-task", { reason }));
  });
  return el("div", "choices", approve, skip, screenshot, cancel);
}

/** @param {string} task */
export const cancelPrompt = (task) => ({
  title: "Cancel the whole task",
  about: task,
  effect: "All its held requests end unsent, and it sends no more writes until someone reopens it.",
  label: "Reason (optional)",
  confirm: "Cancel the task",
  danger: true,
});
