// Every task, with what can be done to it in its state.
/** @import {Task, Tasks} from "./types.js" */
import { post } from "./api.js";
import { cancelPrompt } from "./choices.js";
import { confirmed } from "./confirm.js";
import { ask } from "./dialog.js";
import { action, button, el, keyed, link, pill, set } from "./dom.js";
import { since, toneOf } from "./format.js";
import { paged, steady } from "./lists.js";
import { live } from "./live.js";
import { heading } from "./view.js";

/** @param {string} id @param {string} name @param {string} [reason] */
const change = (id, name, reason) => post(`tasks/${encodeURIComponent(id)}/${name}`, { reason });

/** @param {Task} task */
function taskButtons({ id, state }) {
  if (state === "cancelled") return [action("", "Reopen", () => change(id, "reopen"))];
  return [
    state === "active"
      ? action("", "Pause", () => change(id, "pause"))
      : action(state === "needs_human" ? "solid" : "", "Resume", () => change(id, "resume")),
    button("danger cancel", "Cancel task", () => ask(cancelPrompt(id), (reason) => change(id, "cancel", reason))),
  ];
}

/** @param {Task} task */
function statePill({ state, paused_with_all: withAll }) {
  if (state === "needs_human") return pill("warn", "needs a person");
  return pill(toneOf(state), withAll ? "paused with all" : state);
}

/** @param {Task} task */
function lastChange({ state, reason, changed_by: by, changed_at: at }) {
  const why = reason && (state === "needs_human" ? ` · From the client or the gate: ${reason}` : ` · ${reason}`);
  return state !== "active" && at && el("p", "quiet", since(at), " ago", by && ` by ${by}`, why);
}

/** @param {Task} task */
export function taskRow(task) {
  const title = el("h2", "", link({ task: task.id }, task.id), statePill(task));
  return keyed(task.id, el("div", "row", el("div", "", title, lastChange(task)), el("div", "buttons", ...taskButtons(task))));
}

/** The gate decides which tasks stay stopped, so that holds for one that this page has not heard of yet.
 * @param {Task[]} tasks */
async function resumeAll(tasks) {
  const ownStops = tasks.filter((task) => ["paused", "needs_human"].includes(task.state) && !task.paused_with_all);
  /** @type {Set<string>} */
  const chosen = new Set();
  const choice = (/** @type {Task} */ task) => {
    const box = set(el("input", ""), { type: "checkbox", onchange: () => chosen.delete(task.id) || chosen.add(task.id) });
    return keyed(task.id, el("label", "tick", box, el("div", "", el("b", "", task.id), " ", statePill(task), lastChange(task))));
  };
  const about = "These were stopped for reasons of their own, and stay stopped unless you tick them.";
  const content = () => [el("p", "", about), ...paged("own stops", "", ownStops, choice)];
  if (ownStops.length > 0 && !(await confirmed("Resume all", "Resume", content))) return;
  await post("resume", { keep_own_stops: true });
  for (const id of chosen) await change(id, "resume");
}

/** @param {Tasks} all */
function allButtons({ all_paused: paused, tasks }) {
  const canPause = !paused || tasks.some((task) => task.state === "active");
  const pause = canPause && keyed("pause", action("", "Pause all", () => post("pause", {})));
  return el("div", "buttons", pause, paused && keyed("resume", action("", "Resume all", () => resumeAll(tasks))));
}

/** @type {import("./view.js").View} */
export const view = {
  draw() {
    if (!live.tasks) return [heading("Tasks"), el("p", "loading", "Loading…")];
    return [heading("Tasks", allButtons(live.tasks)), ...paged("tasks", "A task appears with its first request.", steady(live.tasks.tasks), taskRow)];
  },
};
