// The gates that are running on this store.
/** @import {Gate} from "./types.js" */
import { el, keyed, pill, rows } from "./dom.js";
import { counted, elapsed, since } from "./format.js";
import { live } from "./live.js";
import { heading } from "./view.js";

const QUIET_MS = 2 * 60_000;

const UNUSED = "A client that does not use this proxy is not gated. Check its proxy setting, and its list of hosts that bypass it.";

/** A client that waits for a decision has a reason to send nothing. @param {Gate} gate */
function hasGoneQuiet({ id, last_request: last }) {
  const isWaitedOn = live.holds?.some((hold) => hold.run === id && hold.client_present);
  return last !== null && Date.now() - Date.parse(last) > QUIET_MS && !isWaitedOn;
}

/** Warnings for the status line. @param {Gate[]} gates @returns {[tone: string, text: string, params: Record<string, string>][]} */
export function gateNotices(gates) {
  const have = (/** @type {Gate[]} */ some) => `${counted(some.length, "gate")} ${some.length > 1 ? "have" : "has"}`;
  const unused = gates.filter((gate) => !gate.last_request);
  const quiet = gates.filter(hasGoneQuiet);
  const latest = quiet.map((gate) => gate.last_request).sort().at(-1);
  const texts = [];
  if (gates.length === 0) texts.push("No gate is running");
  if (unused.length > 0) texts.push(`${have(unused)} seen no traffic`);
  if (latest) texts.push(`${have(quiet)} gone quiet: no traffic for ${elapsed(latest)}`);
  return texts.map((text) => ["warn", text, { view: "gates" }]);
}

/** @param {Gate} gate */
function gateRow(gate) {
  const { id, listen, started, last_request: last } = gate;
  const concern = last ? hasGoneQuiet(gate) && "gone quiet" : "no traffic yet";
  const title = el("h2", "", `Proxy at ${listen}`, concern ? pill("warn", concern) : pill("good", "in use"));
  const lastRequest = last && el("span", "", " · last request ", since(last), " ago");
  const times = el("p", "quiet", `Run ${id} · started `, since(started), " ago", lastRequest);
  return keyed(id, el("div", "row", el("div", "", title, times, concern && el("p", "warning", UNUSED))));
}

/** @type {import("./view.js").View} */
export const view = {
  draw: () => [heading("Running gates"), live.gates && rows("No gate is running on this store.", live.gates.map(gateRow))],
};
