// Every task, with what can be done to it in its state.
/** @import {Task} from "./types.js" */
import { post } from "./api.js";
import { cancelPrompt } from "./choices.js";
import { guardedButton } from "./click_guard.js";
import { ask } from "./dialog.js";
import { button, byId, el, link, pill, redraw } from "./dom.js";
import { since, toneOf } from "./format.js";
import { on } from "./live.js";

let allPaused = false;

/** @param {Task} task */
export function taskButtons({ id, state }) {
  /** @param {string} change @param {string} [reason] */
  const make = (change, reason) => post(`tasks/${encodeURIComponent(id)}/${change}`, { reason });
  if (state === "cancelled") return [guardedButton("", "Reopen", () => make("reopen"))];
  return [
    state === "active"
      ? guardedButton("", "Pause", () => make("pause"))
      : guardedButton(state === "needs_human" ? "solid" : "", "Resume", () => make("resume")),
    button("danger cancel", "Cancel task", () => ask(cancelPrompt(id), (reason) => make("cancel", reason))),
  ];
}

/** @param {Task} task */
export function taskRow(task) {
  const { id, state, reason, changed_by: by, changed_at: at } = task;
  const calling = state === "needs_human";
  const why = reason && (calling ? ` · The client says: ${reason}` : ` · ${reason}`);
  const title = el("h3", "", link({ task: id }, id), pill(toneOf(state), calling ? "needs a person" : state));
  const lastChange = state !== "active" && at && el("p", "quiet", since(at), " ago", by && ` by ${by}`, why);
  return el("div", "row", el("div", "", title, lastChange), el("div", "buttons", ...taskButtons(task)));
}

on("tasks", ({ all_paused: paused, tasks }) => {
  allPaused = paused;
  byId("pause-all").textContent = paused ? "Resume all" : "Pause all";
  redraw(byId("task-rows"), tasks, () => tasks.map(taskRow));
});

byId("pause-all").addEventListener("click", (event) => event.detail < 2 && post(allPaused ? "resume" : "pause", {}));
