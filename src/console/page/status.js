// The line under the menu. It is always there and one line high, so that a notice moves no card.
/** @import {Gate, Tasks} from "./types.js" */
import { byId, el, link, redraw } from "./dom.js";
import { counted } from "./format.js";
import { on } from "./live.js";

/** @type {{connected?: boolean, gates?: Gate[], tasks?: Tasks}} */
const known = {};

/** The most urgent first. @returns {[tone: string, text: string, params?: Record<string, string>][]} */
function notices() {
  const { connected, gates, tasks } = known;
  if (connected === false) return [["bad", "Connection lost. Reconnecting… What you see may be out of date."]];
  if (!gates || !tasks) return [["", "Connecting…"]];
  /** @type {ReturnType<typeof notices>} */
  const all = [];
  const calling = tasks.tasks.filter((task) => task.state === "needs_human");
  if (calling.length === 1) all.push(["warn", `Task ${calling[0].id} needs a person`, { task: calling[0].id }]);
  if (calling.length > 1) all.push(["warn", `${calling.length} tasks need a person`, { view: "tasks" }]);
  if (tasks.all_paused) all.push(["warn", "All tasks are paused", { view: "tasks" }]);
  const idle = gates.filter((gate) => !gate.last_request).length;
  if (idle) all.push(["warn", `${counted(idle, "gate")} ${idle > 1 ? "have" : "has"} seen no traffic`, { view: "gates" }]);
  if (!gates.length) all.push(["warn", "No gate is running", { view: "gates" }]);
  return all.length ? all : [["good", `Live · ${counted(gates.length, "gate")} running`]];
}

/** @param {typeof known} changes */
function update(changes) {
  Object.assign(known, changes);
  const all = notices();
  byId("status").className = all[0][0];
  redraw(byId("status"), all, () =>
    all.map(([tone, text, params]) => el("span", "", el("span", `dot ${tone}`), params ? link(params, text) : text)),
  );
}

on("connected", (connected) => update({ connected }));
on("gates", (gates) => update({ gates }));
on("tasks", (tasks) => update({ tasks }));
update({});
