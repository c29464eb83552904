// The line under the menu, which every view has.
/** @import {Tasks} from "./types.js" */
import { byId, el, link, patch } from "./dom.js";
import { counted } from "./format.js";
import { gateNotices } from "./gates.js";
import { live } from "./live.js";

/** @typedef {[tone: string, text: string, params?: Record<string, string>]} Notice */

const NAMED_EXCEPTIONS = 3;

/** @param {Tasks} all @returns {Notice[]} */
function taskNotices({ all_paused: paused, tasks }) {
  const named = (/** @type {string} */ state) => tasks.filter((task) => task.state === state).map((task) => task.id);
  /** @type {Notice[]} */
  const all = [];
  const calling = named("needs_human");
  if (calling.length === 1) all.push(["warn", `Task ${calling[0]} needs a person`, { task: calling[0] }]);
  if (calling.length > 1) all.push(["warn", `${calling.length} tasks need a person`, { view: "tasks" }]);
  if (!paused) return all;
  const exceptions = named("active");
  const unnamed = exceptions.splice(NAMED_EXCEPTIONS);
  if (unnamed.length > 0) exceptions.push(`${unnamed.length} more`);
  const except = exceptions.length > 0 ? ` except ${new Intl.ListFormat("en").format(exceptions)}` : "";
  return [...all, ["warn", `All tasks are paused${except}`, { view: "tasks" }]];
}

/** The most urgent first. @returns {Notice[]} */
function notices() {
  const { connected, gates, tasks } = live;
  if (connected === false) return [["bad", "Connection lost. Reconnecting… What you see may be out of date."]];
  if (!gates || !tasks) return [["", "Connecting…"]];
  const all = [...taskNotices(tasks), ...gateNotices(gates)];
  return all.length > 0 ? all : [["good", `Live · ${counted(gates.length, "gate")} running`]];
}

export function drawStatus() {
  const all = notices();
  byId("status").className = all[0][0];
  patch(byId("status"), ...all.map(([tone, text, params]) => el("span", "", el("span", `dot ${tone}`), params ? link(params, text) : text)));
}
