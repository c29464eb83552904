// A ledger entry as a row, and in full.
/** @import {Entry} from "./types.js" */
import { show } from "./dialog.js";
import { button, el, facts, fill, link, pill } from "./dom.js";
import { fieldRow } from "./fields.js";
import { clock, counted, toneOf } from "./format.js";

/** A request has an entry for each thing that happened to it. Keeps its latest.
 * @param {Entry[]} entries Newest first. */
export function latest(entries) {
  const seen = new Set();
  return entries.filter((entry) => {
    if (entry.kind !== "request") return entry.kind === "lost";
    const request = entry.hold ?? `${entry.run} ${entry.request}`;
    return !seen.has(request) && seen.add(request);
  });
}

/** @type {Record<string, string>} */
const OUTCOMES = {
  not_sent: "Nothing was sent",
  sending: "It left, and no answer is recorded yet",
  sent: "Sent",
  failed: "Sending failed, and nothing left",
  unknown: "It left, and no answer came",
};

/** @param {Entry} entry */
function showEntry(entry) {
  const answer = entry.status ? `; the site answered ${entry.status}` : "";
  const dialog = show(
    entry.summary ?? "The request",
    facts([
      [entry.method, el("code", "", entry.url)],
      ["Time", clock(entry.ts)],
      ["Task", el("span", "", link({ task: entry.task }, entry.task), entry.step && ` · step ${entry.step}`)],
      ["From page", entry.page],
      ["Title", entry.summary_from === "page" && "In the site's words"],
      ["Tier", entry.tier],
      ["Rule", entry.rule ? `${entry.rule} · ${entry.source}` : "None matched"],
      ["Decision", entry.decided_by ? `${entry.decision} by ${entry.decided_by}` : entry.decision],
      ["Reason", entry.reason],
      ["Outcome", OUTCOMES[entry.outcome] + answer + (entry.millis ? ` in ${entry.millis} ms` : "")],
      ["Redirect", entry.location],
      ["Body", typeof entry.body_bytes === "number" && counted(entry.body_bytes, "byte")],
      ["Hold", entry.hold && link({ hold: entry.hold }, "Open its card")],
    ]),
    el("div", "fields", ...(entry.preview ?? []).map((field) => fieldRow(field))),
  );
  for (const anchor of dialog.querySelectorAll("a")) anchor.addEventListener("click", () => dialog.close());
}

/** @param {Entry} entry */
export function entryRow(entry) {
  if (entry.kind === "lost") {
    const lost = `${counted(entry.count ?? 0, "request")} went unrecorded while the store was out of reach.`;
    return el("div", "note", clock(entry.ts), el("p", "error", lost));
  }
  const result = entry.status ?? (["sent", "not_sent"].includes(entry.outcome) ? "" : entry.outcome);
  return fill(
    button("entry", "", () => showEntry(entry)),
    clock(entry.ts),
    el("code", "url", el("b", "", entry.method), " ", entry.url.replace(/^https:\/\//, "")),
    el("span", "task", entry.task),
    el("span", "tier", el("span", `dot ${toneOf(entry.tier)}`), entry.tier),
    el("span", "fate", pill(toneOf(entry.decision), entry.decision), ` ${result}`),
  );
}
