// What a person can do with a pending hold. Each choice quotes the digest of the request on the card.
/** @import {Held} from "./waiting.js" */
import { post, Refused } from "./api.js";
import { decision } from "./card_frame.js";
import { ask, toast } from "./dialog.js";
import { action, el } from "./dom.js";
import { isQuestion, outcomeOf, titleOf } from "./format.js";
import { render } from "./view.js";
import { remember, waits } from "./waiting.js";

/** @param {Held} item @param {string} choice @param {object} body */
const choose = async ({ hold }, choice, body) => remember(await post(`holds/${hold.id}/${choice}`, { digest: hold.digest, ...body }));

/** @param {Held} item @param {string} [always] The tier of a rule to save too. */
export async function approve(item, always) {
  if (item.approving) return toast("Your approval is on its way already.");
  item.approving = { always };
  item.failure = undefined;
  render();
  try {
    await choose(item, "approve", { always });
    item.savedAs = always;
  } catch (error) {
    item.failure = { certain: error instanceof Refused && error.status < 500, cause: /** @type {Error} */ (error).message };
  }
  item.approving = undefined;
  render();
}

/** What a dialog says if its hold ends while it is open. @param {Held} item */
function endedMeanwhile(item) {
  if (waits(item)) return "";
  const [, headline, detail] = outcomeOf(item.hold);
  return `This request is no longer held. ${headline}. ${detail}`;
}

/** @param {Held} item */
export function choices(item) {
  const { hold, approving } = item;
  const asks = isQuestion(hold);
  const about = titleOf(hold);
  const news = () => endedMeanwhile(item);

  const label = asks ? "Send once" : "Approve and send";
  const send = decision(asks ? "approve" : "approve primary", approving ? "Approving…" : label, () => approve(item));
  const refusal = asks ? { title: "Refuse", confirm: "Refuse" } : { title: "Skip this step", confirm: "Skip" };
  const skip = action("skip", refusal.title, () => {
    const effect = "Nothing is sent. The task goes on, and the client gets your reason.";
    ask({ ...refusal, about, effect, label: "Reason (optional)", tooLate: news }, (reason) => choose(item, "deny", { reason }));
  });
  const screenshot = action("ask", "Ask for a screenshot", () => {
    const effect = "The request stays held. A client that answers attaches its image to this card.";
    const prompt = { title: "Ask for a screenshot", about, effect, label: "What should it show? (optional)", confirm: "Ask" };
    ask({ ...prompt, tooLate: news }, (message) => choose(item, "ask-screenshot", { message }));
  });
  // The task's own route works even if this hold is decided meanwhile.
  const cancel = action("danger cancel", "Cancel task", () => {
    ask({ ...cancelPrompt(hold.task), news }, (reason) => post(`tasks/${encodeURIComponent(hold.task)}/cancel`, { reason }));
  });
  return el("div", "choices", send, skip, screenshot, cancel);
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
