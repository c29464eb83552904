// A task that has stopped to ask for a person, as a card in the queue.
/** @import {Task} from "./types.js" */
import { keepButtonsInPlace } from "./click_guard.js";
import { el, fill, lines, link, pill } from "./dom.js";
import { since } from "./format.js";
import { taskButtons } from "./tasks.js";

export class HelpCard {
  ended = false;
  settledAt = Infinity;
  #outcome = Object.assign(el("div", "outcome"), { role: "status" });

  /** @param {Task} task */
  constructor(task) {
    const waiting = task.changed_at && el("span", "waiting", "Paused · ", since(task.changed_at));
    const what = el(
      "div",
      "what",
      el("header", "", pill("warn", "Needs a person"), waiting),
      el("h2", "", "Task ", link({ task: task.id }, task.id), " asks for your help"),
      el("p", "impact", "Its writes are refused until you resume it."),
      task.reason && el("blockquote", "", el("p", "", lines(task.reason)), pill("claim", "Client's own claim")),
    );
    const decision = el("div", "decision", el("div", "once", el("div", "choices", ...taskButtons(task)), this.#outcome));
    this.element = Object.assign(el("article", "card call", what, decision), { tabIndex: -1 });
  }

  /** @param {Task | undefined} task As it is now. */
  end(task) {
    if (this.ended) return;
    this.ended = true;
    this.settledAt = Date.now();
    const action = task?.state === "cancelled" ? "Cancelled" : "Resumed";
    keepButtonsInPlace(() => {
      if (this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
      fill(this.#outcome, el("b", "", task?.changed_by ? `${action} by ${task.changed_by}` : action));
      this.element.classList.add("ended");
    });
  }
}
