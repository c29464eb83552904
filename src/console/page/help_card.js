// A task for which its client or the gate has called a person, as a card in the queue.
/** @import {Child} from "./dom.js" */
/** @import {Task} from "./types.js" */
/** @import {Call} from "./waiting.js" */
import { post } from "./api.js";
import { cardFrame, decision, ending } from "./card_frame.js";
import { cancelPrompt } from "./choices.js";
import { ask } from "./dialog.js";
import { action, el, facts, lines, link, pill } from "./dom.js";
import { since } from "./format.js";

/** @type {Record<string, string>} */
const ANSWERS = { active: "Resumed", paused: "Paused", cancelled: "Cancelled" };

/** @param {Task} answer */
function answerOf({ state, changed_by: by }) {
  if (!ANSWERS[state]) return "This call has ended";
  return by ? `${ANSWERS[state]} by ${by}` : ANSWERS[state];
}

/** For its row in the list. @param {Call} call */
export const callSummary = ({ task, answer }) => ({
  tone: answer ? "" : "warn",
  title: `Task ${task.id} needs a person`,
  detail: answer ? answerOf(answer) : (task.reason ?? "Its writes are refused"),
  when: task.changed_at && since(task.changed_at),
});

/** @param {Task} task */
function choices({ id }) {
  const path = `tasks/${encodeURIComponent(id)}`;
  const resume = decision("primary resume", "Resume", () => post(`${path}/resume`, {}));
  const cancel = action("danger cancel", "Cancel task", () => ask(cancelPrompt(id), (reason) => post(`${path}/cancel`, { reason })));
  return el("div", "choices", resume, cancel);
}

/** @param {Call} call @param {Child} next */
export function callCard(call, next) {
  const { task, answer } = call;
  const { title, when } = callSummary(call);
  return cardFrame({
    labels: [pill("warn", "Call for help"), !answer && el("span", "waiting", "Paused · ", when)],
    title,
    body: [
      el("p", "impact", "Its writes are refused until you resume it."),
      task.reason && el("blockquote", "", el("p", "", lines(task.reason)), pill("claim", "From the client or the gate")),
      el("div", "origins", facts([["Task", link({ task: task.id }, task.id)]])),
    ],
    footer: [answer ? ending(["", answerOf(answer)], next) : choices(task)],
    ended: Boolean(answer),
  });
}
