// What a person can do with a pending hold.
/** @import {Hold} from "./types.js" */
import { post } from "./api.js";
import { guardedButton } from "./click_guard.js";
import { ask } from "./dialog.js";
import { button, el } from "./dom.js";
import { titleOf } from "./format.js";
import { confirmationPage, isQuestion, question } from "./proposal.js";

/** @param {Hold} hold @param {(hold: Hold) => void} changed @param {HTMLElement} outcome Covers the buttons at the end. */
export function choices(hold, changed, outcome) {
  /** The digest is that of the request on this card. @param {string} choice @param {object} [body] */
  const choose = async (choice, body) => changed(await post(`holds/${hold.id}/${choice}`, { digest: hold.digest, ...body }));
  const about = titleOf(hold);
  const asks = isQuestion(hold);

  let approving = false;
  /** @param {string} [always] The tier of the rule to save. @returns {Promise<boolean>} Whether this call approved it. */
  const send = async (always) => {
    if (approving) return false;
    approving = true;
    await choose("approve", { always }).finally(() => (approving = false));
    return true;
  };
  const approve = guardedButton(asks ? "approve" : "primary approve", asks ? "Send once" : "Approve and send", () => send());
  const refusal = asks ? { title: "Refuse", confirm: "Refuse" } : { title: "Skip this step", confirm: "Skip" };
  const skip = button("skip", refusal.title, () => {
    const effect = "Nothing is sent. The task goes on, and the client gets your reason.";
    ask({ ...refusal, about, effect, label: "Reason (optional)" }, (reason) => choose("deny", { reason }));
  });
  const screenshot = button("ask", "Ask for a screenshot", () => {
    const effect = "The request stays held. A client that answers attaches its image to this card.";
    const prompt = { title: "Ask for a screenshot", about, effect, label: "What should it show? (optional)", confirm: "Ask" };
    ask(prompt, (message) => choose("ask-screenshot", { message }));
  });
  const cancel = button("danger cancel", "Cancel task", () => {
    ask(cancelPrompt(hold.task), (reason) => choose("cancel-task", { reason }));
  });
  const once = el("div", "once", el("div", "choices", approve, skip, screenshot, cancel), outcome);
  if (!hold.proposal) return [once];
  if (asks) return [question(hold.proposal, send), once];
  const offer = hold.proposal.tiers.includes("write") ? question : confirmationPage;
  return [once, offer(hold.proposal, send)];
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
