// A request from the ledger as a row, and in full.
/** @import {Entry} from "./types.js" */
import { showLive } from "./dialog.js";
import { button, el, facts, fill, keyed, link, pill, set } from "./dom.js";
import { withFailure } from "./failures.js";
import { fieldRow } from "./fields.js";
import { clock, counted, toneOf } from "./format.js";
import { on } from "./live.js";

const FIELDS_IN_VIEW = 16;

/** The same for every entry of one request. @param {Entry} entry */
export const keyOf = (entry) => (entry.kind === "request" ? (entry.hold ?? `${entry.run} ${entry.request}`) : String(entry.id));

/** A hold that the site met with a challenge to sign in has an entry for each try. @param {Entry[]} newestFirst */
export function lastTries(newestFirst) {
  const seen = new Set();
  return newestFirst.filter((entry) => !seen.has(keyOf(entry)) && seen.add(keyOf(entry)));
}

/** @type {Record<string, {short: string, long: string}>} */
const OUTCOMES = {
  not_sent: { short: "", long: "Nothing was sent" },
  sending: { short: "sending", long: "It left, and no answer is recorded yet" },
  sent: { short: "", long: "Sent" },
  failed: { short: "not sent", long: "Sending failed, and nothing left" },
  unknown: { short: "no answer", long: "It left, and no answer came" },
};

/** @param {Entry} entry */
const operationNames = (entry) => [...new Set(entry.judged?.flatMap((operation) => operation.name ?? []))].join(", ");

/** @param {Entry} entry */
function sentFields({ judged, preview, more_fields: unrecorded }) {
  const operations = (judged ?? []).map(({ method, path, name, tier }) =>
    el("h4", "", el("code", "", el("b", "", name), ` ${method} ${path}`), pill(toneOf(tier), tier)),
  );
  const fields = (preview ?? []).map((field) => fieldRow(field));
  const folded = fields.slice(FIELDS_IN_VIEW).filter((row) => !row.matches(".sensitive"));
  return el(
    "div",
    "fields",
    ...operations,
    ...fields.filter((row) => !folded.includes(row)),
    folded.length > 0 && el("details", "", el("summary", "", counted(folded.length, "more field")), ...folded),
    Boolean(unrecorded) && el("p", "unlisted", `The request had ${counted(unrecorded ?? 0, "more field")}, which the ledger does not keep.`),
  );
}

/** @param {Entry} entry @param {() => void} close */
function details(entry, close) {
  const mayHaveLeft = ["sending", "sent", "unknown"].includes(entry.outcome);
  const linkAway = (/** @type {Record<string, string>} */ params, /** @type {string} */ text) => set(link(params, text), { onclick: close });
  return [
    facts([
      [entry.method, el("code", "", entry.url)],
      ["Time", clock(entry.ts)],
      ["Task", el("span", "", linkAway({ task: entry.task }, entry.task), entry.step && ` · step ${entry.step}`)],
      ["Test", entry.test],
      ["From page", entry.page],
      ["Title", entry.summary_from === "page" && "Taken from the site's page"],
      ["Tier", entry.tier],
      ["Rule", entry.rule ? `${entry.rule} · ${entry.source}` : "None matched"],
      ["Decision", entry.decided_by ? `${entry.decision} by ${entry.decided_by}` : entry.decision],
      ["Reason", entry.reason],
      ["Hold", entry.hold && linkAway({ hold: entry.hold }, "Open its card")],
      ["Entry", String(entry.id)],
    ]),
    el("h3", "", "What came back"),
    facts([
      ["Outcome", OUTCOMES[entry.outcome].long],
      ["Status", typeof entry.status === "number" && `${entry.status}${entry.millis ? `, in ${entry.millis} ms` : ""}`],
      ["Failure", entry.failure && el("span", "error", entry.failure)],
      ["Redirect", entry.location],
    ]),
    el("h3", "", mayHaveLeft ? "What was sent" : "What the client tried to send"),
    facts([["Body", entry.body_bytes ? counted(entry.body_bytes, "byte") : "None"]]),
    sentFields(entry),
  ];
}

/** The entry whose dialog was opened last. It follows what happens to its request. @type {Entry} */
let opened;

on("entries", (entries) => {
  const later = opened && entries.find((entry) => keyOf(entry) === keyOf(opened) && entry.id > opened.id);
  if (later) opened = later;
});

/** @param {Entry} entry */
function showEntry(entry) {
  opened = entry;
  const title = entry.summary ?? (operationNames(entry) || "The request");
  /** @type {HTMLDialogElement} */
  const dialog = showLive(title, () => details(withFailure(opened), () => dialog.close()), "wide entry-detail");
}

/** @param {Entry} entry */
export function entryRow(entry) {
  if (entry.kind === "lost") {
    const lost = `${counted(entry.count ?? 0, "request")} went unrecorded while the store was out of reach.`;
    return keyed(keyOf(entry), el("div", "note", clock(entry.ts), el("p", "error", lost)));
  }
  const names = operationNames(entry);
  const { failure } = withFailure(entry);
  const verdict = failure ? pill("bad", "failed") : pill(toneOf(entry.decision), entry.decision);
  const row = fill(
    button("entry", "", () => showEntry(entry)),
    clock(entry.ts),
    el("code", "url", el("b", "", entry.method), " ", names && el("b", "operation-name", `${names} `), entry.url.replace(/^https:\/\//, "")),
    el("span", "task", entry.task),
    el("span", "tier", el("span", `dot ${toneOf(entry.tier)}`), entry.tier),
    el("span", "fate", verdict, ` ${entry.status ?? OUTCOMES[entry.outcome].short}`),
    failure && el("span", "why error", failure),
  );
  return keyed(keyOf(entry), row);
}
