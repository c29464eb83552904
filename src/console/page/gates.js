// The gates that are running on this store.
/** @import {Gate} from "./types.js" */
import { byId, el, pill, redraw } from "./dom.js";
import { since } from "./format.js";
import { on } from "./live.js";

const UNUSED = "A client that does not use this proxy is not gated. Check its proxy setting, and its list of hosts that bypass it.";

/** @param {Gate} gate */
function gateRow({ id, listen, started, last_request: last }) {
  const title = el("h3", "", `Proxy at ${listen}`, last ? pill("good", "in use") : pill("warn", "no traffic yet"));
  const lastRequest = last && el("span", "", " · last request ", since(last), " ago");
  const times = el("p", "quiet", `Run ${id} · started `, since(started), " ago", lastRequest);
  return el("div", "row", el("div", "", title, times, !last && el("p", "warning", UNUSED)));
}

on("gates", (gates) => redraw(byId("gate-rows"), gates, () => gates.map(gateRow)));
