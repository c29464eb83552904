// Endpoints that no rule names, and the rules taught for them. Rows keep their place until the
// view is opened again.
/** @import {Blocked, Endpoint, Taught} from "./types.js" */
import { get, post, request } from "./api.js";
import { guardedButton, layoutChanged } from "./click_guard.js";
import { byId, el, fill, pill, redraw } from "./dom.js";
import { counted, since, toneOf } from "./format.js";
import { on, throttled } from "./live.js";
import { ruleText } from "./proposal.js";

const TIERS = { read: "Read", write: "Write", irreversible: "Irreversible" };

/** @type {Map<string, {endpoint: Endpoint, seen: HTMLElement, buttons: HTMLElement}>} */
const rows = new Map();

/** @param {Endpoint} endpoint */
const keyOf = ({ host, method, path, operation }) => JSON.stringify([host, method, path, operation ?? null]);

/** @param {Endpoint} endpoint */
const nameOf = ({ host, method, path, operation }) =>
  el("code", "", el("b", "", method), ` ${host}`, el("b", "", path), operation && ` ${operation}`);

/** @param {Endpoint} endpoint @param {string} tier */
async function teach({ host, method, path, operation }, tier) {
  await post("taught", { host, method, path, operation, tier });
  await load();
}

/** @param {Taught} rule */
async function forget(rule) {
  await request(`taught/${encodeURIComponent(rule.id)}`, { method: "DELETE" });
  await load();
  layoutChanged();
}

/** @param {Blocked} endpoint */
function showEndpoint(endpoint) {
  let row = rows.get(keyOf(endpoint));
  if (!row) {
    row = { endpoint, seen: el("p", "quiet seen"), buttons: el("div", "buttons teach") };
    rows.set(keyOf(endpoint), row);
    byId("endpoints").append(el("div", "row", el("div", "", nameOf(endpoint), row.seen), row.buttons));
    layoutChanged();
  }
  const { count, last_seen: last, example } = endpoint;
  fill(row.seen, `${counted(count, "request")}, the last `, since(last), ` ago · ${example}`);
}

async function load() {
  /** @type {[Blocked[], Taught[]]} */
  const [blocked, taught] = await Promise.all([get("blocked"), get("taught")]);
  blocked.forEach(showEndpoint);
  for (const [key, { endpoint, buttons }] of rows) {
    const rule = taught.find((one) => !one.pinned && keyOf(one) === key);
    redraw(buttons, rule ?? null, () =>
      rule
        ? [pill("good", `Saved as ${rule.tier}`), guardedButton("plain", "Undo", () => forget(rule))]
        : Object.entries(TIERS).map(([tier, label]) => guardedButton("", label, () => teach(endpoint, tier))),
    );
  }
  redraw(byId("taught"), taught, () =>
    taught.map((rule) => {
      const remove = guardedButton("plain", "Remove", () => forget(rule));
      const about = el("div", "", nameOf(rule), rule.rule && ruleText(rule.pinned ? "Only the shape that was seen" : "The rule", rule.rule));
      return el("div", "row", about, el("div", "buttons", pill(toneOf(rule.tier), rule.tier), remove));
    }),
  );
}

export function enterBlocked() {
  rows.clear();
  fill(byId("endpoints"));
  return load();
}

const refresh = throttled(async () => !byId("blocked").hidden && load());
on("entries", (entries) => entries.some((entry) => entry.decision === "blocked") && refresh());
